//! The value on three grids, each with half the steps of the one before, which measure the time step's error.

use hilbert::LANES;

use super::errors::Parts;
use super::path_sum::{PathSum, Rule, Sample, Sums};
use crate::backend::{Engine, Purpose};
use crate::error::Result;
use crate::problem::Inset;
use crate::scheme::Coverage;
use crate::value::Approximation;

/// The slowest fall of the error from one grid to the next that is allowed for.
const SLOWEST: f64 = 0.95;

/// Where n paths make the variance, rarer and larger residuals have not been met yet. The standard
/// error then counts 1 + TAILS / n times.
const TAILS: f64 = 15.0;

/// The regret varies little from path to path, so it needs few.
const REGRET_BLOCKS: usize = 8;

/// The most steps of a grid.
const MOST_STEPS: usize = 1 << 16;

pub(super) struct Rung<'a> {
    pub paths: PathSum<'a>,
    pub sums: Sums,
    /// The regret on a few paths with many labels, whose noise would widen it.
    regret: Option<Sample>,
}

pub(crate) struct Ladder<'a> {
    approximation: Approximation<'a>,
    coverage: &'a Coverage,
    rule: Rule<'a>,
    steepness: f64,
    engine: &'a Engine,
    /// From the coarsest.
    rungs: Vec<Rung<'a>>,
    /// How often the finest grid halves the networks' steps.
    halvings: i32,
    blocks: usize,
    /// The labels at each state of a path.
    pub draws: usize,
    /// The same for the regret alone, if it has more, and its blocks of paths.
    of_regret: [usize; 2],
    /// Whether steps have no error, so that one grid is enough.
    is_exact: bool,
    to_value: Box<dyn Fn(f64) -> f64 + Sync + Send>,
    pub work: f64,
}

/// The value, with the parts of its error that a ladder sees.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub value: f64,
    pub error: Parts,
    pub standard_error: f64,
    /// The standard deviation of one path.
    pub deviation: f64,
    /// E exp(steepness × (a path's sum less its mean)) − 1.
    pub swell: f64,
}

impl<'a> Ladder<'a> {
    /// The networks' own grid and its two neighbours, or if it is too short to coarsen, two finer ones.
    /// The `steepness` is that of the exponential moment which [`Reading::swell`] is for.
    pub fn new(
        approximation: Approximation<'a>,
        coverage: &'a Coverage,
        (rule, steepness): (Rule<'a>, f64),
        engine: &'a Engine,
        [paths, draws]: [usize; 2],
    ) -> Result<Self> {
        let grid = approximation.grid();
        let is_exact = approximation.context.can_leap();
        let can_coarsen = !is_exact && 3 * grid.halved(-1).len() <= 2 * (grid.steps() + 1);
        let to_value = Box::new(PathSum::new(approximation, coverage, rule, 0, Purpose::Cost).value()?);
        let (halvings, blocks) = (if can_coarsen { -2 } else { -1 }, paths.div_ceil(LANES));
        // Without noise all paths are alike.
        let blocks = if approximation.context.equation.model.is_deterministic() { 1 } else { blocks };
        let mut ladder = Self {
            approximation,
            coverage,
            rule,
            steepness,
            engine,
            rungs: Vec::new(),
            halvings,
            blocks,
            draws,
            of_regret: [0, blocks.min(REGRET_BLOCKS)],
            is_exact,
            to_value,
            work: 0.0,
        };
        (0..if is_exact { 1 } else { 3 }).try_for_each(|_| ladder.climb())?;
        Ok(ladder)
    }

    /// One of the three grids, from the coarsest. If steps are exact they are all the same.
    pub(super) fn rung(&self, k: usize) -> &Rung<'a> {
        &self.rungs[k.min(self.rungs.len() - 1)]
    }

    /// The sum on the same grid and the same noise as the middle rung, for another approximation.
    pub(super) fn twin<'b>(&self, approximation: Approximation<'b>) -> PathSum<'b>
    where
        'a: 'b,
    {
        self.on(self.halvings - i32::from(!self.is_exact), approximation)
    }

    fn on<'b>(&self, halvings: i32, approximation: Approximation<'b>) -> PathSum<'b>
    where
        'a: 'b,
    {
        let mut paths = PathSum::new(
            approximation,
            self.coverage,
            self.rule,
            halvings,
            Purpose::Value { rung: (halvings + 1) as usize },
        );
        (paths.steepness, paths.draws) = (self.steepness, self.draws);
        paths
    }

    pub fn paths(&self) -> usize {
        self.blocks * LANES
    }

    /// The work of the next finer grid, if there may be one.
    pub fn work_to_climb(&self) -> Option<f64> {
        self.rungs
            .last()
            .filter(|finest| !self.is_exact && 2 * finest.paths.steps() <= MOST_STEPS)
            .map(|finest| 2.0 * finest.sums.work)
    }

    /// Adds a finer grid, and keeps the three finest.
    pub fn climb(&mut self) -> Result<()> {
        self.halvings += 1;
        let paths = self.on(self.halvings, self.approximation);
        let sums = paths.draw(self.engine, 0..self.blocks)?;
        self.work += sums.work;
        let regret = self.regret(self.halvings)?;
        self.rungs.push(Rung { paths, sums, regret });
        self.rungs.drain(..self.rungs.len().saturating_sub(3));
        Ok(())
    }

    fn regret(&mut self, halvings: i32) -> Result<Option<Sample>> {
        let (mut paths, [draws, blocks]) = (self.on(halvings, self.approximation), self.of_regret);
        paths.draws = draws;
        let sums = (draws > self.draws).then(|| paths.draw(self.engine, 0..blocks)).transpose()?;
        self.work += sums.map_or(0.0, |sums| sums.work);
        Ok(sums.map(|sums| sums.regret))
    }

    /// About the work of [`narrow`](Self::narrow).
    pub fn work_to_narrow(&self, factor: usize) -> f64 {
        let [draws, blocks] = self.of_regret;
        self.work_to_double() * (factor * draws.max(self.draws) * blocks) as f64
            / (self.draws * self.blocks) as f64
    }

    /// Measures the gap between the bounds afresh, with `factor` times the labels at each state.
    pub fn narrow(&mut self, factor: usize) -> Result<()> {
        self.of_regret[0] = factor * self.of_regret[0].max(self.draws);
        for (k, halvings) in (0..self.rungs.len()).rev().zip((i32::MIN..=self.halvings).rev()) {
            self.rungs[k].regret = self.regret(halvings)?;
        }
        Ok(())
    }

    /// About the work of as many paths again.
    pub fn work_to_double(&self) -> f64 {
        self.rungs.iter().map(|rung| rung.sums.work).sum()
    }

    /// Adds paths until there are `factor` times as many.
    pub fn widen(&mut self, factor: f64) -> Result<()> {
        let blocks = self.blocks..(factor * self.blocks as f64).ceil() as usize;
        for rung in &mut self.rungs {
            let more = rung.paths.draw(self.engine, blocks.clone())?;
            (rung.sums, self.work) = (rung.sums.joined(more), self.work + more.work);
        }
        self.blocks = blocks.end;
        Ok(())
    }

    /// Draws the paths afresh, with `factor` times the labels at each state.
    pub fn deepen(&mut self, factor: usize) -> Result<()> {
        let count = self.rungs.len();
        (self.draws, self.halvings) = (factor * self.draws, self.halvings - count as i32);
        self.rungs.clear();
        (0..count).try_for_each(|_| self.climb())
    }

    /// The value of the rule on the finest grid. If `is_optimal`, the value is to be that of the best
    /// rule for stopping, which lies between it and the value with hindsight.
    pub fn read(&self, is_optimal: bool) -> Reading {
        let [coarse, middle, fine] = [0, 1, 2].map(|k| {
            let Sums { residuals, regret, .. } = self.rung(k).sums;
            let regret = if is_optimal { self.rung(k).regret.unwrap_or(regret) } else { Default::default() };
            let [low, high] = [residuals.mean, residuals.mean + regret.mean].map(&self.to_value);
            Level {
                value: (low + high) / 2.0,
                half_gap: (high - low) / 2.0,
                noise: residuals.standard_error()
                    + if is_optimal { regret.standard_error() / 2.0 } else { 0.0 },
            }
        });
        // Next to a singularity in t the order can be anything, and noise may hide how low it is.
        let order = if self.coverage.inset == Inset::Gauss {
            0.25
        } else if self.coverage.spike.is_some() {
            // Paths pass the peak of an obstacle between the nodes, as they pass a barrier.
            0.5
        } else {
            self.approximation.context.roughness.order()
        };
        let fastest = 0.5f64.powf(order);
        let (time, hidden) = time_error([coarse, middle, fine], fastest);
        // Where every grid is too coarse for a sharp feedback, they can agree and all be off.
        let time = time.max(2.0 * self.rung(2).sums.doubt.mean.abs());
        // So they can where all step over a spike of the obstacle.
        let missed =
            self.coverage.spike.filter(|_| is_optimal).map(|own| own.missed(self.rung(2).paths.steps()));
        let time = time.max(missed.unwrap_or(0.0));
        let [_, middle, finest] = [0, 1, 2].map(|k| self.rung(k).sums.residuals);
        let tails = 1.0 + TAILS * (finest.concentration() * middle.concentration()).sqrt();
        // A payoff that none of n paths has met may still have a chance of 3 in n.
        let is_unmet = finest.deviation() * finest.count.sqrt() < self.coverage.peak / 2.0;
        let unmet = if is_unmet { 3.0 * self.coverage.peak / finest.count } else { 0.0 };
        let error = Parts {
            time,
            training: fine.half_gap,
            sampling: 2.0 * tails * fine.noise + hidden + unmet,
            ..Parts::default()
        };
        Reading {
            value: fine.value,
            error: error.added(),
            standard_error: fine.noise,
            deviation: finest.deviation(),
            swell: self.rung(2).sums.swell.mean,
        }
    }

    /// The value for a mean of the residuals.
    pub(super) fn value_of(&self, residuals: f64) -> f64 {
        (self.to_value)(residuals)
    }
}

#[derive(Clone, Copy, Debug)]
struct Level {
    value: f64,
    half_gap: f64,
    noise: f64,
}

/// A bound on the time step's error at the last level, and what noise may hide of it. The error falls
/// from level to level by the measured ratio, but no faster than by `fastest`.
fn time_error([coarse, middle, fine]: [Level; 3], fastest: f64) -> (f64, f64) {
    let [(first, first_noise), (last, noise)] =
        [(coarse, middle), (middle, fine)].map(|(a, b)| ((b.value - a.value).abs(), a.noise.hypot(b.noise)));
    let ratio = ((last - 2.0 * noise) / (first + first_noise)).max(fastest).min(SLOWEST);
    // What is left is ratio / (1 − ratio) of the last change. The bound is twice that, and at least the change.
    let factor = (2.0 * ratio / (1.0 - ratio)).max(1.0);
    // The last change can vanish by chance, where errors of two orders cancel.
    let change = (last - noise).max(fastest * (first - first_noise)).clamp(0.0, f64::INFINITY);
    (factor * change, factor * noise.min(last))
}

#[test]
fn the_bound_holds_at_every_order_and_where_two_orders_cancel() {
    let bound = |error: &dyn Fn(f64) -> f64| {
        let levels = [4.0, 2.0, 1.0].map(|h| Level { value: error(h), half_gap: 0.0, noise: 0.0 });
        time_error(levels, 0.25).0 / error(1.0).abs()
    };
    for order in [0.5, 1.0, 2.0, 3.0] {
        assert!((1.0..20.0).contains(&bound(&|h| h.powf(order))), "order {order}");
    }
    assert!(bound(&|h| h * h - 3.0 * h) >= 0.75, "the two finer grids agree");
}
