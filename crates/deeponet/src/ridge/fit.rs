//! Fits a [`Ridge`] on all its samples at once: Levenberg-Marquardt steps, refined by L-BFGS.

use hilbert::LANES;
use hilbert::nalgebra::DVector;

use super::lbfgs::Memory;
use super::preconditioner::{Curvature, Preconditioner};
use super::{Pass, Ridge, Sketch};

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

/// The samples of a sketch, for each parameter in it.
const ROWS: usize = 24;

/// A point, with the penalised loss and its gradient there.
struct Point {
    theta: DVector<f64>,
    loss: f64,
    gradient: DVector<f64>,
}

struct Search<F> {
    /// The sums of a pass.
    total: F,
    pass: Pass,
    sketch: Sketch,
    /// The most steps with one preconditioner.
    span: usize,
    /// The damping, as a multiple of the loss.
    caution: f64,
    samples: f64,
    /// The weight of ½a² in the loss.
    prior: f64,
    passes_left: usize,
    /// The loss to stop at.
    goal: f64,
}

impl<F: FnMut(&Pass) -> Vec<f64>> Search<F> {
    fn means(&mut self, theta: &DVector<f64>, sketch: Option<&Sketch>) -> DVector<f64> {
        (self.pass.theta, self.pass.sketch) = (theta.iter().map(|&p| p as f32).collect(), sketch.cloned());
        DVector::from_vec((self.total)(&self.pass))
            / sketch.map_or(self.samples, |sketch| (sketch.blocks * LANES) as f64)
    }

    fn at(&mut self, theta: DVector<f64>) -> Point {
        self.passes_left = self.passes_left.saturating_sub(1);
        let means = self.means(&theta, None);
        self.penalised(Point { loss: means[0], gradient: means.remove_row(0), theta }, self.prior)
    }

    fn penalised(&self, mut point: Point, prior: f64) -> Point {
        for j in 1 + 2 * self.pass.inputs..self.pass.outputs() {
            point.loss += prior * point.theta[j].powi(2) / 2.0;
            point.gradient[j] += prior * point.theta[j];
        }
        point
    }

    /// Measures the curvature at a point, and damps it until it leads downhill.
    fn cycle(&mut self, point: Point) -> Point {
        // A prior of size 1 on each a, against noise of the size of the loss.
        let prior = point.loss.min(1e-3) / self.samples;
        let mut best = self.penalised(point, prior - self.prior);
        self.prior = prior;
        let means = self.means(&best.theta, Some(&self.sketch.clone()));
        let (curvature, before) = (Curvature::new(&self.pass, &self.sketch, means.as_slice()), best.loss);
        for _ in 0..4 {
            let Some(preconditioner) = curvature.damped(prior + self.caution * before.min(3e-3)) else {
                break;
            };
            if self.descend(&mut best, &preconditioner) {
                self.caution *= 0.4;
            }
            if best.loss < before || self.passes_left == 0 {
                break;
            }
            self.caution *= 8.0;
        }
        best
    }

    /// Several steps with one preconditioner. It says whether the first went downhill.
    fn descend(&mut self, best: &mut Point, preconditioner: &Preconditioner) -> bool {
        let (mut memory, mut is_downhill, mut misses) = (Memory::default(), false, 0);
        for count in 0..self.span.min(self.passes_left) {
            let step = memory.direction(&best.gradient, |v| preconditioner.apply(v));
            let trial = self.at(&best.theta + &step);
            let is_better = trial.loss < best.loss;
            is_downhill |= is_better && count == 0;
            misses = if is_better { 0 } else { misses + 1 };
            if misses == 2 || !trial.loss.is_finite() {
                break;
            }
            memory.push(step, &trial.gradient - &best.gradient);
            if is_better {
                *best = trial;
            }
            if best.loss < self.goal {
                break;
            }
        }
        is_downhill
    }
}

impl Fitting<'_> {
    /// The largest sketch that costs about as much as a few passes.
    fn sketch(&self, pass: &Pass) -> Sketch {
        let affordable = (2.0 * pass.cost(self.samples)).cbrt().min(1000.0) as usize;
        let inputs = (affordable / (pass.width + 2)).saturating_sub(2).max(3);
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
        // A curvature is used for about half as many passes as it costs.
        let passes = Pass { sketch: Some(sketch.clone()), ..pass.clone() }.cost(samples) / pass.cost(samples);
        let span = ((passes / 2.0) as usize).clamp(6, 24);
        let mut search = Search {
            total,
            pass,
            sketch,
            span,
            samples: samples as f64,
            prior: 0.0,
            caution: 3.0,
            passes_left: iterations + 1,
            goal: goal * goal / 2.0,
        };

        let mut best = search.at(DVector::from_vec(self.parameters()));
        if best.loss > 0.25 {
            // The start is little better than nothing, so its outputs would only leave large weights that cancel.
            best.theta.rows_mut(0, search.pass.outputs()).fill(0.0);
            best = search.at(best.theta);
        }
        let mut slow = 0;
        // A large loss is given longer to fall, since it may lie on a plateau.
        while search.passes_left > 0
            && best.loss > search.goal
            && best.loss.is_finite()
            && slow < if best.loss > 1e-4 { 3 } else { 1 }
        {
            let before = best.loss;
            best = search.cycle(best);
            slow = if best.loss > 0.9 * before { slow + 1 } else { 0 };
        }
        // A mean miss would add up over the steps of a backward scheme, so it is taken out exactly.
        best.theta[0] -= best.gradient[0];
        self.set_parameters(best.theta.as_slice());
        2.0 * best.loss
    }
}
