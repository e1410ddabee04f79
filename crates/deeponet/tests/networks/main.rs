//! The crate against truth from outside it: candle's autograd, direct evaluation and closed forms.

mod files;
mod kernel;
mod support;
