//! The value on one grid, as û plus the mean of its one-step residuals along paths.
//!
//! The residuals telescope, so the result is off only at second order in the error of û. For a
//! control problem it is the true cost of the policy that the paths follow.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hilbert::LANES;
use hilbert_expr::{Binary, Expr, Function, Program};
use rayon::prelude::*;

use super::dual::Hindsight;
use crate::backend::{Batch, Chunk, Engine, Purpose};
use crate::error::Result;
use crate::problem::or_one;
use crate::scheme::{Coverage, Mixture, Policy, Route, Step, Traits, strata};
use crate::value::Approximation;

/// The most numbers that the paths of one sweep may hold.
const HELD: usize = 1 << 23;

/// Programs are kept for further paths while their costs, which bound their sizes, add up to less than this.
const KEPT: usize = 1 << 25;

/// The share of the paths that follow routes to rare events. No path then weighs more than two.
const ON_ROUTES: f64 = 0.5;

/// A rival follows its route until this share of the effort is spent, and the feedback from then on.
const ALMOST_THERE: f64 = 0.9;

/// How paths are steered and stopped.
#[derive(Clone, Copy)]
pub(crate) enum Rule<'a> {
    /// By û, which is interpolated through this many nodes.
    Learned { points: usize },
    /// With no control, and to the end.
    Idle,
    /// To a well, and then by û.
    Rival(&'a Route),
}

/// The moments of a number over some paths.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sample {
    pub count: f64,
    pub mean: f64,
    /// The root of the sum of the squared deviations, and the same of those squares.
    spread: f64,
    peak: f64,
}

impl Sample {
    fn of(engine: &Engine, values: &[Batch]) -> Self {
        let [moments] = engine.moments(values, |values| [values]);
        // In units of their deviation, so that the squares stay within `f32`.
        let (mean, deviation, count) = (moments.mean[0], moments.variance[0].sqrt(), moments.count);
        let square = Function::new([1], |[value]| [((value - mean) / or_one(deviation)).square()]).compile();
        let squares: Vec<_> = values.par_iter().map(|values| engine.run(&square, [values])).collect();
        let [squares] = engine.moments(&squares, |[square]| [square]);
        Self {
            count,
            mean,
            spread: deviation * count.sqrt(),
            peak: deviation.powi(2) * (count * squares.square(0)).sqrt(),
        }
    }

    fn joined(self, other: Self) -> Self {
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        Self {
            count,
            mean: self.mean + gap * other.count / count,
            spread: self.spread.hypot(other.spread).hypot(gap * (self.count * other.count / count).sqrt()),
            peak: self.peak.hypot(other.peak),
        }
    }

    /// The standard deviation of one path.
    pub fn deviation(&self) -> f64 {
        self.spread / self.count.sqrt()
    }

    pub fn standard_error(&self) -> f64 {
        self.spread / self.count
    }

    /// About one over the number of paths that make the variance.
    pub fn concentration(&self) -> f64 {
        if self.spread > 0.0 { (self.peak / self.spread / self.spread).powi(2).min(1.0) } else { 0.0 }
    }
}

/// What some paths gave.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sums {
    /// The residuals up to where the rule stops.
    pub residuals: Sample,
    /// What hindsight adds to that.
    pub regret: Sample,
    /// e^s − 1 − s, where s is the sum less its mean, times the steepness.
    pub swell: Sample,
    /// The sum of the labels' doubts.
    pub doubt: Sample,
    pub work: f64,
}

impl Sums {
    pub fn joined(self, other: Self) -> Self {
        Self {
            residuals: self.residuals.joined(other.residuals),
            regret: self.regret.joined(other.regret),
            swell: self.swell.joined(other.swell),
            doubt: self.doubt.joined(other.doubt),
            work: self.work + other.work,
        }
    }
}

/// What a path carries from step to step.
struct Tally {
    sum: Expr,
    /// The same without the likelihood ratios of the routes.
    unweighted: Expr,
    doubt: Expr,
    /// The product of the steps' weights.
    weight: Expr,
    /// 1 until the rule stops, and what hindsight sees, if there is an obstacle.
    stopping: Option<(Expr, Hindsight)>,
    /// The logarithm of each rare route's likelihood, if there are any.
    likelihoods: Option<Expr>,
}

impl Tally {
    fn packed(self) -> Expr {
        let stopping = self
            .stopping
            .into_iter()
            .flat_map(|(is_on, hindsight)| [is_on].into_iter().chain(hindsight.rows()));
        Expr::concat(
            &[self.sum, self.weight, self.doubt, self.unweighted]
                .into_iter()
                .chain(stopping)
                .chain(self.likelihoods)
                .collect::<Vec<_>>(),
        )
    }
}

struct Advance {
    /// (x, traits, normals, tally, the sum of the further labels) ↦ the next state and tally.
    step: Program<5, 2>,
    /// (x, normals, offsets, that sum) ↦ the sum with one more label.
    further: Option<Program<4>>,
    /// Those of each further label.
    offsets: Vec<Vec<f64>>,
}

pub(crate) struct PathSum<'a> {
    approximation: Approximation<'a>,
    coverage: &'a Coverage,
    rule: Rule<'a>,
    purpose: Purpose,
    /// What multiplies a sum in its exponential moment.
    pub steepness: f64,
    /// The labels at each state of a path. Their noise would widen the gap between the two bounds.
    pub draws: usize,
    positions: Vec<f64>,
    times: Vec<f64>,
    kept: Vec<OnceLock<Arc<Advance>>>,
}

impl<'a> PathSum<'a> {
    /// The sum on the networks' grid, with each step halved this many times.
    pub fn new(
        approximation: Approximation<'a>,
        coverage: &'a Coverage,
        rule: Rule<'a>,
        halvings: i32,
        purpose: Purpose,
    ) -> Self {
        let positions = approximation.grid().halved(halvings);
        let times = positions.iter().map(|&position| approximation.grid().time(position)).collect();
        let kept = positions[1..].iter().map(|_| OnceLock::new()).collect();
        Self { approximation, coverage, rule, purpose, steepness: 0.0, draws: 1, positions, times, kept }
    }

    pub fn steps(&self) -> usize {
        self.kept.len()
    }

    fn stops(&self) -> bool {
        self.approximation.context.stopping.is_some() && !matches!(self.rule, Rule::Idle)
    }

    fn tally_rows(&self) -> usize {
        4 + usize::from(self.stops()) * (1 + Hindsight::ROWS) + self.coverage.rare.len()
    }

    fn unpacked(&self, tally: &Expr) -> Tally {
        let (mut rows, routes) = ((4..).map(|k| tally.select([k])), self.coverage.rare.len());
        Tally {
            sum: tally.select([0]),
            weight: tally.select([1]),
            doubt: tally.select([2]),
            unweighted: tally.select([3]),
            stopping: self
                .stops()
                .then(|| rows.next())
                .flatten()
                .map(|is_on| (is_on, Hindsight::from_rows(&mut rows))),
            likelihoods: (routes > 0).then(|| tally.select(tally.width() - routes..tally.width())),
        }
    }

    fn build(&self, j: usize) -> Result<Advance> {
        let (context, span) =
            (self.approximation.context, (self.times[j], self.times[j + 1] - self.times[j]));
        let (points, policy) = match self.rule {
            Rule::Learned { points } => (points, Policy::Feedback),
            Rule::Idle => (2, Policy::Idle),
            Rule::Rival(route) if span.0 < route.time_of(ALMOST_THERE) => {
                (2, Policy::Given(route.over(span)))
            }
            Rule::Rival(_) => (2, Policy::Feedback),
        };
        let [now, later] = [j, j + 1].map(|j| self.approximation.at(self.positions[j], points));
        let now = now?;
        let draws =
            if self.draws > 1 { 1 } else { context.roughness.draws(self.steps(), self.steps() - 1 - j) };
        let step = Step::new(&now, &later?, self.coverage, &policy)?.with_draws(draws);
        let [traits, before] = [Traits::NORMALS, self.tally_rows()].map(Expr::input);
        let mut tally = self.unpacked(&before);

        let routes = Mixture::new(self.coverage.rare.iter(), ON_ROUTES, span, context.noise_modes());
        // A route was found without the control, so a path on it does without too.
        let offset = match context.driver.has_choice() && !context.has_controls() {
            true => &step.control - context.control(&context.inside(span.0), &step.x, &context.driver.zero()),
            false => Expr::zeros(context.noise_modes()),
        };
        let shift = routes.vector(&Traits::of(&traits).route, &offset);
        let increments = span.1.sqrt() * step.normals.select(0..shift.width()) + span.1 * &shift;
        let weight =
            tally.likelihoods.iter().fold(tally.weight.clone(), |weight, logs| weight * routes.ratio(logs));
        tally.likelihoods =
            tally.likelihoods.map(|logs| logs + routes.log_likelihoods(&increments, span.1, &offset));

        // At time 0 the sum is that of going on, and the caller compares it with stopping.
        let reading = now.at(&step.x);
        let u = if j == 0 { &reading.continuation } else { &reading.u };
        tally.doubt = tally.doubt + &weight * &step.doubt;
        let others = Expr::input(1);
        let mut residual = (&step.label + &others) / self.draws as f64 - u;
        if let Some((is_on, hindsight)) = &mut tally.stopping {
            let is_inside = context.is_inside(span.0, &step.x);
            let shortfall = now.payoff(&step.x).map(|payoff| &weight * is_inside * (u - payoff));
            *hindsight = match shortfall {
                Some(shortfall) if context.problem().exercise.is_none() => {
                    hindsight.after(&self.times[..=j], &shortfall, &(&weight * &residual))
                }
                shortfall => hindsight.after_date(j, shortfall.as_ref(), &(&weight * &residual)),
            };
            *is_on = if j == 0 { 1.0.into() } else { &*is_on * now.goes_on(&step.x) };
            residual = &*is_on * residual;
        }
        (tally.sum, tally.unweighted) =
            (tally.sum + weight * &residual, tally.unweighted + &tally.weight * residual);
        let next = step.next(shift);
        tally.weight = tally.weight * step.weight(&next);
        let (width, label) = (
            step.normals.width(),
            Function { inputs: [step.x.clone(), step.normals.clone()], outputs: [step.label] },
        );
        let further = (self.draws > 1).then(|| {
            let add = |[x, normals, offsets, sum]: [&Expr; 4]| {
                [sum + &label.call([x, &strata::shifted(normals, offsets)])[0]]
            };
            Function::new([step.x.width(), width, width, 1], add).compile()
        });
        let inputs = [step.x, traits, step.normals, before, others];
        let step = Function { inputs, outputs: [next, tally.packed()] }.compile();
        Ok(Advance { step, further, offsets: strata::offsets(self.draws, width) })
    }

    /// Program `j`, and the work of building it if that had to be done.
    fn program(&self, j: usize) -> Result<(Arc<Advance>, f64)> {
        if let Some(program) = self.kept[j].get() {
            return Ok((program.clone(), 0.0));
        }
        let program = Arc::new(self.build(j)?);
        if program.step.cost() * self.steps() < KEPT {
            _ = self.kept[j].set(program.clone());
        }
        Ok((program.clone(), Engine::work_to_build(&program.step)))
    }

    /// Takes these chunks from the mean of the start to T. It returns their tallies, the work of
    /// building, and that of one path.
    fn sweep(&self, engine: &Engine, chunks: &[Chunk]) -> Result<(Vec<Batch>, [f64; 2])> {
        let mut tally = vec![0.0; self.tally_rows()];
        tally[1] = 1.0;
        let begin = |chunk: &'_ Chunk| {
            let traits = engine.normals(self.purpose, usize::MAX, chunk, Traits::NORMALS);
            let start = &self.approximation.context.problem().start.mean;
            (chunk.clone(), traits, [engine.repeated(start, chunk), engine.repeated(&tally, chunk)])
        };
        let (mut items, work): (Vec<_>, Vec<_>) =
            (chunks.par_iter().map(begin).collect(), self.kept.iter().map(|_| OnceLock::new()).collect());
        let build = |j: usize| {
            let (program, building) = self.program(j)?;
            let further = program.further.as_ref().map_or(0.0, |further| engine.work_to_run(further));
            _ = work[j]
                .set([building, engine.work_to_run(&program.step) + (self.draws - 1) as f64 * further]);
            Ok(program)
        };
        engine.sweep(
            &Vec::from_iter(0..self.steps()),
            &mut items,
            build,
            |j, program, (chunk, traits, state)| {
                let normals = engine.normals(self.purpose, j, chunk, program.step.input_widths()[2]);
                let mut others = [engine.repeated(&[0.0], chunk)];
                for (further, offsets) in program.further.iter().cycle().zip(&program.offsets) {
                    others = engine
                        .run(further, [&state[0], &normals, &engine.repeated(offsets, chunk), &others[0]]);
                }
                *state = engine.run(&program.step, [&state[0], traits, &normals, &state[1], &others[0]]);
            },
        )?;
        let work = [0, 1].map(|k| work.iter().filter_map(OnceLock::get).map(|work| work[k]).sum());
        Ok((items.into_iter().map(|(.., [_, tally])| tally).collect(), work))
    }

    fn swell(&self, engine: &Engine, sums: &[Batch], ratios: &[Batch], mean: f64) -> Sample {
        let program = Function::new([1, 1], |[sum, ratio]| {
            // Beyond this the square would overflow in `f32`.
            let s = (self.steepness * (sum - mean)).min(f64::from(f32::MAX.ln()) / 4.0);
            let is_small = (0.1 - s.abs()).step();
            [ratio * (&is_small * s.square() / 2.0 + (1.0 - &is_small) * (s.exp() - 1.0 - &s))]
        })
        .compile();
        let run = |(sum, ratio)| engine.run(&program, [sum, ratio])[0].clone();
        Sample::of(engine, &sums.par_iter().zip(ratios).map(run).collect::<Vec<_>>())
    }

    /// Draws these blocks of paths.
    pub(super) fn draw(&self, engine: &Engine, blocks: Range<usize>) -> Result<Sums> {
        let finish = Function::new([self.tally_rows()], |[tally]| {
            let Tally { sum, doubt, stopping, unweighted, likelihoods, .. } = self.unpacked(tally);
            let regret = stopping.map_or(0.0.into(), |(_, hindsight)| hindsight.best(self.steps()) - &sum);
            let routes = Mixture::new(
                self.coverage.rare.iter(),
                ON_ROUTES,
                (0.0, self.times[1]),
                self.approximation.context.noise_modes(),
            );
            [sum, regret, doubt, unweighted, likelihoods.map_or(1.0.into(), |logs| routes.ratio(&logs))]
        })
        .compile();
        let held =
            (HELD / LANES / (self.approximation.context.dimension() + self.tally_rows() + Traits::NORMALS))
                .max(1);
        let mut total = Sums::default();
        for first in blocks.clone().step_by(HELD / LANES) {
            let blocks = first..blocks.end.min(first + HELD / LANES);
            let (chunks, mut ends, mut work) =
                (engine.chunks(blocks.clone()), [const { Vec::new() }; 5], None);
            // A rank with no paths sweeps once all the same, and all count only their first sweep.
            let parts = chunks.iter().map(Chunk::len).sum::<usize>().div_ceil(held).min(chunks.len()).max(1);
            for part in 0..parts {
                let (tallies, [building, each]) = self
                    .sweep(engine, &chunks[part * chunks.len() / parts..(part + 1) * chunks.len() / parts])?;
                work.get_or_insert(building + each * (blocks.len() * LANES) as f64);
                for results in
                    tallies.par_iter().map(|tally| engine.run(&finish, [tally])).collect::<Vec<_>>()
                {
                    ends.iter_mut().zip(results).for_each(|(ends, result)| ends.push(result));
                }
            }
            let [sums, regrets, doubts, unweighted, ratios] = ends;
            let [residuals, regret, doubt] = [sums, regrets, doubts].map(|ends| Sample::of(engine, &ends));
            let swell = self.swell(engine, &unweighted, &ratios, residuals.mean);
            total = total.joined(Sums { residuals, regret, swell, doubt, work: work.unwrap_or_default() });
        }
        Ok(total)
    }

    /// The mean residual and the mean regret in each of several batches, of so many blocks each.
    pub fn draw_in_batches(&self, engine: &Engine, batches: usize, blocks: usize) -> Result<Vec<[f64; 2]>> {
        let means = |batch: usize| {
            self.draw(engine, batch * blocks..(batch + 1) * blocks)
                .map(|sums| [sums.residuals.mean, sums.regret.mean])
        };
        (0..batches).map(means).collect()
    }

    /// A mean of the residuals ↦ the value, with the choice to stop at once.
    pub fn value(&self) -> Result<impl Fn(f64) -> f64 + use<>> {
        let now = self.approximation.at(0.0, 1)?;
        let (x, reading) = now.graphs();
        let is_inside =
            !now.context.is_inside(0.0, &Expr::constant(&now.context.problem().start.mean)).is_zero();
        let outputs = [
            reading.continuation,
            now.payoff(x).filter(|_| self.stops() && is_inside).unwrap_or(f64::NEG_INFINITY.into()),
        ];
        let [going_on, payoff] =
            Function { inputs: [x.clone()], outputs }.compile().at([&now.context.problem().start.mean]);
        // Unlike `max`, this keeps a NaN.
        Ok(move |residuals: f64| Binary::Max.of(going_on[0] + residuals, payoff[0]))
    }
}
