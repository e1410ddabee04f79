//! Deep backward dynamic programming for Kolmogorov equations on a Hilbert space.

pub mod diagnostics;
mod equation;
mod error;
mod problem;
mod settings;
pub mod store;

pub use deeponet;
pub use equation::Equation;
pub use error::{Error, Result};
pub use hilbert::{self, Basis, Covariance, Operator};
pub use hilbert_expr::{self, Term, Variable};
pub use problem::Kolmogorov;
pub use settings::{Approximator, Dbdp, Device, Method};
pub use stochastic::{self, Gaussian, Generator, Spde};
