//! Where paths must go beyond the forward law, so that training and judging miss nothing.

use super::routes::{DISTANT, Route};
use super::scouts;
use crate::error::Result;
use crate::problem::{Calendar, Context, Inset, Pace, Spike, Survey, Tilt};
use crate::settings::Precision;

#[derive(Clone, Debug, Default)]
pub(crate) struct Coverage {
    /// The law of the jumps, if it is not the true one.
    pub tilt: Option<Tilt>,
    pub inset: Inset,
    /// Shifts of the noise that lead to rare events.
    pub rare: Vec<Route>,
    /// Values of z whose controls lead to distant wells.
    pub wells: Vec<Route>,
    /// 1 if the control minimises u, and −1 if it maximises it.
    pub sign_of_cost: f64,
    /// The payoff without noise, if it is far above any that plain paths met. No shift of the noise leads there.
    pub peak: f64,
    pub spike: Option<Spike>,
    /// With controls, their scales. Paths then explore through them, and no scouts go out.
    pub pace: Option<Pace>,
}

impl Coverage {
    /// Sends out the scouts. An event that changes the value by far less than `accuracy` is left out.
    pub fn new(context: &Context, survey: &Survey, calendar: &Calendar, accuracy: f64) -> Result<Self> {
        let scouts::Found { rare, wells, sign_of_cost, peak } = match survey.pace {
            Some(_) => scouts::Found { sign_of_cost: context.problem().sign_of_cost(), ..Default::default() },
            None => scouts::search(context, survey, accuracy)?,
        };
        Ok(Self {
            tilt: survey.tilt(&context.equation),
            inset: calendar.inset,
            rare,
            wells,
            sign_of_cost,
            peak,
            spike: survey.spike(&context.equation),
            pace: survey.pace.clone(),
        })
    }

    /// The true law, on the same steps.
    pub fn plain(&self) -> Self {
        Self { inset: self.inset, ..Self::default() }
    }

    /// Whether some event is beyond all training paths, and no route may take them there.
    pub fn has_remote_events(&self) -> bool {
        self.rare.iter().any(|route| !route.is_learnable && route.length > DISTANT)
    }

    /// The wells that noise alone does not lead to.
    pub fn distant_wells(&self) -> impl Iterator<Item = &Route> {
        self.wells.iter().filter(|well| !well.is_familiar && well.length > DISTANT)
    }

    /// The longest first step, as a share of the horizon. If the start lies between two wells, the choice
    /// is made before the control has moved the state as far as noise has.
    pub fn first_step(&self) -> Option<f64> {
        (self.wells.len() > 1)
            .then(|| self.distant_wells().map(|well| (0.5 / well.length).powi(2)).reduce(f64::min))
            .flatten()
    }

    /// How many times the true noise the training paths need. The errors of a strong feedback throw
    /// states off their route by far more than noise does.
    pub fn reach(&self) -> f64 {
        self.distant_wells().map(|well| well.length / DISTANT).fold(1.0, f64::max)
    }

    /// The precision that its likelihood ratios need. Their squares must stay within range.
    pub fn precision(&self) -> Precision {
        let is_remote = |route: &Route| (-route.length.powi(2)).exp() < f64::from(f32::MIN_POSITIVE).sqrt();
        if self.rare.iter().any(is_remote) { Precision::Double } else { Precision::Single }
    }
}
