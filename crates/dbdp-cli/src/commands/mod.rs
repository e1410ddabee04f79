//! One module for each command.

pub mod catalogue;
pub mod completions;
pub mod converge;
pub mod diagnose;
pub mod eval;
pub mod simulate;
pub mod solve;
pub mod sweep;
