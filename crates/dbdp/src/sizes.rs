//! How the solver chooses its sizes, and refines them where the error is largest.

use serde::{Deserialize, Serialize};

use crate::estimate::{Estimate, Parts};
use crate::grid::Grid;
use crate::survey::Survey;
use crate::{Dbdp, Equation, Error, Method, Result, Team};

/// The bytes that training states may take when the solver chooses their number.
const MEMORY: f64 = 2.5e8;

/// The bytes past which a number of samples that the user fixes is refused.
const MEMORY_LIMIT: f64 = 1.6e10;

/// The sizes of one round of training and estimating.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    /// The time steps.
    pub steps: usize,
    /// The training states at each node, or in each batch of Adam.
    pub samples: usize,
    /// The units in a hidden layer.
    pub width: usize,
    /// The optimiser's steps at each node.
    pub iterations: usize,
    /// The most coordinates that a network reads.
    pub inputs: usize,
    /// The share of the gradient's mean square that the coordinates left out may carry.
    pub neglect: f64,
    /// The paths that estimate the value.
    pub paths: usize,
    /// The paths that estimate the errors of u and z.
    pub probes: usize,
    /// About the most that a training path's noise is multiplied by. At 0, the training states are
    /// from the forward law alone.
    pub reach: f64,
}

fn grown(size: usize, factor: f64) -> usize {
    (size as f64 * factor).ceil() as usize
}

impl Sizes {
    /// The first round, which is cheap at any tolerance: it finds the feedback, and what to refine.
    pub(crate) fn first(settings: &Dbdp, equation: &Equation) -> Result<Self> {
        let (problem, tightness) = (&equation.problem, 3e-3 / settings.tolerance.clamp(2e-3, 3e-2));
        // The non-local term is explicit in the labels.
        let for_jumps =
            problem.spde.jumps.as_ref().map_or(0.0, |jumps| 2.0 * jumps.rate * problem.horizon).min(1e4);
        let steps = (10.0 * tightness.sqrt()).max(for_jumps).max(4.0).round() as usize;
        let samples = grown(2048, tightness.sqrt());
        // Until there is a feedback to follow, the states must reach as far as it may take them.
        let is_controlled = equation.driver.outputs[0].depends_on(&equation.driver.inputs[3]);
        let strength = if is_controlled { Survey::new(equation)?.control_strength(equation) } else { 0.0 };
        let reach = if strength > 12.0 { (strength / 12.0).min(1e3) } else { 1.0 };
        let default = Self {
            steps,
            samples,
            width: 12,
            iterations: 16,
            inputs: 512,
            neglect: 0.1 * (3e-3 / tightness).powi(2),
            paths: 512,
            probes: 1024,
            reach,
        };
        let sizes = match settings.method {
            Method::Default => default,
            Method::Paper => Self {
                steps: steps.max(20),
                samples: 512,
                width: 64,
                iterations: 400,
                paths: 4096,
                probes: 8192,
                reach: 0.0,
                ..default
            },
        };
        let sizes = sizes.within(settings, equation);
        match sizes.samples as f64 * sizes.bytes_for_a_sample(equation) / Team::current().size() as f64 {
            bytes if bytes > MEMORY_LIMIT => Err(Error::Refused(format!(
                "{} samples of {} coefficients need about {:.0} GB in each process, above the limit of {} GB; use fewer samples, or more MPI ranks",
                sizes.samples,
                equation.model.dimension(),
                bytes / 1e9,
                MEMORY_LIMIT / 1e9
            ))),
            _ => Ok(sizes),
        }
    }

    fn bytes_for_a_sample(&self, equation: &Equation) -> f64 {
        4.0 * (equation.model.dimension() + 4) as f64 * ((self.steps as f64).log2() + 8.0)
    }

    /// With what the user fixed, and within memory.
    fn within(self, settings: &Dbdp, equation: &Equation) -> Self {
        let most = ((MEMORY * (3e-3 / settings.tolerance).max(1.0).powf(0.25)
            / self.bytes_for_a_sample(equation)) as usize)
            .max(1024);
        Self {
            steps: settings.steps.unwrap_or(self.steps.min(10_000)),
            samples: settings.samples.unwrap_or(self.samples.min(most).next_multiple_of(256)),
            width: settings.width.unwrap_or(self.width.min(512)),
            iterations: settings.iterations.unwrap_or(self.iterations),
            inputs: settings.inputs.unwrap_or(self.inputs.min(2048)),
            probes: self.probes.min(2 * most),
            ..self
        }
    }

    pub(crate) fn grid(&self, settings: &Dbdp, equation: &Equation) -> Grid {
        let evenness = match settings.method {
            Method::Paper => 1.0,
            // Stopping needs short steps everywhere.
            Method::Default if equation.problem.obstacle.is_some() => 0.3,
            Method::Default if equation.problem.is_rough() => 0.0,
            Method::Default => 0.5,
        };
        Grid { horizon: equation.problem.horizon, steps: self.steps, evenness }
    }

    /// After a divergence: shorter steps, and in the end states from the forward law alone.
    pub(crate) fn safer(self, settings: &Dbdp, equation: &Equation, failures: usize) -> Self {
        let reach = if failures > 1 && self.reach <= 1.0 { 0.0 } else { self.reach };
        Self { steps: 2 * self.steps, reach, ..self }.within(settings, equation)
    }

    /// After a fit of φ that shows the networks to be far too small.
    pub(crate) fn wider(self, settings: &Dbdp, equation: &Equation) -> Self {
        Self { width: 2 * self.width, samples: grown(self.samples, 1.5), ..self }.within(settings, equation)
    }

    /// The probes for an estimate whose paths have this much noise, as a multiple of the tolerance.
    pub(crate) fn probes_for(&self, noise: f64) -> usize {
        ((512.0 * noise * noise) as usize).min(2 * self.samples).max(self.probes)
    }

    /// The next round's sizes. `boldness` from 0 to 1 is how much of the way to go at once.
    pub(crate) fn refined(
        self,
        settings: &Dbdp,
        equation: &Equation,
        estimate: &Estimate,
        boldness: f64,
    ) -> Self {
        let (excess, paper) = (estimate.excess(settings.tolerance), settings.method == Method::Paper);
        // Only the measures that fail have a say, and each part is to end below its share of them.
        let need = |part: fn(&Parts) -> f64, share: f64| {
            excess
                .iter()
                .filter(|parts| parts.total > 0.8)
                .map(|parts| part(parts) / share)
                .fold(0.0, f64::max)
        };
        let (time, training) = (need(|parts| parts.time, 0.6), need(|parts| parts.training, 0.55));
        // Probes are noisy where û is poor or the steps are long, so their noise asks for both as well.
        let probing = excess[1..]
            .iter()
            .filter(|parts| parts.total > 1.0)
            // This much of their noise is in proportion to the error, and falls with it. The rest need
            // only be small beside the error that the next round will have.
            .map(|parts| {
                (parts.sampling.powi(2) - 0.1 * parts.total.powi(2)).max(0.0).sqrt()
                    / 0.5
                    / (parts.total / 3.0).max(1.0)
            })
            .fold(0.0, f64::max);
        let (time, training) = (time.max(probing.min(2.0)), training.max(probing.min(2.0)));
        // Long steps make labels noisy, which looks like poor training. So a gross error is first put
        // down to them, and training waits while they are the larger part.
        let (time, training) =
            match estimate.u.total > (4.0 * settings.tolerance).max(0.02) && settings.steps.is_none() {
                true if self.steps <= 32 && !paper => (time.max(training), 0.0),
                true if training > time => (training, training),
                _ if time > 2.0 * training && settings.steps.is_none() => {
                    (time, training.min(2.0) * (2.0 * training / time))
                }
                _ => (time, training),
            };
        let factor = |need: f64, power: f64, least: f64, most: f64| {
            if need > 1.0 { need.powf(power).clamp(least, most).powf(boldness) } else { 1.0 }
        };

        // Noise in the labels leaves an error of about noise × √(parameters in use / samples),
        // and falls with the step.
        let for_noise = 20.0 * (estimate.noise / settings.tolerance).powi(2) / self.samples as f64;
        let order = if equation.problem.obstacle.is_some() { 1.0 } else { 2.0 };
        let steps = factor(
            // Shorter steps also make labels less noisy, and the split may be wrong.
            time.max(if paper { training } else { training.min(1.5) }),
            1.0 / order,
            1.3,
            if paper { 2.0 } else { 4.0 },
        );
        let for_noise = if training > 1.0 && !paper {
            factor(for_noise / steps.powi(2), 1.0, 1.0, training.min(8.0))
        } else {
            1.0
        };
        let samples = factor(training, 1.0, 1.5, 2.0).max(for_noise);
        // An estimate adds the paths that its own round needs, so new networks start with few.
        let paths = if steps.max(samples) > 1.0 {
            (self.samples / 2).max(512)
        } else {
            grown(self.paths, factor(excess[0].sampling / 0.6, 2.0, 1.5, 4.0))
        };
        let probes = self.probes_for(estimate.noise / settings.tolerance).min(4 * self.probes);
        let probes = grown(probes, factor(probing, 2.0, 1.5, 4.0));
        // Probing new networks should cost neither far more than training them, nor far less.
        let probes = if steps.max(samples) > 1.0 && !paper {
            probes.clamp(self.samples, 8 * self.samples)
        } else {
            probes
        };
        Self {
            steps: grown(self.steps, steps),
            samples: grown(self.samples, samples),
            width: grown(self.width, factor(training, 0.4, 1.2, if paper { 1.25 } else { 1.8 })),
            iterations: grown(self.iterations, factor(training, 0.3, 1.15, if paper { 2.0 } else { 1.4 })),
            inputs: grown(self.inputs, factor(training, 1.0, 1.5, 1.5)),
            neglect: (self.neglect / factor(training, 2.0, 4.0, 100.0)).min(0.1 * settings.tolerance.powi(2)),
            paths,
            probes,
            reach: if estimate.z.total < 0.3 {
                (self.reach / 16.0).max(self.reach.min(1.0))
            } else {
                self.reach
            },
        }
        .within(settings, equation)
    }

    /// Whether a round with these sizes would train anything new.
    pub(crate) fn trains_as(&self, other: &Self) -> bool {
        (self.steps, self.samples, self.width, self.iterations)
            == (other.steps, other.samples, other.width, other.iterations)
    }

    /// The work of a round, from that of training and of estimating with other sizes.
    pub(crate) fn work(&self, before: &Self, [training, estimating]: [f64; 2]) -> f64 {
        let ratio = |size: fn(&Self) -> usize| size(self) as f64 / size(before) as f64;
        let each = ratio(|sizes| sizes.steps) * ratio(|sizes| sizes.width).powf(0.8);
        each * (training * ratio(|sizes| sizes.samples) * ratio(|sizes| sizes.iterations).powf(0.8)
            + estimating * ratio(|sizes| sizes.paths + sizes.probes))
    }
}
