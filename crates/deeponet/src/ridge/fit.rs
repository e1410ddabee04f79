//! Fits a [`Ridge`] by preconditioned L-BFGS on all its samples at once.

use hilbert::nalgebra::DVector;

use super::gram::Preconditioner;
use super::lbfgs::Memory;
use super::{Pass, Ridge};

#[doc(hidden)]
pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name).map_or(default, |v| v.parse().unwrap())
}

/// How to fit.
#[derive(Clone, Copy, Debug)]
pub struct Fitting {
    /// The number of samples.
    pub samples: usize,
    /// How many of the inputs are derived; see [`Samples`](super::Samples).
    pub derived: usize,
    /// The most passes for the gradient. With none, only c, l, q and a are fitted.
    pub iterations: usize,
}

/// A point, with the loss and its gradient there.
struct Point {
    theta: DVector<f64>,
    loss: f64,
    gradient: DVector<f64>,
}

/// A loss this small is rounding.
const FLOOR: f64 = 1e-12;

impl Ridge {
    /// Minimises the mean of the squared misses in value and gradient, and returns that mean. It is
    /// not finite if a label is not.
    ///
    /// `total(pass)` must sum [`Pass::on`] over all samples. It may use many threads or machines.
    pub fn fit(&mut self, fitting: Fitting, mut total: impl FnMut(&Pass) -> Vec<f64>) -> f64 {
        let (inputs, width, count) = (self.inputs.len(), self.width(), fitting.samples as f64);
        let pass = |theta: &DVector<f64>, is_curvature| Pass {
            theta: theta.iter().map(|&p| p as f32).collect(),
            inputs,
            derived: fitting.derived,
            width,
            is_curvature,
        };
        let mut mean = |pass: &Pass| DVector::from_vec(total(pass)) / count;
        let at = |theta: DVector<f64>, means: DVector<f64>| Point {
            loss: means[0],
            gradient: means.remove_row(0),
            theta,
        };
        let theta = DVector::from_vec(self.parameters());
        let mut point = at(theta.clone(), mean(&pass(&theta, false)));
        let (mut passes, mut span) = (0, knob("SPAN", 20.0) as usize);

        while point.loss > FLOOR && point.loss.is_finite() {
            // A prior of size 1 on each a, against noise of the size of the loss. It keeps units
            // from cancelling each other with large weights, which fails between the samples.
            let prior = knob("PRIOR", 1.0) * point.loss.min(knob("PMAX", 1e-3)) / count;
            let decay =
                DVector::from_fn(1 + 2 * inputs + width, |i, _| if i > 2 * inputs { prior } else { 0.0 })
                    .resize_vertically(theta.len(), 0.0);
            let penalised = |point: &Point| {
                (
                    point.loss + point.theta.component_mul(&decay).dot(&point.theta) / 2.0,
                    &point.gradient + decay.component_mul(&point.theta),
                )
            };
            let curvature = pass(&point.theta, true);
            let Some(preconditioner) = Preconditioner::new(
                &curvature,
                mean(&curvature).as_slice(),
                &decay.as_slice()[..curvature.outputs()],
            ) else {
                break;
            };

            // The first step is exact least squares in the outputs alone.
            let (mut memory, end, mut units) =
                (Memory::default(), (passes + span).min(fitting.iterations), 0.0);
            while passes <= end && point.loss > FLOOR {
                let (loss, gradient) = penalised(&point);
                let mut step = memory.direction(&gradient, |v| preconditioner.apply(v, units));
                step /= step.rows_range(curvature.outputs()..).amax().max(1.0);
                while passes <= end {
                    passes += 1;
                    let theta = &point.theta + &step;
                    let trial = at(theta.clone(), mean(&pass(&theta, false)));
                    let (new_loss, new_gradient) = penalised(&trial);
                    if new_loss < loss {
                        memory.push(step, new_gradient - gradient);
                        point = trial;
                        break;
                    }
                    if units == 0.0 {
                        break;
                    }
                    // The least of the parabola through both ends.
                    let slope = gradient.dot(&step);
                    step *= (-slope / (2.0 * (new_loss - loss - slope))).max(0.1).min(0.5);
                }
                units = knob("UNITS", 0.5);
            }
            if passes > fitting.iterations {
                break;
            }
            span += span / 2;
        }
        // A mean miss would add up over the steps of a backward scheme, so it is taken out exactly.
        point.theta[0] -= point.gradient[0];
        self.set_parameters(point.theta.as_slice());
        2.0 * point.loss
    }
}
