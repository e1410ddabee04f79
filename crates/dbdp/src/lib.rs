//! Deep backward dynamic programming for Kolmogorov equations on a Hilbert space.
//!
//! It finds u on [0, T] × H with ∂u/∂t + Lu + ψ(t, x, u, z) = 0 and u(T, x) = φ(x), where L is the
//! generator of an SPDE. State the equation as a [`Kolmogorov`], ask [`Dbdp`] for an accuracy, and
//! read the value, its error bar, u, z and the feedback from the [`Solution`].
//!
//! ```
//! use dbdp::{Basis, Dbdp, Gaussian, Kolmogorov, Spde};
//!
//! // Steer a Brownian motion towards 0, at a cost of ½a² for the control a and x² at the end.
//! let basis = Basis::euclidean(1)?;
//! let problem = Kolmogorov::new(Spde::new(&basis), Gaussian::at(&[0.0]), 1.0)
//!     .terminal(|x| x.norm_squared())
//!     .driver(|_t, _x, _y, z| -z.norm_squared() / 2.0);
//! let solution = Dbdp::new().tolerance(1e-3).solve(&problem)?;
//!
//! // u(t, x) = x² / (3 − 2t) + ½ log(3 − 2t).
//! assert!((solution.value() - 3f64.ln() / 2.0).abs() < 2.0 * solution.error());
//! assert!((solution.control(0.5)?.at(&[1.0])?[0] + 1.0).abs() < 0.01);
//! # Ok::<(), dbdp::Error>(())
//! ```

// Each module uses only those above it. `cargo xtask check-stack` holds them to that.
mod error;

mod settings;

mod problem;

mod backend;

mod value;

mod scheme;

mod train;

mod estimate;

mod solution;

mod solve;

pub mod diagnostics;

pub mod store;

pub use backend::Team;
pub use deeponet;
pub use error::{Error, LaunchError, Result};
pub use estimate::{Estimate, Parts};
pub use hilbert::{self, Basis, Covariance, Operator};
pub use hilbert_expr::{self, Component, Term, Variable};
pub use problem::{Equation, Exit, Kolmogorov};
pub use settings::{Approximator, Architecture, Dbdp, Device, Method, Sizes};
pub use solution::{Cost, Evaluation, Feedback, Outcome, Sensitivity, Solution, StateMap, Trajectories};
pub use solve::{Checkpoint, Event, RunOptions};
pub use stochastic::{self, Control, Gaussian, Generator, Side, Spde};
