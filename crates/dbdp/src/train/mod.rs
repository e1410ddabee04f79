//! The backward loop, and the two ways in which it trains a node.

mod algorithm_1;
mod backward;
mod regression;
mod stationary;
mod trainer;

pub(crate) use backward::{Backward, trainer};
pub(crate) use stationary::join;
pub(crate) use trainer::Pass;
