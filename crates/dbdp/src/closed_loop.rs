//! Paths under a solution, and the cost of following its feedback.

use hilbert::{LANES, Row, block};
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;
use stochastic::{Gaussian, Scheme};

use crate::engine::{Engine, Purpose};
use crate::error::check_range;
use crate::label::steered;
use crate::timeline::Local;
use crate::value::path_sum;
use crate::{Device, Error, Result, Solution};

/// An expected cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    /// The estimate.
    pub cost: f64,
    /// Its standard error.
    pub error: f64,
}

/// Paths of X, with Y = û(t, X) and Z = ẑ(t, X) along them, on an even grid.
#[derive(Clone, Debug)]
pub struct Trajectories {
    /// For each time, (x, normals) ↦ (Y, Z, the next state).
    steps: Vec<Program<2, 3>>,
    start: Gaussian,
    horizon: f64,
    engine: Engine,
}

impl Trajectories {
    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.steps.len() - 1
    }

    /// The time after this many steps.
    pub fn time(&self, step: usize) -> f64 {
        self.horizon * (step as f64 / self.steps() as f64)
    }

    /// Draws paths 64 × `index` onwards, and calls `visit(step, X, Y, Z)` from step 0 to the last.
    pub fn block(&self, index: usize, mut visit: impl FnMut(usize, &[Row], &Row, &[Row])) -> Result<()> {
        let (mut x, mut scratch) = (
            self.start.sample::<f32>(&mut self.engine.stream(Purpose::Cost, usize::MAX, index))?,
            Vec::new(),
        );
        for (step, program) in self.steps.iter().enumerate() {
            let normals = self.engine.stream(Purpose::Cost, step, index).normals(program.input_widths()[1]);
            let [y, z, next] = program.run([&x, &normals], &mut scratch);
            if !x.iter().chain(y).all(|row| row.total().is_finite()) {
                return Err(stochastic::Error::NotFinite { time: self.time(step) }.into());
            }
            visit(step, &x, &y[0], z);
            x.copy_from_slice(next);
        }
        Ok(())
    }
}

impl Solution {
    /// Paths from the whole start, or if `is_controlled`, from its mean under the feedback.
    pub fn trajectories(&self, steps: usize, seed: u64, is_controlled: bool) -> Result<Trajectories> {
        check_range("steps", steps as f64, 1.0, 1e5)?;
        let (context, start) = (&self.context, &self.problem().start);
        let (horizon, h) = (context.horizon(), context.horizon() / steps as f64);
        let step = context.equation.model.step(Scheme::SecondOrder, h)?;
        let build = |j: usize| {
            let slice = self.slice(horizon * (j as f64 / steps as f64))?;
            let function = Function::new([context.dimension(), step.inputs[2].width()], |[x, normals]| {
                let [u, z, _] = slice.function.call([x]);
                let control = if is_controlled { slice.control(x) } else { Expr::zeros(z.width()) };
                [u, self.padded(&z), steered(&step, (slice.t, h), x, normals, &control)]
            });
            Ok(function.compile())
        };
        Ok(Trajectories {
            steps: (0..=steps).into_par_iter().map(build).collect::<Result<_>>()?,
            start: if is_controlled { Gaussian::at(&start.mean) } else { start.clone() },
            engine: Engine::new(Device::Cpu, seed)?,
            horizon,
        })
    }

    /// Refuses a driver that is neither concave nor convex in z, since it is no control problem.
    pub fn check_control(&self) -> Result<()> {
        let (context, engine) = (&self.context, Engine::new(Device::Cpu, 0)?);
        let (paths, m, mut bends) = (self.trajectories(4, 0, false)?, context.noise_modes(), [false; 2]);
        let (driver, mut scratch) = (context.equation.driver.compile(), Vec::new());
        paths.block(0, |step, x, y, z| {
            let wide = |rows: &[Row]| rows.iter().map(|row| Row(row.map(f64::from))).collect::<Vec<_>>();
            let (t, x, y, z) = ([Row::splat(paths.time(step))], wide(x), wide(&[*y]), wide(&z[..m]));
            let size = (z.iter().map(|row| row.dot(row)).sum::<f64>() / (m * LANES) as f64).sqrt().max(1e-6);
            // Chords of several lengths, along all modes at once and along each of the first few.
            for (trial, reach) in (0..3 * (m.min(16) + 1)).zip([0.3, 1.0, 3.0].into_iter().cycle()) {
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
            return Err(Error::Refused("the driver is neither concave nor convex in z, so this is not a control problem; simulate it without the control".into()));
        }
        Ok(())
    }

    /// The true expected cost of following the feedback a = ∂ψ/∂z from the mean of the start.
    ///
    /// The running cost is ψ − a·z − y ∂ψ/∂y, discounted at the rate −∂ψ/∂y. û serves as a control
    /// variate, which leaves the mean unchanged however wrong û is.
    pub fn controlled_cost(&self, paths: usize, seed: u64) -> Result<Cost> {
        check_range("paths", paths as f64, 1.0, 1e10)?;
        self.check_control()?;
        let timeline = &self.record.timeline;
        let mean = timeline.value(
            &self.context,
            &Engine::new(Device::Cpu, seed)?.in_round(usize::from(u16::MAX)),
            32usize.div_ceil(timeline.grid.steps).max(2),
            paths,
        )?;
        self.finite(Cost { cost: mean.value, error: mean.standard_error })
    }

    /// The expected cost of doing nothing: the same with a = 0, stopping only at T. There is none
    /// unless ∂ψ/∂z vanishes at z = 0, since only then does ψ there give the running cost.
    pub fn uncontrolled_cost(&self, paths: usize, seed: u64) -> Result<Option<Cost>> {
        check_range("paths", paths as f64, 1.0, 1e10)?;
        let (context, grid) = (&self.context, &self.record.timeline.grid);
        let ([t, x, y, _, nonlocal], zero) = (&context.slopes.inputs, Expr::zeros(context.noise_modes()));
        if !context.slopes.call([t, x, y, &zero, nonlocal])[1].is_zero() {
            return Ok(None);
        }
        let substeps = 32usize.div_ceil(grid.steps);
        let term = |j: usize| {
            let (t, h) = grid.step(j, substeps);
            let (step, ends) = (
                context.equation.model.step(Scheme::SecondOrder, h)?,
                [self.slice(t)?, self.slice((t + h).min(grid.horizon))?],
            );
            Ok(Function::new([context.dimension(), step.inputs[2].width()], |[x, normals]| {
                let next = steered(&step, (t, h), x, normals, &zero);
                let [[cost, rate], [later_cost, later_rate]] =
                    [(&ends[0], x), (&ends[1], &next)].map(|(slice, x)| {
                        let local = Local { z: zero.clone(), ..slice.at(x) };
                        let [rate, ..] = slice.slopes(x, &local);
                        [slice.driver(x, &local) - &rate * local.u, rate]
                    });
                let discount = (h / 2.0 * (rate + later_rate)).exp();
                let last = if j + 1 == substeps * grid.steps {
                    context.equation.terminal.call([&next])[0].clone()
                } else {
                    0.0.into()
                };
                [h / 2.0 * cost + &discount * (h / 2.0 * later_cost + last), discount, next]
            }))
        };
        let mean = path_sum(
            context,
            &Engine::new(Device::Cpu, seed)?,
            Purpose::Cost,
            substeps * grid.steps,
            paths,
            term,
        )?;
        self.finite(Cost { cost: mean.value, error: mean.standard_error }).map(Some)
    }

    fn finite(&self, cost: Cost) -> Result<Cost> {
        if cost.cost.is_finite() {
            Ok(cost)
        } else {
            Err(Error::NotFinite { part: "cost", time: self.context.horizon() })
        }
    }
}
