//! Paths of an SPDE on an even time grid.

use hilbert::kernel::{flat, large_zeros};
use hilbert::{Block, LANES, Real, Row, block, vectorised};
use hilbert_expr::{Expr, Function};
use rayon::prelude::*;

use crate::error::{Error, Result, check_range};
use crate::gaussian::Gaussian;
use crate::model::Model;
use crate::spde::Spde;
use crate::stepper::{Scheme, Stepper};
use crate::stream::Stream;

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

/// A checked [`Simulation`]. It stores no paths: each block of 64 is drawn when it is asked for.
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
                if agree(&model, &finer, &samples) {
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

/// Whether two models have the same drift, diffusion and jumps at these times and states.
fn agree(coarse: &Model, fine: &Model, samples: &[(f64, Block<f64>)]) -> bool {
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
    let (margins, normals) = (margins.compile(), Stream::new(0, COMPARISON, 0, 0).normals(m));
    let (mut totals, mut scratch) = ([0.0; 3], Vec::new());
    for (t, x) in samples {
        for (total, margin) in
            totals.iter_mut().zip(margins.run([&[Row::splat(*t)], x, &normals], &mut scratch))
        {
            *total += margin[0].0.iter().filter(|margin| margin.is_finite()).sum::<f64>();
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

    /// Draws paths 64 × `index` onwards, and calls `visit(step, states)` from step 0 to the last.
    pub fn block<T: Real>(&self, index: usize, mut visit: impl FnMut(usize, &[Row<T>])) -> Result<()> {
        let seed = self.simulation.seed;
        let mut x = self.simulation.start.sample(&mut Stream::new(seed, START, 0, index))?;
        let (mut normals, mut scratch) = (block::zeros(self.stepper.normals()), Vec::new());
        visit(0, &x);
        for step in 0..self.steps() {
            Stream::new(seed, NOISE, step, index).fill(&mut normals);
            self.stepper.advance(self.time(step), &mut x, &normals, &mut scratch)?;
            if !vectorised!(
                flat(&x).iter().fold(true, |finite, &value| finite & (value * T::ZERO == T::ZERO))
            ) {
                return Err(Error::NotFinite { time: self.time(step + 1) });
            }
            visit(step + 1, &x);
        }
        Ok(())
    }

    /// A few times, with the states of the first block. Paths that fail give the states before that.
    fn samples(&self) -> Vec<(f64, Block<f64>)> {
        let (mut samples, stride) = (Vec::new(), self.steps().div_ceil(COMPARED_TIMES));
        let _ = self.block(0, |step, x| {
            if step % stride == 0 {
                samples.push((self.time(step), x.to_vec()));
            }
        });
        samples
    }

    /// The last states of the first `count` paths, end to end, drawn in `f32` on all threads.
    pub fn ends(&self, count: usize) -> Result<Vec<f64>> {
        let dimension = self.simulation.start.mean.len();
        let numbers = count as f64 * dimension as f64;
        check_range("paths × modes", numbers, numbers <= 2e9, "at most 2e9; draw the paths block by block")?;
        let mut ends = large_zeros(count * dimension);
        ends.par_chunks_mut(LANES * dimension).enumerate().try_for_each(|(index, ends)| {
            self.block::<f32>(index, |step, x| {
                if step == self.steps() {
                    block::unpack(x, ends);
                }
            })
        })?;
        Ok(ends)
    }
}
