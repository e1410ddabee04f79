//! Bases, transforms, operators and covariances on separable Hilbert spaces.
//!
//! A state is its row of coefficients in an orthonormal [`Basis`]. An [`Operator`] maps such rows,
//! and a [`Covariance`] is a trace-class operator with its eigenpairs.
//!
//! ```
//! use hilbert::{Basis, Covariance};
//!
//! let basis = Basis::sine(64)?;
//! let x = basis.project(|s| s * (1.0 - s));
//!
//! // Parseval: ∫ s²(1 − s)² ds = 1/30.
//! assert!((x.iter().map(|c| c * c).sum::<f64>() - 1.0 / 30.0).abs() < 1e-9);
//! assert!((basis.values_at(&[0.5])?.apply(&x)?[0] - 0.25).abs() < 1e-5);
//!
//! // The Brownian bridge has the eigenvalues 1 / (πk)².
//! let bridge = Covariance::from_kernel(&basis, |s, r| s.min(r) - s * r)?;
//! assert!((bridge.eigenvalues()[0] * std::f64::consts::PI.powi(2) - 1.0).abs() < 1e-6);
//! # Ok::<(), hilbert::Error>(())
//! ```
//!
//! [`Basis::product`] makes the basis of a rectangle or a box, and a [`Space`] is a direct sum.
//!
//! [`block`], [`kernel`] and [`dense`] hold the vectorised layer that the other crates compute with.

mod algebra;
mod array;
mod axis;
mod basis;
pub mod block;
mod covariance;
pub mod dense;
mod error;
mod fft;
mod grid;
mod karhunen_loeve;
pub mod kernel;
mod mesh;
mod operator;
mod panels;
mod real;
mod row;
mod space;
mod sparse;
mod tree;
mod wave;

pub use axis::{Axis, Family};
pub use basis::{Basis, Orders};
pub use covariance::Covariance;
pub use error::{CovarianceError, Error, Result, check_dense};
pub use grid::{Grid, even_points};
pub use mesh::Mesh;
pub use nalgebra;
pub use operator::Operator;
pub use real::Real;
pub use row::{Block, LANES, Row};
pub use space::Space;
pub use sparse::Entry;
pub use tree::{add_lists, halves, tree_sum};

/// The most modes that a basis may have, and the most coefficients of a state.
pub const MAX_MODES: usize = 1 << 20;

/// The most axes of a basis.
pub const MAX_AXES: usize = 3;

/// The most points of a [`Mesh`].
pub const MAX_POINTS: usize = 1 << 25;

/// The most entries that a dense matrix built from a basis may have.
pub const MAX_DENSE: usize = 1 << 26;
