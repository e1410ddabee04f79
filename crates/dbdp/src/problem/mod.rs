//! The equation as stated, as projected, and what is derived from it once.

mod barrier;
mod calendar;
mod choice;
mod context;
mod driver;
mod equation;
mod fingerprint;
mod hamiltonian;
mod horizon;
mod jumps;
mod kolmogorov;
mod pace;
mod ramps;
mod regulator;
mod resolution;
mod roughness;
mod sizes;
mod stopping;
mod survey;

pub(crate) use barrier::Crossing;
pub(crate) use calendar::{Calendar, Inset};
pub(crate) use choice::{matrix_of, uneven};
pub(crate) use context::Context;
pub(crate) use driver::Unknowns;
pub use equation::Equation;
pub(crate) use equation::INSTANT;
pub(crate) use fingerprint::Fingerprint;
pub(crate) use horizon::Horizon;
pub(crate) use jumps::{Jumps, Tilt};
pub use kolmogorov::{Exit, Kolmogorov};
pub(crate) use pace::Pace;
pub(crate) use regulator::{Local, Regulator};
pub(crate) use resolution::Resolution;
pub(crate) use sizes::{TINY, deviation, or_one, root_mean_square};
pub(crate) use stopping::Stopping;
pub(crate) use survey::Survey;
