//! Least squares on all samples at once: Levenberg-Marquardt steps, refined by L-BFGS.

use std::ops::Range;

use hilbert::Real;
use hilbert::dense::Cholesky;
use hilbert::nalgebra::{DMatrix, DVector};

use crate::lbfgs::{CAPACITY, Memory};

/// The steps for which a curvature is kept however cheap it is, since L-BFGS needs a few to correct it.
const SHORTEST_SPAN: usize = 6;

/// The sums were made in `f32`, so a direction that is flatter than this share of the diagonal is not
/// known. The second is tried if rounding has still left the matrix indefinite.
const ROUNDINGS: [f64; 2] = [1e-6, 1e-4];

/// What rounding takes a diagonal entry to be at least, since that of a dead unit is 0.
const LEAST_DIAGONAL: f64 = 1e-3;

/// The squared norm of its weights above which a unit is sharp.
const SHARP: f64 = 10.0;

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

/// The misses of a network on its samples. θ starts with the constant, and then the other weights that
/// the network is linear in.
pub(crate) trait Misses {
    type Curvature;

    /// The places in θ of the units' outer weights, which are the last of the linear ones.
    fn outer(&self) -> Range<usize>;

    /// Half the mean of the squared misses, and then its gradient.
    fn means(&mut self, theta: &DVector<f64>) -> DVector<f64>;

    fn curvature(&mut self, theta: &DVector<f64>) -> Self::Curvature;

    /// The inverse of the curvature with this damping, unless rounding has left it indefinite.
    fn inverse(curvature: &Self::Curvature, damping: f64) -> Option<impl Fn(&DVector<f64>) -> DVector<f64>>;
}

/// The share of the damping that a unit with these weights gets. That of a sharp one falls as they
/// grow, so that they are free to move in proportion to their size.
pub(crate) fn share_of_damping(weights: &[impl Real]) -> f64 {
    (SHARP / weights.iter().map(|&w| (w * w).wide()).sum::<f64>()).min(1.0)
}

/// The factor of a Gram matrix, of which each row gets its share of the damping.
pub(crate) fn damped(gram: &DMatrix<f64>, shares: &[f64], damping: f64) -> Option<Cholesky> {
    ROUNDINGS.iter().find_map(|rounding| {
        let mut damped = gram.clone();
        for (i, share) in shares.iter().enumerate() {
            damped[(i, i)] += rounding * (gram[(i, i)] + LEAST_DIAGONAL) + share * damping;
        }
        Cholesky::new(damped)
    })
}

/// When a search ends, and what its passes cost.
pub(crate) struct Effort {
    pub samples: usize,
    /// The most passes for the gradient.
    pub iterations: usize,
    /// A root mean square miss that is small enough to stop at.
    pub goal: f64,
    /// The cost of a curvature, in such passes.
    pub curvature: f64,
}

/// A point, with the penalised loss and its gradient there.
struct Point {
    theta: DVector<f64>,
    loss: f64,
    gradient: DVector<f64>,
}

struct Search<M> {
    misses: M,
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

impl<M: Misses> Search<M> {
    fn at(&mut self, theta: DVector<f64>) -> Point {
        self.passes_left = self.passes_left.saturating_sub(1);
        let means = self.misses.means(&theta);
        self.penalised(Point { loss: means[0], gradient: means.remove_row(0), theta }, self.prior)
    }

    fn penalised(&self, mut point: Point, prior: f64) -> Point {
        for j in self.misses.outer() {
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
        let (curvature, before) = (self.misses.curvature(&best.theta), best.loss);
        for _ in 0..DAMPINGS {
            let Some(preconditioner) =
                M::inverse(&curvature, prior + self.caution * before.min(DAMPING_LOSS))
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
    fn descend(&mut self, best: &mut Point, preconditioner: &impl Fn(&DVector<f64>) -> DVector<f64>) -> bool {
        let (mut memory, mut is_downhill, mut misses) = (Memory::default(), false, 0);
        for count in 0..self.span.min(self.passes_left) {
            let step = memory.direction(&best.gradient, preconditioner);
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

/// The best θ that it finds from this one, and the mean of the squared misses there.
pub(crate) fn minimise(misses: impl Misses, theta: Vec<f64>, effort: Effort) -> (Vec<f64>, f64) {
    let mut search = Search {
        misses,
        // A curvature is used for about half as many passes as it costs.
        span: ((effort.curvature / 2.0) as usize).clamp(SHORTEST_SPAN, CAPACITY),
        samples: effort.samples as f64,
        prior: 0.0,
        caution: FIRST_CAUTION,
        passes_left: effort.iterations + 1,
        goal: effort.goal * effort.goal / 2.0,
    };
    let mut best = search.at(DVector::from_vec(theta));
    if best.loss > USELESS_LOSS {
        // The start is little better than nothing, so its outputs would only leave large weights that cancel.
        best.theta.rows_mut(0, search.misses.outer().end).fill(0.0);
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
    (best.theta.data.into(), 2.0 * best.loss)
}
