//! Graphs of vector operations: what is differentiated and run.
//!
//! This layer is for the crates built on this one. It panics on widths that do not agree, which
//! the typed [`Term`](crate::Term) layer rules out for anything that a user writes.

mod check;
mod curves;
mod degree;
mod derivative;
mod each;
mod expr;
mod function;
mod instruction;
mod linear;
mod parts;
mod program;
mod run;
mod single;
mod strips;
mod tape;

pub use curves::Curve;
pub use expr::{BlockMap, Each, Expr};
pub use function::Function;
pub use instruction::Place;
pub use parts::Threshold;
pub use program::Program;
pub use single::Single;
pub use tape::{Line, Operation};
