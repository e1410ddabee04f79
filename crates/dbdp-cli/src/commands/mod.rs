//! One module for each command.

pub mod catalogue;
pub mod completions;
pub mod simulate;
