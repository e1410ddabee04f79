//! The bar: what the ladder, its twins, the probes and the rivals find, with as many paths as it needs.

use hilbert::LANES;

use super::errors::{Estimate, Excess, Parts};
use super::ladder::Ladder;
use super::path_sum::{PathSum, Rule};
use super::probes::Findings;
use crate::backend::{Engine, Purpose};
use crate::error::{Error, Result};
use crate::problem::Context;
use crate::scheme::Coverage;
use crate::settings::{Dbdp, Precision, Sizes};
use crate::value::Approximation;

/// A twin runs one in this many of the ladder's paths again.
const TWIN_SHARE: usize = 8;

/// How many times the points the twin's rules have. Even at first order it shows three quarters of their error.
const FINER: usize = 4;

/// The most that paths grow at once, and the least that is worth another sweep.
const GROWTH: [f64; 2] = [1.3, 16.0];

/// Paths aim this far below the bar that is allowed, since their noise is itself an estimate.
const AIM: f64 = 0.85;

/// The factor on the labels at each state. It is tried again if it leaves less than these shares of the gap, or of
/// the deviation of a path.
const DEEPER: usize = 4;
const NARROWS: [f64; 2] = [0.7, 0.42];

/// An estimate that can end the solve goes on for up to this many times its work so far, since a new round would
/// lose its paths.
const FINISH: f64 = 4.0;

/// The work that an estimate may do beyond its first paths.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    /// While the networks will be trained again in any case.
    pub little: f64,
    /// Once paths and grids alone can end the solve.
    pub much: f64,
    /// If it is forecast to end the solve within a few times its work so far.
    pub most: f64,
}

impl Allowance {
    pub fn new(little: f64, much: f64) -> Self {
        Self { little, much, most: f64::INFINITY }
    }

    pub fn at_most(self, work: f64) -> Self {
        Self { little: self.little.min(work), much: self.much.min(work), most: self.most.min(work) }
    }
}

pub(crate) struct Judge<'a> {
    pub approximation: Approximation<'a>,
    pub coverage: &'a Coverage,
    pub engine: &'a Engine,
    pub settings: &'a Dbdp,
    pub sizes: &'a Sizes,
    pub findings: &'a Findings,
}

/// An estimate, and what it took.
pub(crate) struct Verdict {
    pub estimate: Estimate,
    /// The part of its excess that further rounds can lower.
    pub excess: Excess,
    pub paths: usize,
    pub draws: usize,
    pub work: f64,
}

/// The errors that more paths and finer grids do not lower.
#[derive(Default)]
struct Others {
    quadrature: f64,
    rounding: f64,
    /// The value of the best rival, moved by two standard errors towards the worse.
    rival: Option<f64>,
    work: f64,
}

impl Judge<'_> {
    /// Runs some of the ladder's paths again on the same noise, in double precision and on finer rules.
    fn measure_twins(&self, ladder: &Ladder, others: &mut Others) -> Result<()> {
        let (context, engine) = (self.approximation.context, self.engine);
        let (own, blocks) = (&ladder.rung(1).paths, 0..(ladder.paths() / LANES).div_ceil(TWIN_SHARE));
        let mut mean = |paths: &PathSum, engine: &Engine| {
            let sums = paths.draw(engine, blocks.clone())?;
            others.work += sums.work;
            Ok::<_, Error>(sums.residuals.mean)
        };
        let plain = mean(own, engine)?;
        if engine.precision() == Precision::Single {
            others.rounding = (mean(own, &engine.in_precision(Precision::Double))? - plain).abs();
        }
        if context.needs_quadrature() {
            let rules = self.sizes.rules.times(FINER);
            let context = &Context::new(context.equation.refined(rules.fineness)?, rules.marks)
                .with_substeps(context.substeps);
            let finer = mean(&ladder.twin(Approximation { context, ..self.approximation }), engine)?;
            others.quadrature = (finer - plain).abs() * FINER as f64 / (FINER - 1) as f64;
        }
        Ok(())
    }

    /// Prices the policies that head for the scouts' wells. The feedback should be no worse than any. They
    /// share one rung's paths, since only a clear win counts.
    fn measure_rivals(&self, ladder: &Ladder, others: &mut Others) -> Result<()> {
        let sign = self.coverage.sign_of_cost;
        for (route, well) in self.coverage.wells.iter().enumerate() {
            let paths = PathSum::new(
                self.approximation,
                self.coverage,
                Rule::Rival(well),
                1,
                Purpose::Route { route },
            );
            let sums =
                paths.draw(self.engine, 0..(ladder.paths() / LANES).div_ceil(self.coverage.wells.len()))?;
            let cost = sign * ladder.value_of(sums.residuals.mean) + 2.0 * sums.residuals.standard_error();
            others.rival =
                Some(others.rival.map_or(cost, |best| best.min(cost))).filter(|cost| cost.is_finite());
            others.work += sums.work;
        }
        Ok(())
    }

    /// The probes keep to the forward law, but the value shows what û misses of rare events. This is
    /// the least error in L² that follows from that.
    fn missed(&self, ladder: &Ladder) -> f64 {
        let reading = ladder.read(true);
        let at_start = ((reading.value - ladder.value_of(0.0)).abs() - reading.error.total).max(0.0);
        if self.coverage.rare.is_empty() { 0.0 } else { at_start * Findings::AT_START.sqrt() }
    }

    fn estimate(&self, ladder: &Ladder, others: &Others) -> Result<Estimate> {
        let (context, steps) = (self.approximation.context, self.approximation.grid().steps());
        let (reading, Findings { mut u, z, remainder, .. }) = (ladder.read(true), *self.findings);
        let missed = self.missed(ladder);
        (u.size, u.error) =
            (u.size.max(missed), Parts { training: u.error.training.max(missed), ..u.error }.in_quadrature());
        let epsilon = self.engine.precision().epsilon();
        let least_z = u.size * (f64::from(f32::EPSILON) * 10.0 / context.horizon().sqrt());
        let (of_u, of_z) = (u.relative(), z.error.over(z.size.max(least_z)));
        // A rival that wins shows a well that training missed, and its own policy may be as far off again.
        let lost = others
            .rival
            .map_or(0.0, |rival| self.coverage.sign_of_cost * reading.value - rival - reading.error.total);
        let correction = remainder.correction(reading.deviation, reading.swell);
        let error = Parts {
            training: reading.error.training + correction.bound + 2.0 * lost.max(0.0),
            quadrature: others.quadrature,
            rounding: others.rounding
                + 2.0 * epsilon * u.size.max(reading.value.abs()) * (steps as f64).sqrt(),
            ..reading.error
        };
        if !(reading.value + error.added().total + u.error.total + z.error.total + u.size + z.size)
            .is_finite()
        {
            return Err(Error::Diverged {
                time: 0.0,
                steps,
                part: "driver, on paths that follow the feedback,",
            });
        }
        let noise = Parts { total: reading.deviation, ..Parts::default() }.over(u.size).total;
        Ok(Estimate {
            value: reading.value + correction.shift,
            error: error.added(),
            u: of_u,
            z: of_z,
            size: u.size,
            noise,
            cost: reading.value,
        })
    }

    /// If û misses events that no network can learn, only the value is left to improve.
    fn reducible(&self, ladder: &Ladder, estimate: &Estimate) -> Excess {
        let is_out_of_reach = self.coverage.has_remote_events()
            && self.missed(ladder) > self.settings.tolerance * estimate.size;
        let excess = estimate.excess(self.settings);
        if is_out_of_reach { Excess { value: excess.value, ..Excess::default() } } else { excess }
    }

    /// Adds paths and finer grids while they can narrow the bar to what is allowed.
    pub fn run(&self, allowance: impl Fn() -> Allowance) -> Result<Verdict> {
        let rule = (Rule::Learned { points: 2 }, self.findings.remainder.steepness());
        let (mut ladder, mut others) = (
            Ladder::new(
                self.approximation,
                self.coverage,
                rule,
                self.engine,
                [self.sizes.paths, self.sizes.draws],
            )?,
            Others::default(),
        );
        self.measure_twins(&ladder, &mut others)?;
        self.measure_rivals(&ladder, &mut others)?;
        let first_work = ladder.work + others.work;
        // At a kink, the noise of the labels is most of the sampling error and of the gap between the bounds.
        // More labels at each state are tried for as long as they do better than more paths would.
        let mut before =
            if self.approximation.context.roughness.is_smooth() { [0.0; 2] } else { [f64::INFINITY; 2] };
        loop {
            let (estimate, work) = (self.estimate(&ladder, &others)?, ladder.work + others.work);
            let (Parts { total, time, sampling, .. }, allowed) =
                (estimate.error, estimate.allowed(self.settings));
            let (fixed, excess) = (total - time - sampling, self.reducible(&ladder, &estimate));
            // Paths and grids are of no use beyond a share of what they cannot mend.
            let room = (allowed - fixed).max(fixed / 2.0);
            let (gap, deviation) = (ladder.read(true).error.training, ladder.read(true).deviation);
            let is_noise = gap < NARROWS[0] * before[0] && gap > allowed / 3.0;
            let is_deep = deviation < NARROWS[1] * before[1] && sampling > (2.0 * room).max(time);
            let is_last = excess.u.total.max(excess.z.total) <= 1.0 && (fixed < allowed || is_noise);
            let wanted = (sampling / (AIM * room - time.min(room / 2.0))).powi(2);
            let Allowance { little, much, most } = allowance();
            let to_finish = (wanted.max(GROWTH[0]) - 1.0) * ladder.work_to_double();
            // Where the networks take much of the bar, new ones are the cheaper way.
            let can_finish = 2.0 * (fixed + time) < allowed && to_finish <= FINISH * work.min(much);
            let left = first_work - work
                + match is_last {
                    true if can_finish => most.min((1.0 + FINISH) * much),
                    true => much,
                    false => little,
                };
            let factor = wanted.max(GROWTH[0]).min(GROWTH[1].min(1.0 + left / ladder.work_to_double()));

            if total > allowed && is_deep && DEEPER as f64 * ladder.work_to_double() <= left {
                before[1] = deviation;
                ladder.deepen(DEEPER)?;
                continue;
            } else if total > allowed && is_noise && gap > time && ladder.work_to_narrow(DEEPER) <= left {
                before[0] = gap;
                ladder.narrow(DEEPER)?;
                continue;
            } else if total <= allowed || time + sampling <= room.min(fixed / 2.0) {
            } else if time > (room / 2.0).max(sampling)
                && ladder.work_to_climb().is_some_and(|work| work <= left)
            {
                ladder.climb()?;
                continue;
            } else if sampling > time / 2.0 && factor >= GROWTH[0] {
                ladder.widen(factor)?;
                if others.quadrature + others.rounding > room / TWIN_SHARE as f64 {
                    self.measure_twins(&ladder, &mut others)?;
                }
                continue;
            }
            // Without noise, one block stands for any number of paths.
            let paths = ladder.paths().max(self.sizes.paths);
            return Ok(Verdict { estimate, excess, paths, draws: ladder.draws, work });
        }
    }
}
