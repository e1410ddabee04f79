//! Paths of an SPDE on an even time grid.

use hilbert::kernel::{flat, large_zeros};
use hilbert::{LANES, Real, Row, block, vectorised};
use rayon::prelude::*;

use crate::error::check_range;
use crate::{Error, Gaussian, Result, Scheme, Spde, Stepper, Stream};

/// The purposes of this module's streams.
const START: u64 = 0;
const NOISE: u64 = 1;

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

    /// Checks everything, and compiles the step.
    pub fn paths(self) -> Result<Paths> {
        check_range("the number of steps", self.steps as f64, self.steps > 0, "at least 1")?;
        let model = self.spde.model(self.horizon)?;
        self.start.check(model.dimension())?;
        Ok(Paths {
            stepper: Stepper::new(&model, self.scheme, self.horizon / self.steps as f64)?,
            simulation: self,
        })
    }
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
