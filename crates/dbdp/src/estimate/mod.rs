//! The value, its error bar, and the errors of u and z.
//!
//! Each approximation is exact, or is measured by doing it another way.

mod dual;
mod endless;
mod errors;
mod judge;
mod ladder;
mod path_sum;
mod probes;
mod remainder;

pub(crate) use endless::{level, running_costs};
pub(crate) use errors::Excess;
pub use errors::{Estimate, Parts};
pub(crate) use judge::{Allowance, Judge};
pub(crate) use ladder::Ladder;
pub(crate) use path_sum::{PathSum, Rule};
pub(crate) use probes::{Findings, probe};
