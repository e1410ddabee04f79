//! The errors and the work of a round with other sizes, from the rounds so far.
//!
//! Each part of the error is a power of its own size, and the work is a product of powers.

use serde::{Deserialize, Serialize};

use crate::estimate::{Excess, Parts};
use crate::settings::{Architecture, Sizes};

/// The order of the error in the width, until rounds have measured it. Samples, iterations and inputs grow with the width.
const WIDTH_ORDER: f64 = 1.7;

/// The noise of a path falls as this power of the errors from the time step and from the width.
const NOISE_ORDER: f64 = 0.35;

/// About the weights of a unit that a fit really uses. Noise leaves an error of noise × √(all of them / samples).
const PARAMETERS: f64 = 2.0;

/// The share of the squared error that is the probes' noise, however quiet the paths are.
const PROBE_SHARE: f64 = 0.1;

/// The work of a pass grows as this power of the width, since labels cost something at any width.
const WORK_ORDER: f64 = 0.8;

/// The work of a round.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Work {
    pub training: f64,
    pub probes: f64,
    pub value: f64,
}

impl Work {
    pub fn total(&self) -> f64 {
        self.training + self.probes + self.value
    }
}

/// What a round's estimate says for the plan.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Judged {
    pub excess: Excess,
    /// The deviation of one path, as a multiple of the error that u may have.
    pub noise: f64,
    /// The relative error of ẑ.
    pub z: f64,
    /// Whether its controls cost clearly less than any before. The next training states will then differ.
    pub is_improving: bool,
    /// Whether they cost clearly more than the best before.
    pub is_worse: bool,
}

pub(super) struct Forecast {
    sizes: Sizes,
    judged: Judged,
    work: Work,
    time_order: f64,
    width_order: f64,
}

/// What a round is expected to give.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outlook {
    /// The worst error, as a multiple of what is allowed, if the value gets the paths that it needs.
    pub excess: f64,
    /// The work with the value's first paths, and with all those.
    pub least_work: f64,
    pub work: f64,
}

impl Forecast {
    /// From the last round that was judged, and the one `before` it. `work` is that of training those
    /// networks and judging them once.
    pub fn new(last: (Sizes, Judged), before: Option<(Sizes, Judged)>, work: Work, time_order: f64) -> Self {
        // One noisy measurement counts as much as the theory, and never promises more.
        let order = |prior: f64, size: fn(&Sizes) -> usize, part: fn(&Parts) -> f64| {
            let error = |Judged { excess, .. }: &Judged| part(&excess.u).hypot(part(&excess.z));
            let measured = before.map(|(sizes, judged)| {
                (error(&judged) / error(&last.1)).ln() / (size(&last.0) as f64 / size(&sizes) as f64).ln()
            });
            measured
                .filter(|order| order.is_finite())
                .map_or(prior, |order| (prior + order.clamp(0.0, prior)) / 2.0)
        };
        let (time_order, width_order) = (
            order(time_order, |sizes| sizes.steps, |parts| parts.time),
            order(WIDTH_ORDER, |sizes| sizes.width, |parts| parts.training),
        );
        Self { sizes: last.0, judged: last.1, work, time_order, width_order }
    }

    pub fn of(&self, sizes: &Sizes) -> Outlook {
        let ratio = |size: fn(&Sizes) -> usize| size(sizes) as f64 / size(&self.sizes) as f64;
        let (steps, width) = (ratio(|sizes| sizes.steps), ratio(|sizes| sizes.width));
        let (samples, probes) = (ratio(|sizes| sizes.samples), ratio(|sizes| sizes.probes));
        let iterations = ratio(|sizes| sizes.iterations);
        // The factors by which the time step's error, the networks' own, and the noise of a path fall.
        let of_time = steps.powf(-self.time_order);
        let of_network = if width > 1.0 { width.powf(-self.width_order) } else { iterations.powf(-0.5) };
        let of_noise = (of_time * of_network).powf(NOISE_ORDER);

        let Excess { value, u, z } = self.judged.excess;
        // Gradients fix all of a field network but its level.
        let units = if self.sizes.network == Architecture::Field { 1.0 } else { self.sizes.width as f64 };
        let from_noise =
            (PARAMETERS * units * self.judged.noise.powi(2) / self.sizes.samples as f64 / u.training.powi(2))
                .min(1.0);
        let of_training =
            (from_noise * of_noise.powi(2) / samples + (1.0 - from_noise) * of_network.powi(2)).sqrt();
        // More probes are more branches, whose noise falls as 1/n, and more states, whose noise falls as 1/√n.
        let function = |parts: Parts| {
            let error = (of_time * parts.time).hypot(of_training * parts.training);
            let of_paths =
                (parts.sampling.powi(2) - PROBE_SHARE * parts.total.powi(2)).max(0.0) * of_noise.powi(2);
            (error.powi(2) * (1.0 + PROBE_SHARE / probes.sqrt()) + of_paths / probes.powf(0.75)).sqrt()
        };

        // What the value leaves out is of second order in the residuals. It may take half the bar.
        let rules = sizes.rules.fineness as f64 / self.sizes.rules.fineness as f64;
        let rounding = value.rounding * sizes.precision.epsilon() / self.sizes.precision.epsilon();
        let fixed = value.training * of_noise.powi(2) + value.quadrature / rules + rounding;
        let room = (1.0 - fixed).max(0.5 * fixed);
        let paths = ((of_noise * value.sampling + of_time * value.time) / room).powi(2);

        let each = steps * width.powf(WORK_ORDER);
        let training = if sizes.trains_as(&self.sizes) { 0.0 } else { samples * iterations.powf(WORK_ORDER) };
        let before_paths = each * (self.work.training * training + self.work.probes * probes);
        Outlook {
            excess: function(u).max(function(z)).max(fixed / 0.7),
            least_work: before_paths + each * self.work.value * ratio(|sizes| sizes.paths),
            work: before_paths + each * self.work.value * paths.max(ratio(|sizes| sizes.paths)),
        }
    }
}
