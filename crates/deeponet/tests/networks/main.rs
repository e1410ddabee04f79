//! The crate against truth from outside it: candle's autograd, direct evaluation and closed forms.

mod calculus;
mod clipping;
mod fields;
mod files;
mod graphs;
mod kernel;
mod operators;
mod ridge;
mod support;
