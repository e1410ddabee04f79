//! Q-Wiener processes, semigroups, and SPDEs with their steppers.
//!
//! An [`Spde`] is dX = (AX + F(t, X)) dt + B(t, X) dW, with jumps if you add them. A [`Simulation`]
//! draws its paths, 64 at a time, with the same bits on any number of threads. [`Spde::system`]
//! joins several equations, and [`Basis::product`] puts them on a rectangle or a box. A [`Walker`] steps one
//! path in a loop of your own, and several schemes and grids can share one [`Brownian`] path.
//!
//! ```
//! use stochastic::{Basis, Covariance, Gaussian, Simulation, Spde};
//!
//! // The stochastic Allen-Cahn equation on (0, 1), from a constant state.
//! let basis = Basis::cosine(16)?;
//! let noise = Covariance::diagonal(&basis, |k| 0.01 / (k * k))?;
//! let spde = Spde::heat(&basis, 0.01).drift(|_t, x| x - x.powi(3)).noise(noise);
//! let start = Gaussian::at(&basis.project(|_| 0.5));
//!
//! // It settles near the stable state 1.
//! let ends = Simulation::new(&spde, &start, 5.0).steps(50).seed(7).paths()?.ends(1000)?;
//! let level = ends.iter().step_by(16).sum::<f64>() / 1000.0;
//! assert!((level - 1.0).abs() < 0.02);
//! # Ok::<(), stochastic::Error>(())
//! ```

mod boundary;
mod brownian;
mod compensator;
mod control;
mod doubling;
mod error;
mod gaussian;
mod intensity;
mod jumps;
mod landing;
mod linear;
mod memo;
mod milstein;
mod model;
mod residual;
mod second_order;
mod semigroup;
mod simulation;
mod spde;
mod split;
mod stepper;
mod stream;
mod system;
mod taming;
mod transport;
mod walker;

pub use boundary::Side;
pub use brownian::Brownian;
pub use control::Control;
pub use error::{Error, Result};
pub use gaussian::{Gaussian, QWiener};
pub use hilbert::{self, Basis, Covariance, Operator};
pub use hilbert_expr::{self, Component, Term};
pub use jumps::{Jump, Jumps};
pub use model::{Model, Steering};
pub use semigroup::{Flow, Semigroup};
pub use simulation::{Paths, Simulation};
pub use spde::{Generator, Spde};
pub use stepper::{Scheme, Stepper};
pub use stream::Stream;
pub use walker::Walker;
