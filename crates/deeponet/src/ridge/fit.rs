//! Fits a [`Ridge`] on all its samples at once: Levenberg-Marquardt steps, refined by L-BFGS.

use hilbert::LANES;
use hilbert::nalgebra::DVector;

use super::preconditioner::{Curvature, Preconditioner};
use super::{Pass, Ridge, Sketch};
use crate::lbfgs::{CAPACITY, Memory};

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

/// The steps for which a curvature is kept however cheap it is, since L-BFGS needs a few to correct it.
const SHORTEST_SPAN: usize = 6;

/// The prior and the damping are in proportion to the loss, up to these losses. A larger loss is
/// error that the fit is about to remove, and holding the weights back by it would only slow that.
const PRIOR_LOSS: f64 = 1e-3;
const DAMPING_LOSS: f64 = 3e-3;

/// Levenberg-Marquardt's rule for the damping over the loss: where it starts, its factor after a
/// first step that goes downhill, and its factor after no step does. It rises faster than it
/// falls, because too little damping wastes passes and too much only shortens them.
const FIRST_CAUTION: f64 = 3.0;
const BOLDER: f64 = 0.4;
const WARIER: f64 = 8.0;

/// The dampings that are tried with one curvature, which span a factor of 512.
const DAMPINGS: usize = 4;

/// A loss above this explains little of labels that are scaled to about 1.
const USELESS_LOSS: f64 = 0.25;

/// A cycle is slow if it leaves more than this share of the loss.
const SLOW: f64 = 0.9;

/// One slow cycle ends a fit. A loss above this may lie on a plateau, and gets a few more.
const PLATEAU_LOSS: f64 = 1e-4;
const PLATEAU_CYCLES: usize = 3;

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
        let prior = point.loss.min(PRIOR_LOSS) / self.samples;
        let mut best = self.penalised(point, prior - self.prior);
        self.prior = prior;
        let means = self.means(&best.theta, Some(&self.sketch.clone()));
        let (curvature, before) = (Curvature::new(&self.pass, &self.sketch, means.as_slice()), best.loss);
        for _ in 0..DAMPINGS {
            let Some(preconditioner) = curvature.damped(prior + self.caution * before.min(DAMPING_LOSS))
            else {
                break;
            };
            if self.descend(&mut best, &preconditioner) {
                self.caution *= BOLDER;
            }
            if best.loss < before || self.passes_left == 0 {
                break;
            }
            self.caution *= WARIER;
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
            // One step uphill still teaches L-BFGS the curvature. A second shows that it did not help.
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
        // A curvature is used for about half as many passes as it costs.
        let passes = Pass { sketch: Some(sketch.clone()), ..pass.clone() }.cost(samples) / pass.cost(samples);
        let span = ((passes / 2.0) as usize).clamp(SHORTEST_SPAN, CAPACITY);
        let mut search = Search {
            total,
            pass,
            sketch,
            span,
            samples: samples as f64,
            prior: 0.0,
            caution: FIRST_CAUTION,
            passes_left: iterations + 1,
            goal: goal * goal / 2.0,
        };

        let mut best = search.at(DVector::from_vec(self.parameters()));
        if best.loss > USELESS_LOSS {
            // The start is little better than nothing, so its outputs would only leave large weights that cancel.
            best.theta.rows_mut(0, search.pass.outputs()).fill(0.0);
            best = search.at(best.theta);
        }
        let mut slow = 0;
        while search.passes_left > 0
            && best.loss > search.goal
            && best.loss.is_finite()
            && slow < if best.loss > PLATEAU_LOSS { PLATEAU_CYCLES } else { 1 }
        {
            let before = best.loss;
            best = search.cycle(best);
            slow = if best.loss > SLOW * before { slow + 1 } else { 0 };
        }
        // A mean miss would add up over the steps of a backward scheme, so it is taken out exactly.
        best.theta[0] -= best.gradient[0];
        self.set_parameters(best.theta.as_slice());
        2.0 * best.loss
    }
}
