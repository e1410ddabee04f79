//! Paths of an SPDE on an even time grid.

use hilbert::kernel::{flat, large_zeros};
use hilbert::{LANES, Real, Row, block, vectorised};
use hilbert_expr::{Expr, Function};
use rayon::prelude::*;

use crate::brownian::Brownian;
use crate::error::{Error, Result, check_range};
use crate::gaussian::Gaussian;
use crate::model::Model;
use crate::spde::Spde;
use crate::stepper::{Scheme, Stepper};
use crate::stream::Stream;
use crate::walker::Walker;

/// The purposes of this module's streams.
const START: u64 = 0;
const NOISE: u64 = 1;
const COMPARISON: u64 = 2;

/// A rule in s is fine enough when the next changes each term by less than this share of its size.
const QUADRATURE_TOLERANCE: f64 = 1e-3;

/// The finest rule. A step in the state, whose error falls the most slowly, meets the tolerance well before.
const MAX_FINENESS: usize = 256;

/// Rules are compared at about this many times along one block of paths.
const COMPARED_TIMES: usize = 4;

/// From this many coefficients a block of states outgrows the cache, and each path is drawn by itself: the lines of
/// a rectangle then fill the lanes. An interval has one line, so it keeps its blocks until their memory counts.
const LARGE_RECTANGLE: usize = 900;
const LARGE_INTERVAL: usize = 1 << 14;

/// The paths along which the rules of such a state are compared.
const COMPARED_PATHS: usize = 2;

/// What to simulate, and how.
#[derive(Clone, Debug)]
pub struct Simulation {
    spde: Spde,
    start: Gaussian,
    horizon: f64,
    steps: usize,
    scheme: Scheme,
    seed: u64,
}

/// A checked [`Simulation`]. It stores no paths: each is drawn when it is asked for.
#[derive(Clone, Debug)]
pub struct Paths {
    simulation: Simulation,
    stepper: Stepper,
}

impl Simulation {
    /// 100 steps of the default scheme up to `horizon`, with seed 0.
    pub fn new(spde: &Spde, start: &Gaussian, horizon: f64) -> Self {
        Self {
            spde: spde.clone(),
            start: start.clone(),
            horizon,
            steps: 100,
            scheme: Scheme::default(),
            seed: 0,
        }
    }

    /// Sets the number of steps.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Sets the scheme.
    pub fn scheme(self, scheme: Scheme) -> Self {
        Self { scheme, ..self }
    }

    /// Sets the seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Checks everything, chooses the rule in s for terms that are not polynomials, and compiles the step.
    pub fn paths(self) -> Result<Paths> {
        check_range("the number of steps", self.steps as f64, self.steps > 0, "at least 1")?;
        let mut model = self.spde.model(self.horizon)?;
        self.start.check(model.dimension())?;
        let stepper = |model: &Model| Stepper::new(model, self.scheme, self.horizon / self.steps as f64);
        let mut paths = Paths { stepper: stepper(&model)?, simulation: self.clone() };

        let size = self.spde.jumps.as_ref().map(|jumps| &jumps.size);
        if [&self.spde.drift, &self.spde.diffusion]
            .into_iter()
            .chain(size)
            .any(|term| term.needs_quadrature())
        {
            let (samples, mut fineness) = (paths.samples(), 1);
            while fineness < MAX_FINENESS {
                let finer = model.refined(&self.spde, self.horizon, 2 * fineness)?;
                if agree(&model, &finer, &samples, paths.together()) {
                    break;
                }
                (model, fineness) = (finer, 2 * fineness);
            }
            if fineness > 1 {
                paths.stepper = stepper(&model)?;
            }
        }
        Ok(paths)
    }
}

/// Whether two models have the same drift, diffusion and jumps at these times, with `together` states at each.
fn agree(coarse: &Model, fine: &Model, samples: &[(f64, Vec<f64>)], together: usize) -> bool {
    let (n, m) = (fine.dimension(), fine.noise_modes());
    let terms = |model: &Model, [t, x, normals]: [&Expr; 3]| {
        let ([drift], [noise]) = (model.drift.call([t, x]), model.diffusion.call([t, x, normals]));
        let jump = model.jumps.as_ref().map(|(_, size)| size.call([t, x, &normals.select([0])]));
        [drift, noise, jump.map_or(0.0.into(), |[jump]| jump)]
    };
    let margins = Function::new([1, n, m], |inputs| {
        let (coarse, fine) = (terms(coarse, inputs), terms(fine, inputs));
        [0, 1, 2]
            .map(|i| ((QUADRATURE_TOLERANCE * &fine[i]).square() - (&coarse[i] - &fine[i]).square()).sum())
    });
    let (margins, mut totals) = (margins.compile(), [0.0; 3]);
    let mut add = |values: [&[f64]; 3]| {
        for (total, values) in totals.iter_mut().zip(values) {
            *total += values.iter().filter(|margin| margin.is_finite()).sum::<f64>();
        }
    };
    let mut stream = Stream::new(0, COMPARISON, 0, 0);
    if together == 1 {
        let (mut margins, mut normals) = (margins.single(), vec![0.0; m]);
        stream.fill_vector(&mut normals);
        samples.iter().for_each(|(t, x)| add(margins.run([&[*t], x, &normals])));
    } else {
        let (normals, mut x, mut scratch) = (stream.normals(m), block::zeros(n), Vec::new());
        for (t, states) in samples {
            block::pack(states, &mut x);
            add(margins.run([&[Row::splat(*t)], &x, &normals], &mut scratch).map(flat));
        }
    }
    totals.iter().all(|&total| total >= 0.0)
}

impl Paths {
    /// The number of steps.
    pub fn steps(&self) -> usize {
        self.simulation.steps
    }

    /// The time after this many steps.
    pub fn time(&self, step: usize) -> f64 {
        self.simulation.horizon * (step as f64 / self.steps() as f64)
    }

    fn dimension(&self) -> usize {
        self.simulation.start.mean.len()
    }

    /// The paths that are drawn together: 64, or 1 for large states.
    pub fn together(&self) -> usize {
        let large =
            if self.simulation.spde.basis.axes().len() > 1 { LARGE_RECTANGLE } else { LARGE_INTERVAL };
        if self.dimension() >= large { 1 } else { LANES }
    }

    /// Draws the paths from [`together`](Self::together) × `index` on, and calls `visit(step, states)` at
    /// each step that is `wanted`, from 0 to the last. The states lie end to end.
    pub fn group<T: Real>(
        &self,
        index: usize,
        wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, &[T]),
    ) -> Result<()> {
        if self.together() == 1 {
            return self.path(index, |step, x| {
                if wanted(step) {
                    visit(step, x)
                }
            });
        }
        let mut states = vec![T::ZERO; LANES * self.dimension()];
        self.block::<T>(index, |step, x| {
            if wanted(step) {
                block::unpack(x, &mut states);
                visit(step, &states);
            }
        })
    }

    /// Draws paths 64 × `index` onwards, and calls `visit(step, states)` from step 0 to the last.
    /// For large states, [`group`](Self::group) gives the same paths faster and in far less memory.
    pub fn block<T: Real>(&self, index: usize, mut visit: impl FnMut(usize, &[Row<T>])) -> Result<()> {
        let Simulation { seed, start, .. } = &self.simulation;
        let (mut x, mut normals) = (block::zeros(self.dimension()), block::zeros(self.stepper.normals()));
        let (lanes, mut scratch) = (index * LANES..(index + 1) * LANES, Vec::new());
        if self.together() == 1 {
            let starts = lanes.clone().map(|path| self.start_of(*seed, path)).collect::<Result<Vec<_>>>()?;
            block::pack(&starts.concat(), &mut x);
        } else {
            x = start.sample(&mut Stream::new(*seed, START, 0, index))?;
        }
        visit(0, &x);
        for step in 0..self.steps() {
            if self.together() == 1 {
                let mut vectors = vec![T::ZERO; LANES * normals.len()];
                for (path, vector) in lanes.clone().zip(vectors.chunks_mut(normals.len())) {
                    Stream::new(*seed, NOISE, step, path).fill_vector(vector);
                }
                block::pack(&vectors, &mut normals);
            } else {
                Stream::new(*seed, NOISE, step, index).fill(&mut normals);
            }
            self.stepper.advance(self.time(step), &mut x, &normals, &mut scratch)?;
            self.check_finite(flat(&x), step + 1)?;
            visit(step + 1, &x);
        }
        Ok(())
    }

    /// The states of the path that this Brownian path drives, from step 0 to the last. Its seed draws the
    /// start too. Jumps are not part of it, so they differ from grid to grid.
    pub fn along(&self, brownian: &Brownian) -> Result<Vec<Vec<f64>>> {
        let (horizon, own) = (brownian.horizon, self.simulation.horizon);
        check_range("the horizon of the Brownian path", horizon, horizon == own, "that of the simulation")?;
        let mut walker = Walker::new(&self.stepper, Stream::new(brownian.seed, NOISE, self.steps(), 0));
        let mut states = vec![self.start_of(brownian.seed, 0)?];
        for (step, increments) in brownian.increments(self.steps())?.enumerate() {
            let mut x = states[step].clone();
            walker.advance_by(self.time(step), &mut x, &increments)?;
            self.check_finite(&x, step + 1)?;
            states.push(x);
        }
        Ok(states)
    }

    /// The start of a path that has streams of its own.
    fn start_of(&self, seed: u64, path: usize) -> Result<Vec<f64>> {
        let Gaussian { mean, covariance } = &self.simulation.start;
        let Some(covariance) = covariance else { return Ok(mean.clone()) };
        let mut normals = vec![0.0; mean.len()];
        Stream::new(seed, START, 0, path).fill_vector(&mut normals);
        Ok(covariance.root().apply(&normals)?.iter().zip(mean).map(|(offset, mean)| mean + offset).collect())
    }

    /// Draws such a path.
    fn path<T: Real>(&self, path: usize, mut visit: impl FnMut(usize, &[T])) -> Result<()> {
        let mut x: Vec<_> = self.start_of(self.simulation.seed, path)?.into_iter().map(T::of).collect();
        let (mut stepper, mut normals) = (self.stepper.single(), vec![T::ZERO; self.stepper.normals()]);
        visit(0, &x);
        for step in 0..self.steps() {
            Stream::new(self.simulation.seed, NOISE, step, path).fill_vector(&mut normals);
            let [next] = stepper.run([&[T::of(self.time(step))], &x, &normals]);
            x.copy_from_slice(next);
            self.check_finite(&x, step + 1)?;
            visit(step + 1, &x);
        }
        Ok(())
    }

    fn check_finite<T: Real>(&self, x: &[T], step: usize) -> Result<()> {
        let is_finite =
            vectorised!(x.iter().fold(true, |finite, &value| finite & (value * T::ZERO == T::ZERO)));
        if is_finite { Ok(()) } else { Err(Error::NotFinite { time: self.time(step) }) }
    }

    /// A few times, with the states of the first paths. Paths that fail give the states before that.
    fn samples(&self) -> Vec<(f64, Vec<f64>)> {
        let (mut samples, stride) = (Vec::new(), self.steps().div_ceil(COMPARED_TIMES));
        for index in 0..COMPARED_PATHS.div_ceil(self.together()) {
            let _ = self.group(
                index,
                |step| step % stride == 0,
                |step, x| samples.push((self.time(step), x.to_vec())),
            );
        }
        samples
    }

    /// The last states of the first `count` paths, end to end, drawn in `f32` on all threads.
    pub fn ends(&self, count: usize) -> Result<Vec<f64>> {
        let dimension = self.dimension();
        let numbers = count as f64 * dimension as f64;
        check_range("paths × modes", numbers, numbers <= 2e9, "at most 2e9; draw the paths block by block")?;
        let mut ends = large_zeros(count * dimension);
        ends.par_chunks_mut(self.together() * dimension).enumerate().try_for_each(|(index, ends)| {
            let keep = |_, x: &[f32]| ends.iter_mut().zip(x).for_each(|(end, &x)| *end = x.into());
            self.group(index, |step| step == self.steps(), keep)
        })?;
        Ok(ends)
    }
}
