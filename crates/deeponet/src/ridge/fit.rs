//! Fits a [`Ridge`] on all its samples at once.

use std::ops::Range;

use hilbert::LANES;
use hilbert::nalgebra::DVector;

use super::preconditioner::Curvature;
use super::{Pass, Ridge, Sketch};
use crate::search::{Effort, Misses, minimise};

/// How to fit.
#[derive(Clone, Copy, Debug)]
pub struct Fitting<'a> {
    /// The number of samples, which fill whole blocks.
    pub samples: usize,
    /// How many of the inputs are derived; see [`Samples`](super::Samples).
    pub derived: usize,
    /// Every coordinate, counted from 0, from the one that matters most.
    pub ranking: &'a [usize],
    /// The most passes for the gradient.
    pub iterations: usize,
    /// A root mean square miss that is small enough to stop at.
    pub goal: f64,
}

/// The samples of a sketch for each parameter in it, which leave about a fifth of noise in the curvature.
const ROWS: usize = 24;

/// The most parameters in a sketch, which bounds the memory and time of its factorisation.
const MOST_SKETCHED: f64 = 1000.0;

/// The inputs that lead however wide the network is, so that the curvature couples some of them.
const FEWEST_LEADING: usize = 3;

/// The passes of a fit, and who sums them.
struct Passes<F> {
    total: F,
    pass: Pass,
    sketch: Sketch,
    samples: usize,
}

impl<F: FnMut(&Pass) -> Vec<f64>> Passes<F> {
    fn sums(&mut self, theta: &DVector<f64>, sketch: Option<Sketch>) -> DVector<f64> {
        (self.pass.theta, self.pass.sketch) = (theta.iter().map(|&p| p as f32).collect(), sketch);
        DVector::from_vec((self.total)(&self.pass))
    }
}

impl<F: FnMut(&Pass) -> Vec<f64>> Misses for Passes<F> {
    type Curvature = Curvature;

    fn outer(&self) -> Range<usize> {
        1 + 2 * self.pass.inputs..self.pass.outputs()
    }

    fn means(&mut self, theta: &DVector<f64>) -> DVector<f64> {
        self.sums(theta, None) / self.samples as f64
    }

    fn curvature(&mut self, theta: &DVector<f64>) -> Curvature {
        let means = self.sums(theta, Some(self.sketch.clone())) / (self.sketch.blocks * LANES) as f64;
        Curvature::new(&self.pass, &self.sketch, means.as_slice())
    }

    fn inverse(curvature: &Curvature, damping: f64) -> Option<impl Fn(&DVector<f64>) -> DVector<f64>> {
        curvature.damped(damping).map(|preconditioner| move |v: &DVector<f64>| preconditioner.apply(v))
    }
}

impl Fitting<'_> {
    /// The largest sketch whose factorisation, of cubic cost, takes about as long as two passes.
    fn sketch(&self, pass: &Pass) -> Sketch {
        let affordable = (2.0 * pass.cost(self.samples)).cbrt().min(MOST_SKETCHED) as usize;
        let inputs = (affordable / (pass.width + 2)).saturating_sub(2).max(FEWEST_LEADING);
        let count = inputs.saturating_sub(self.derived).min(self.ranking.len());
        let size = (pass.width + 2) * (self.derived + count + 2);
        Sketch::new(self.derived, self.ranking, count, (ROWS * size).min(self.samples).div_ceil(LANES))
    }
}

impl Ridge {
    /// Minimises the mean of the squared misses in value and gradient, and returns that mean. It is
    /// not finite if a label is not.
    ///
    /// `total(pass)` must sum [`Pass::on`] over the samples. It may use many threads or machines.
    pub fn fit(&mut self, fitting: Fitting, total: impl FnMut(&Pass) -> Vec<f64>) -> f64 {
        let Fitting { samples, derived, iterations, goal, .. } = fitting;
        let pass =
            Pass { theta: Vec::new(), inputs: self.inputs.len(), derived, width: self.width(), sketch: None };
        let sketch = fitting.sketch(&pass);
        let curvature =
            Pass { sketch: Some(sketch.clone()), ..pass.clone() }.cost(samples) / pass.cost(samples);
        let effort = Effort { samples, iterations, goal, curvature };
        let (theta, loss) = minimise(Passes { total, pass, sketch, samples }, self.parameters(), effort);
        self.set_parameters(&theta);
        loss
    }
}
