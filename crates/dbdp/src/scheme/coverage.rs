//! Where paths must go beyond the forward law, so that training and judging miss nothing.

use super::routes::Route;
use super::scouts;
use crate::error::Result;
use crate::problem::{Calendar, Context, Survey, Tilt};
use crate::settings::Precision;

#[derive(Clone, Debug, Default)]
pub(crate) struct Coverage {
    /// The law of the jumps, if it is not the true one.
    pub tilt: Option<Tilt>,
    /// Whether each path reads the formulas at its own random times within each step.
    pub has_random_times: bool,
    /// Shifts of the noise that lead to rare events.
    pub rare: Vec<Route>,
    /// Values of z whose controls lead to distant wells.
    pub wells: Vec<Route>,
    /// 1 if the control minimises u, and −1 if it maximises it.
    pub sign_of_cost: f64,
}

impl Coverage {
    /// Sends out the scouts. An event that changes the value by far less than `accuracy` is left out.
    pub fn new(context: &Context, survey: &Survey, calendar: &Calendar, accuracy: f64) -> Result<Self> {
        let scouts::Found { rare, wells, sign_of_cost } = scouts::search(context, survey, accuracy)?;
        Ok(Self { tilt: survey.tilt(&context.equation), has_random_times: !calendar.is_resolved, rare, wells, sign_of_cost })
    }

    /// The precision that its likelihood ratios need. Their squares must stay within range.
    pub fn precision(&self) -> Precision {
        let is_remote = |route: &Route| (-route.effort()).exp() < f64::from(f32::MIN_POSITIVE).sqrt();
        if self.rare.iter().any(is_remote) { Precision::Double } else { Precision::Single }
    }
}
