//! Solutions and checkpoints on disk.

mod replacement;

pub use replacement::Replacement;
