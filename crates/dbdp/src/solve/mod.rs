//! Rounds of training and estimating, until the tolerance is reached or more work would not help.

mod audition;
mod checkpoint;
mod endless;
mod entry;
mod forecast;
mod instant;
mod limits;
mod plan;
mod run;
mod setup;
#[cfg(test)]
mod tests;
mod warm;

pub use checkpoint::{Checkpoint, Event};
pub use run::RunOptions;
