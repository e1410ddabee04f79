//! What the user asks of the solver, and the sizes that a round works with.

mod options;
mod sizes;

pub(crate) use options::DEFAULT_TOLERANCE;
pub use options::{Approximator, Architecture, Dbdp, Device, Method};
pub use sizes::Sizes;
pub(crate) use sizes::{MOST_SUBSTEPS, Precision, Rules};
