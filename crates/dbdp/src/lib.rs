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

mod backward;
mod closed_loop;
mod context;
pub mod diagnostics;
mod engine;
mod equation;
mod error;
mod estimate;
mod evaluation;
mod features;
mod grid;
mod label;
mod nested;
mod paper;
mod problem;
mod regress;
mod scaling;
mod settings;
mod sizes;
mod solution;
mod solver;
pub mod store;
mod survey;
mod team;
mod timeline;
mod units;
mod value;
mod variate;
mod walk;

pub use closed_loop::{Cost, Trajectories};
pub use deeponet;
pub use equation::Equation;
pub use error::{Error, Result};
pub use estimate::{Estimate, Parts};
pub use evaluation::{Evaluation, StateMap};
pub use hilbert::{self, Basis, Covariance, Operator};
pub use hilbert_expr::{self, Term, Variable};
pub use problem::Kolmogorov;
pub use settings::{Approximator, Dbdp, Device, Method};
pub use sizes::Sizes;
pub use solution::{Outcome, Solution};
pub use solver::{Checkpoint, Event};
pub use stochastic::{self, Gaussian, Generator, Spde};
pub use team::Team;
