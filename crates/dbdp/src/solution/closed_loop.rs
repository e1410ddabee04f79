//! Paths under a solution, and the cost of following its feedback.

use hilbert::{Block, LANES, Real, Row, block};
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;
use stochastic::Gaussian;

use super::record::{CUBIC, Solution};
use crate::backend::{Engine, Purpose};
use crate::error::{Error, Result, check_range};
use crate::estimate::{Ladder, Rule, running_costs};
use crate::problem::Regulator;
use crate::scheme::{Coverage, Transition};
use crate::settings::{Device, Precision};
use crate::value::{Approximation, Networks};

/// How often the grid of a cost may be halved further, while its time step shows above its noise.
const CLIMBS: usize = 4;

/// An infinite horizon has no cost to show if its last third costs this share of its first.
const LASTING: f64 = 0.1;

/// The modes of z along which the driver's convexity is checked one by one.
const CHECKED_MODES: usize = 16;

/// An expected cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// The estimate.
    pub cost: f64,
    /// Its standard error, plus a bound on the error from the time step.
    pub error: f64,
}

/// Paths of X, with Y = û(t, X) and Z = ẑ(t, X) along them, on an even grid.
#[derive(Clone, Debug)]
pub struct Trajectories {
    /// For each time, (x, normals) ↦ (Y, Z followed by the controls, the next state).
    steps: Vec<Program<2, 3>>,
    /// How many of those make one step that is shown, and the length of Z.
    parts: usize,
    noises: usize,
    start: Gaussian,
    horizon: f64,
    engine: Engine,
}

impl Trajectories {
    /// The number of steps.
    pub fn steps(&self) -> usize {
        (self.steps.len() - 1) / self.parts
    }

    /// The time after this many steps.
    pub fn time(&self, step: usize) -> f64 {
        self.horizon * (step as f64 / self.steps() as f64)
    }

    /// Draws paths 64 × `index` onwards, and calls `visit(step, X, Y, Z)` from step 0 to the last.
    pub fn block(&self, index: usize, mut visit: impl FnMut(usize, &[Row], &Row, &[Row])) -> Result<()> {
        self.block_with_controls(index, |step, x, y, z, _| visit(step, x, y, z))
    }

    /// The same with the row of the problem's own controls after Z. It is empty if there are none.
    pub fn block_with_controls(
        &self,
        index: usize,
        mut visit: impl FnMut(usize, &[Row], &Row, &[Row], &[Row]),
    ) -> Result<()> {
        let visit = |step: usize, x: &[Row], y: &Row, rest: &[Row]| {
            visit(step, x, y, &rest[..self.noises], &rest[self.noises..])
        };
        match self.engine.precision() {
            Precision::Single => self.block_in::<f32>(index, visit),
            Precision::Double => self.block_in::<f64>(index, visit),
        }
    }

    fn block_in<T: Real>(
        &self,
        index: usize,
        mut visit: impl FnMut(usize, &[Row], &Row, &[Row]),
    ) -> Result<()> {
        let mut x = self.start.sample::<T>(&mut self.engine.stream(Purpose::Cost, usize::MAX, index))?;
        let single =
            |rows: &[Row<T>]| -> Block { rows.iter().map(|row| Row(row.map(|x| x.wide() as f32))).collect() };
        let mut scratch = Vec::new();
        for (step, program) in self.steps.iter().enumerate() {
            let normals = self.engine.stream(Purpose::Cost, step, index).normals(program.input_widths()[1]);
            let [y, z, next] = program.run([&x, &normals], &mut scratch);
            if !x.iter().chain(y).all(|row| row.total().wide().is_finite()) {
                return Err(stochastic::Error::NotFinite { time: self.time(step / self.parts) }.into());
            }
            if step.is_multiple_of(self.parts) {
                visit(step / self.parts, &single(&x), &single(y)[0], &single(z));
            }
            x.copy_from_slice(next);
        }
        Ok(())
    }
}

impl Solution {
    pub(super) fn engine(&self, seed: u64) -> Result<Engine> {
        Ok(Engine::new(Device::Cpu, seed)?.in_precision(self.sizes().precision))
    }

    /// Paths from the whole start, or if `is_controlled`, from its mean under the feedback.
    pub fn trajectories(&self, steps: usize, seed: u64, is_controlled: bool) -> Result<Trajectories> {
        self.trajectories_until(self.context.horizon(), steps, seed, is_controlled)
    }

    /// The same up to the time `horizon`, which may be any if that of the problem is infinite.
    pub fn trajectories_until(
        &self,
        horizon: f64,
        steps: usize,
        seed: u64,
        is_controlled: bool,
    ) -> Result<Trajectories> {
        check_range("steps", steps as f64, 1.0, 1e5)?;
        let last = self.context.horizon() * if self.problem().is_endless { 100.0 } else { 1.0 };
        check_range("the end of the paths", horizon, f64::MIN_POSITIVE, last)?;
        let (context, start) = (&self.context, &self.problem().start);
        let (h, own_steps) =
            (horizon / steps as f64, (self.sizes().steps as f64 * horizon / context.horizon()) as usize);
        // The problem's own controls are held during a step, so steps are no longer than half of the solver's.
        let parts = if context.has_controls() { (2 * own_steps).div_ceil(steps).max(1) } else { 1 };
        let transition = Transition::new(context, (0.0, h / parts as f64), &Coverage::default())?;
        let build = |j: usize| {
            let snapshot = self.snapshot(horizon * (j as f64 / (steps * parts) as f64))?;
            let (transition, (x, reading)) = (transition.from(snapshot.t), snapshot.graphs());
            let normals = Expr::input(transition.normals());
            let control = if is_controlled { snapshot.control(x) } else { context.idle() };
            let mut next = transition.steered(x, &normals, &control, &0.0.into());
            if context.equation.barrier.is_some() {
                next = x + context.is_inside(snapshot.t, x) * (next - x);
            }
            let shown = [self.padded(&snapshot.noise_z())]
                .into_iter()
                .chain(context.has_controls().then_some(control));
            let function = Function {
                outputs: [reading.u, Expr::concat(&Vec::from_iter(shown)), next],
                inputs: [x.clone(), normals],
            };
            Ok(function.compile())
        };
        Ok(Trajectories {
            parts,
            noises: self.problem().spde.noise_dimension(),
            steps: (0..=steps * parts).into_par_iter().map(build).collect::<Result<_>>()?,
            start: if is_controlled { Gaussian::at(&start.mean) } else { start.clone() },
            engine: self.engine(seed)?,
            horizon,
        })
    }

    /// Refuses a driver that is neither concave nor convex in z, since it is no control problem.
    pub fn check_control(&self) -> Result<()> {
        if self.context.has_controls() {
            return Ok(());
        }
        let (context, engine) = (&self.context, Engine::new(Device::Cpu, 0)?);
        let (paths, m, mut bends) = (self.trajectories(4, 0, false)?, context.noise_modes(), [false; 2]);
        let (driver, mut scratch) = (context.equation.driver.compile(), Vec::new());
        paths.block(0, |step, x, y, z| {
            let wide = |rows: &[Row]| rows.iter().map(|row| Row(row.map(f64::from))).collect::<Vec<_>>();
            let (t, x, y, z) = ([Row::splat(paths.time(step))], wide(x), wide(&[*y]), wide(&z[..m]));
            let size = (z.iter().map(|row| row.dot(row)).sum::<f64>() / (m * LANES) as f64).sqrt().max(1e-6);
            // Chords of several lengths, along all modes at once and along each of the first few.
            for (trial, reach) in (0..3 * (m.min(CHECKED_MODES) + 1)).zip([0.3, 1.0, 3.0].into_iter().cycle())
            {
                let mut chord: Vec<Row<f64>> = engine.stream(Purpose::Probes, step, trial).normals(m);
                chord
                    .iter_mut()
                    .enumerate()
                    .filter(|(k, _)| trial >= 3 && *k != trial / 3 - 1)
                    .for_each(|(_, row)| *row = Row::ZERO);
                let [low, middle, high] = [-1.0, 0.0, 1.0].map(|side| {
                    let z: Vec<_> = z
                        .iter()
                        .zip(&chord)
                        .map(|(z, chord)| Row::from_fn(|i| z[i] + side * reach * size * chord[i]))
                        .collect();
                    driver.run([&t, &x, &y, &z, &block::zeros(1)], &mut scratch)[0][0]
                });
                for i in 0..LANES {
                    let bend = low[i] + high[i] - 2.0 * middle[i];
                    bends[usize::from(bend > 0.0)] |= bend.abs() > 1e-9 * (low[i].abs() + high[i].abs());
                }
            }
        })?;
        if bends == [true; 2] {
            return Err(Error::NotControl);
        }
        Ok(())
    }

    /// The true expected cost of following the feedback a = ∂ψ/∂z from the mean of the start.
    ///
    /// The running cost is ψ − a·z − y ∂ψ/∂y, discounted at the rate −∂ψ/∂y. û serves as a control
    /// variate, which leaves the mean unchanged however wrong û is.
    pub fn controlled_cost(&self, paths: usize, seed: u64) -> Result<Cost> {
        self.check_control()?;
        self.cost(self.approximation(), Rule::Learned { points: CUBIC }, paths, seed)
    }

    /// The expected cost of doing nothing: the same with a = 0, stopping only at T. There is none
    /// unless ∂ψ/∂z vanishes at z = 0, since only then does ψ there give the running cost. Nor is there
    /// with an infinite horizon, which is followed only until the *controlled* costs have died away.
    pub fn uncontrolled_cost(&self, paths: usize, seed: u64) -> Result<Option<Cost>> {
        let can_idle = self.context.has_controls() || self.context.driver.can_idle();
        match (can_idle && !self.problem().is_endless)
            .then(|| self.cost(self.approximation(), Rule::Idle, paths, seed))
        {
            // An unstable plant may have no finite cost without its controls.
            Some(Err(Error::NotFinite { .. })) if self.context.has_controls() => Ok(None),
            cost => cost.transpose(),
        }
    }

    /// The expected cost of the linear regulator: the best feedback for the plant as it is linearised where its costs
    /// are least, within the bounds of the controls. There is none if the problem is linear and quadratic itself, if it
    /// is too large for dense matrices, if its controls do more than push, or if that feedback does not hold the plant.
    pub fn regulator_cost(&self, paths: usize, seed: u64) -> Result<Option<Cost>> {
        let (own, equation) = (self.approximation(), &self.context.equation);
        if !self.context.has_controls() || self.context.is_linear_quadratic {
            return Ok(None);
        }
        let coverage = self.coverage()?;
        let Some(regulator) =
            coverage.pace.as_ref().map_or(Ok(None), |pace| Regulator::linear(equation, pace))?
        else {
            return Ok(None);
        };
        let mut networks =
            Networks::of(&regulator, self.context.horizon(), own.frames, &own.networks.node(0).law.scale)?;
        if self.problem().is_endless {
            networks.make_stationary();
        }
        let approximation = Approximation { networks: &networks, ..own };
        let [first, _, last] =
            if self.problem().is_endless { running_costs(approximation, coverage)? } else { [0.0; 3] };
        match self.cost(approximation, Rule::Learned { points: 2 }, paths, seed) {
            Ok(Cost { cost, error }) => {
                Ok((last <= LASTING * first).then_some(Cost { cost, error: error + last }))
            }
            Err(Error::NotFinite { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn running_costs(&self) -> Result<[f64; 3]> {
        running_costs(self.approximation(), self.coverage()?)
    }

    /// Whether no noise and no jump ever moves the state.
    pub fn is_deterministic(&self) -> bool {
        self.context.equation.model.is_deterministic()
    }

    pub(crate) fn has_additive_noise(&self) -> bool {
        self.context.equation.model.is_additive() && !self.is_deterministic()
    }

    fn cost(&self, approximation: Approximation, rule: Rule, paths: usize, seed: u64) -> Result<Cost> {
        check_range("paths", paths as f64, 1.0, 1e10)?;
        // No round of training has this number, so the paths are new.
        let engine = self.engine(seed)?.in_round(usize::from(u16::MAX));
        let mut ladder = Ladder::new(approximation, self.coverage()?, (rule, 0.0), &engine, [paths, 1])?;
        let is_sharp = |ladder: &Ladder| {
            let reading = ladder.read(false);
            // The cost of another policy is needed only beside its distance from the best.
            let doubt = self.error().max((reading.value - self.value()).abs());
            reading.error.time <= reading.standard_error.max(doubt / 10.0) || ladder.work_to_climb().is_none()
        };
        for _ in 0..CLIMBS {
            if is_sharp(&ladder) {
                break;
            }
            ladder.climb()?;
        }
        let reading = ladder.read(false);
        let rounding = engine.precision().epsilon() * reading.value.abs();
        match (Cost { cost: reading.value, error: reading.standard_error + reading.error.time + rounding }) {
            cost if (cost.cost + cost.error).is_finite() => Ok(cost),
            _ => Err(Error::NotFinite { part: "cost", time: self.context.horizon() }),
        }
    }
}
