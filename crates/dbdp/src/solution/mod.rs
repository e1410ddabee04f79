//! The result of a solve: the value with its error, and what can be computed from û.

mod closed_loop;
mod evaluation;
mod feedback;
mod lookahead;
mod record;
mod sensitivity;

pub use closed_loop::{Cost, Trajectories};
pub use evaluation::{Evaluation, StateMap};
pub use feedback::Feedback;
pub(crate) use record::Record;
pub use record::{Outcome, Solution};
pub use sensitivity::Sensitivity;
