//! The discrete scheme: steps forward, the paths that they make, where those must go, and labels.

mod coverage;
mod exploration;
mod forgetting;
mod label;
mod policy;
mod routes;
mod scouts;
pub(crate) mod strata;
mod transition;
mod variate;
mod walk;

pub(crate) use self::policy::Policy;
pub(crate) use coverage::Coverage;
pub(crate) use exploration::Traits;
pub(crate) use label::Step;
pub(crate) use routes::{Mixture, Route};
pub(crate) use transition::Transition;
pub(crate) use walk::{EXPLORING, LEAD, POOLED, Walk, Walkers};
