//! Field networks: functionals of a whole field, whose weights are shared along it.
//!
//! û(x) = head(r), where r = ∫ local(K₁x(s), …, K_c x(s), given fields at s) ds is a *learned reduction*.
//! In Rᵈ the integral is a sum over the coordinates. [`Sensors`] say what is read and where, so the
//! weights belong to no grid and no number of modes.

mod arrays;
mod fit;
mod kernel;
mod network;
mod pass;
mod scaling;
mod sensors;
mod units;

pub use fit::Fitting;
pub use network::FieldNet;
pub use pass::{Pass, Samples};
pub use scaling::{Scaled, Scales};
pub use sensors::Sensors;
