//! Where paths must go beyond the forward law, so that training and judging miss nothing.

use super::routes::Route;
use super::scouts;
use crate::error::Result;
use crate::problem::{Calendar, Context, Survey, Tilt};
use crate::settings::Precision;

/// The length of a route, in standard deviations of the noise, that the true noise covers well enough.
const WELL_LENGTH: f64 = 4.0;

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

    /// The wells that noise alone does not lead to.
    pub fn distant_wells(&self) -> impl Iterator<Item = &Route> {
        self.wells.iter().filter(|well| well.length > WELL_LENGTH)
    }

    /// How many times the true noise the training paths need. The errors of a strong feedback throw
    /// states off their route by far more than noise does.
    pub fn reach(&self) -> f64 {
        self.wells.iter().map(|well| well.length / WELL_LENGTH).fold(1.0, f64::max)
    }

    /// The precision that its likelihood ratios need. Their squares must stay within range.
    pub fn precision(&self) -> Precision {
        let is_remote = |route: &Route| (-route.length.powi(2)).exp() < f64::from(f32::MIN_POSITIVE).sqrt();
        if self.rare.iter().any(is_remote) { Precision::Double } else { Precision::Single }
    }
}
