//! The discrete scheme: steps forward, the paths that they make, where those must go, and labels.

mod coverage;
mod label;
mod routes;
mod scouts;
mod transition;
mod walk;

pub(crate) use coverage::Coverage;
pub(crate) use label::{Policy, Step};
pub(crate) use routes::{Mixture, Route};
pub(crate) use transition::Transition;
pub(crate) use walk::{LEAD, Traits, Walk, Walkers};
