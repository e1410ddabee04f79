//! Fits a [`Ridge`] on all its samples at once: Levenberg-Marquardt steps, refined by L-BFGS.

use hilbert::LANES;
use hilbert::nalgebra::DVector;

use super::lbfgs::Memory;
use super::preconditioner::{Curvature, Preconditioner};
use super::{Pass, Ridge, Sketch};

#[doc(hidden)]
pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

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

    /// Up to `span` steps with one preconditioner. It says whether the first went downhill.
    fn descend(&mut self, best: &mut Point, preconditioner: &Preconditioner, span: usize) -> bool {
        let (mut memory, mut is_downhill, mut misses) = (Memory::default(), false, 0);
        for count in 0..span.min(self.passes_left) {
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
        let affordable = (knob("AFF", 2.0) * pass.cost(self.samples)).cbrt().min(1000.0) as usize;
        let count = (affordable / (pass.width + 2))
            .saturating_sub(self.derived + 2)
            .max(3usize.saturating_sub(self.derived))
            .min(self.ranking.len());
        let size = (pass.width + 2) * (self.derived + count + 2);
        Sketch::new(
            self.derived,
            self.ranking,
            count,
            (knob("ROWS", 24.0) as usize * size).min(self.samples).div_ceil(LANES),
        )
    }
}

impl Ridge {
    /// Minimises the mean of the squared misses in value and gradient, and returns that mean. It is
    /// not finite if a label is not.
    ///
    /// `total(pass)` must sum [`Pass::on`] over the samples. It may use many threads or machines.
    pub fn fit(&mut self, fitting: Fitting, total: impl FnMut(&Pass) -> Vec<f64>) -> f64 {
        let pass = Pass {
            theta: Vec::new(),
            inputs: self.inputs.len(),
            derived: fitting.derived,
            width: self.width(),
            sketch: None,
        };
        let sketch = fitting.sketch(&pass);
        let mut search = Search {
            total,
            pass,
            samples: fitting.samples as f64,
            prior: 0.0,
            passes_left: fitting.iterations + 1,
            goal: fitting.goal.powi(2) / 2.0,
        };
        let (mut best, mut caution) = (search.at(DVector::from_vec(self.parameters())), knob("MU", 3.0));
        let mut slow = 0;
        if best.loss > knob("RESET", 0.25) {
            // The start is no better than nothing, so its outputs can only leave large weights that cancel.
            best.theta.rows_mut(0, search.pass.outputs()).fill(0.0);
            best = search.at(best.theta);
        }
        // A curvature is used for about as many passes as it costs.
        let costly = Pass { sketch: Some(sketch.clone()), ..search.pass.clone() }.cost(fitting.samples);
        let span = ((costly / search.pass.cost(fitting.samples) / knob("SPD", 2.0)) as usize).clamp(6, 24);

        while search.passes_left > 0 && best.loss > search.goal && best.loss.is_finite() {
            // A prior of size 1 on each a, against noise of the size of the loss. It keeps units
            // from cancelling each other with large weights, which fails between the samples.
            let prior = knob("PRIOR", 1.0) * best.loss.min(knob("PMAX", 1e-3)) / search.samples;
            (best, search.prior) = (search.penalised(best, prior - search.prior), prior);
            let means = search.means(&best.theta, Some(&sketch));
            let (curvature, before) = (Curvature::new(&search.pass, &sketch, means.as_slice()), best.loss);
            let mut tries = 0;
            while search.passes_left > 0 && best.loss == before && tries < knob("TRY", 4.0) as usize {
                tries += 1;
                let Some(preconditioner) = curvature.damped(prior + caution * before.min(knob("LCAP", 3e-3)))
                else {
                    search.passes_left = 0;
                    break;
                };
                let is_downhill = search.descend(&mut best, &preconditioner, span);
                caution = (caution
                    * if is_downhill {
                        knob("DOWN", 0.4)
                    } else if best.loss < before {
                        knob("MID", 1.0)
                    } else {
                        knob("UP", 8.0)
                    })
                .min(1e12);
                if knob("TRACE", 0.0) > 2.0 {
                    eprintln!(
                        "     left {} loss {:.3e} caution {caution:.1e} down {is_downhill} lead {}",
                        search.passes_left,
                        (2.0 * best.loss).sqrt(),
                        sketch.leading.len()
                    );
                }
            }
            slow = if best.loss > knob("STOP", 0.9) * before { slow + 1 } else { 0 };
            if slow > usize::from(best.loss > knob("FAR", 1e-4)) * 2 {
                break;
            }
        }
        // A mean miss would add up over the steps of a backward scheme, so it is taken out exactly.
        best.theta[0] -= best.gradient[0];
        self.set_parameters(best.theta.as_slice());
        2.0 * best.loss
    }
}
