//! Networks and DeepONets between Hilbert spaces.
//!
//! A [`DeepOnet`] reads a function's coefficients in an orthonormal basis, applies a [`Network`],
//! and returns coefficients in another. It belongs to no grid. [`Fit`] learns one from samples:
//!
//! ```
//! use deeponet::hilbert::{Basis, even_points};
//! use deeponet::{Fit, GridSample};
//!
//! // Learn x ↦ exp(x) on the functions a + b cos(πs), from their values at 33 points.
//! let (domain, range) = (Basis::cosine(2)?, Basis::cosine(6)?);
//! let function = |a: f64, b: f64| move |s: f64| a + b * (std::f64::consts::PI * s).cos();
//! let samples: Vec<_> = (0..500)
//!     .map(|j| function(f64::from(j).sin(), f64::from(j * j).cos()))
//!     .map(|x| even_points(1.0, 33).into_iter().map(x).collect::<Vec<_>>())
//!     .map(|state| GridSample { image: state.iter().map(|x| x.exp()).collect(), state })
//!     .collect();
//! let fit = Fit { hidden: vec![32, 32], steps: 8000, rate: 0.02, ..Fit::default() };
//! let (model, held_out) = fit.run_on_grid(domain, range, &samples)?;
//! assert!(held_out.relative < 0.01);
//!
//! // Give it 9 values of a new function, and ask for the image anywhere.
//! let x = function(0.3, -0.5);
//! let values: Vec<_> = even_points(1.0, 9).into_iter().map(x).collect();
//! assert!((model.apply_to_values(&values, &[0.7])?[0] - x(0.7).exp()).abs() < 0.02);
//! # Ok::<(), deeponet::Error>(())
//! ```
//!
//! Numbers refer to Castro, *The Kolmogorov Infinite Dimensional Equation in a Hilbert space Via
//! Deep Learning Methods*, whose section 5 is all here:
//!
//! | Statement | Item |
//! |---|---|
//! | Definitions 5.1 and 5.4 | [`Network`], [`Network::parameter_count`] |
//! | Lemmas 5.5 and 5.15 | [`Network::growth`], [`DeepOnet::growth`] |
//! | Lemma 5.6, Definition 5.7 | [`Network::compose`], [`Network::compose_through_identity`] |
//! | Lemma 5.9 | [`Network::stack`] |
//! | Lemma 5.10 | [`Clipping`] |
//! | Lemma 5.11 | [`modes_for_states`], [`modes_for_measure`] |
//! | Definition 5.12, Theorem 5.14 | [`DeepOnet`], [`DeepOnet::clipped`], [`DeepOnet::error`] |
//!
//! To train with a loss of your own, use [`Fused`] and [`Adam`] on the CPU, or candle's autograd
//! through [`Network::from_tensors`] on any device. A network is a candle `Module`. [`Network::graph`] puts a trained network into
//! an expression of [`hilbert_expr`], which can differentiate it in its input.

mod activation;
mod adam;
mod calculus;
mod clipping;
mod error;
pub mod field;
pub mod files;
mod fit;
mod fused;
pub mod lbfgs;
mod modes;
mod module;
mod network;
mod operator;
mod pool;
pub mod ridge;
mod samples;
mod scratch;
mod search;
mod weights;

pub use activation::Activation;
pub use adam::{Adam, schedule};
pub use calculus::Growth;
pub use candle_core;
pub use clipping::Clipping;
pub use error::{Damage, Error, Result};
pub use fit::{Fit, Progress};
pub use fused::{Fused, Pass, Workspace};
pub use hilbert::{self, nalgebra};
pub use hilbert_expr;
pub use modes::{modes_for_measure, modes_for_states};
pub use network::{Layer, Network};
pub use operator::DeepOnet;
pub use pool::Pool;
pub use samples::{GridSample, L2Error, Sample};
