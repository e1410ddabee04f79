//! The value, its error bar, and the errors of u and z.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::engine::Engine;
use crate::nested::Findings;
use crate::timeline::Timeline;
use crate::value::Mean;
use crate::{Error, Result, Sizes};

/// An error, and where it comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parts {
    /// All of it.
    pub total: f64,
    /// From the time step, and from interpolating between the nodes.
    pub time: f64,
    /// From the networks: their width, samples and iterations.
    pub training: f64,
    /// From the finite number of paths that the estimate itself uses.
    pub sampling: f64,
}

impl Parts {
    pub(crate) fn over(self, size: f64) -> Self {
        let share = |part: f64| if part == 0.0 { 0.0 } else { part / size };
        Self {
            total: share(self.total),
            time: share(self.time),
            training: share(self.training),
            sampling: share(self.sampling),
        }
    }
}

/// What the solver found out about its own solution. None of it uses a known answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// u(0, start).
    pub value: f64,
    /// A 95% bound on the absolute error of `value`. Its parts add up.
    pub error: Parts,
    /// The relative L² error of û, over time and the forward law. The squares of its parts add up.
    pub u: Parts,
    /// The same for ẑ.
    pub z: Parts,
    /// The root mean square of u.
    pub size: f64,
    /// The standard deviation of the residuals along one path, as a share of `size`.
    pub noise: f64,
}

impl Estimate {
    /// The estimate, and the work that it took. It raises `sizes.paths` where the bar needs more:
    /// by work up to the `allowance`, which is a little, or all that is left once nothing else fails.
    pub(crate) fn new(
        context: &Context,
        engine: &Engine,
        timeline: &Timeline,
        sizes: &mut Sizes,
        tolerance: f64,
        allowance: impl Fn() -> [f64; 2],
    ) -> Result<(Self, f64)> {
        let values = |paths: usize| {
            let [coarse, fine] = [1, 2].map(|substeps| timeline.value(context, engine, substeps, paths));
            Ok::<_, Error>([coarse?, fine?])
        };
        let mut means = values(sizes.paths)?;
        let noise = means[1].deviation / (tolerance * timeline.size());
        let findings = timeline.probe(context, engine, sizes.probes_for(noise))?;
        let mut work = findings.work;
        loop {
            let (estimate, cost) =
                (Self::of(context, timeline, means, &findings)?, means[0].work + means[1].work);
            work += cost;
            let [bar, u, z] = estimate.excess(tolerance);
            let is_last = u.total.max(z.total).max(bar.time + bar.training) <= 1.0;
            // Paths are of no use beyond a share of what they cannot mend.
            let wanted = (bar.sampling / (0.3 * (bar.time + bar.training)).max(0.35)).powi(2);
            let [little, left] = allowance();
            let affordable = (left - work).min(if is_last { left } else { little }) / cost;
            let factor = wanted.min(16.0).min(1e8 / sizes.paths as f64).min(affordable);
            if bar.total <= 1.0 || factor < 1.5 {
                return Ok((estimate, work));
            }
            sizes.paths = (sizes.paths as f64 * factor) as usize;
            means = values(sizes.paths)?;
        }
    }

    /// From the values on the grid and on the halved grid, and from what the probes found.
    fn of(
        context: &Context,
        timeline: &Timeline,
        [coarse, fine]: [Mean; 2],
        findings: &Findings,
    ) -> Result<Self> {
        let size = findings.size[0].max(1e-300);
        let (u, z) = (
            findings.errors[0].over(size),
            findings.errors[1].over(findings.size[1].max(1e-6 * size / context.horizon().sqrt())),
        );

        // Halving the step removes three quarters of an error of second order, and half of one of
        // first order. Under an obstacle it removes less, since the rule for stopping is not refined.
        let problem = &context.equation.problem;
        let safety = if problem.obstacle.is_some() {
            3.0
        } else if problem.is_rough() {
            1.5
        } else {
            1.0
        };
        let noise = coarse.standard_error.hypot(fine.standard_error);
        let time = safety * ((fine.value - coarse.value).abs() - noise).max(0.0);
        // The last term stands for all that is beyond second order, which matters only to a poor û.
        let training = findings.remainder + findings.errors[0].total * (u.total + z.total).min(1.0);
        let rounding = 2e-7 * size.max(fine.value.abs()) * (timeline.grid.steps as f64).sqrt();
        // Where a few paths make the variance, rarer and larger residuals have not been met yet.
        let tails = 1.0 + 15.0 * (fine.concentration * coarse.concentration).sqrt();
        // Stopping only at nodes always loses something, even where noise happens to cancel the change.
        let hidden =
            if problem.obstacle.is_some() { noise } else { noise.min((fine.value - coarse.value).abs()) };
        let sampling = 2.0 * tails * fine.standard_error + safety * hidden + rounding;
        let error = Parts { total: time + training + sampling, time, training, sampling };

        if !(fine.value + coarse.value + error.total + u.total + z.total).is_finite() {
            let cause = "paths that follow the learned feedback do not stay finite; the driver may need more time steps";
            return Err(Error::Diverged { time: 0.0, step: 0, steps: timeline.grid.steps, cause });
        }
        Ok(Self { value: fine.value, error, u, z, size, noise: fine.deviation / size })
    }

    /// The bar, u and z, each as a multiple of what this tolerance allows.
    pub(crate) fn excess(&self, tolerance: f64) -> [Parts; 3] {
        [self.error.over(tolerance / 2.0 * self.size), self.u.over(tolerance), self.z.over(10.0 * tolerance)]
    }

    /// The largest of them. The tolerance is reached when it is at most 1.
    pub(crate) fn worst(&self, tolerance: f64) -> f64 {
        self.excess(tolerance).iter().map(|parts| parts.total).fold(0.0, f64::max)
    }
}
