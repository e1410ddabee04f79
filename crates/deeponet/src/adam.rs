//! Adam, and a schedule for its learning rate.

use std::f32::consts::PI;

use hilbert::vectorised;
use serde::{Deserialize, Serialize};

const BETA_1: f32 = 0.9;
const BETA_2: f32 = 0.999;
const EPSILON: f32 = 1e-8;

/// Kingma and Ba's Adam, with β₁ = 0.9, β₂ = 0.999, ε = 10⁻⁸ and no weight decay.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adam {
    mean: Vec<f32>,
    square: Vec<f32>,
    /// β₁ and β₂ to the power of the number of steps.
    decayed: [f64; 2],
}

impl Adam {
    /// The optimiser before its first step.
    pub fn new(parameter_count: usize) -> Self {
        Self { mean: vec![0.0; parameter_count], square: vec![0.0; parameter_count], decayed: [1.0; 2] }
    }

    /// Moves the parameters one step against the gradient.
    ///
    /// # Panics
    /// If either slice does not have the length given to [`new`](Self::new).
    pub fn step(&mut self, parameters: &mut [f32], gradient: &[f32], rate: f32) {
        assert_eq!(
            [parameters.len(), gradient.len()],
            [self.mean.len(); 2],
            "Adam was made for another size"
        );
        self.decayed = [self.decayed[0] * f64::from(BETA_1), self.decayed[1] * f64::from(BETA_2)];
        let [first, second] = self.decayed.map(|power| (1.0 - power) as f32);
        let (rate, epsilon) = (rate * second.sqrt() / first, EPSILON * second.sqrt());
        vectorised!(update(parameters, gradient, &mut self.mean, &mut self.square, rate, epsilon));
    }
}

#[inline(always)]
fn update(
    theta: &mut [f32],
    gradient: &[f32],
    mean: &mut [f32],
    square: &mut [f32],
    rate: f32,
    epsilon: f32,
) {
    for (((theta, &g), mean), square) in theta.iter_mut().zip(gradient).zip(mean).zip(square) {
        *mean = flushed(BETA_1 * *mean + (1.0 - BETA_1) * g);
        *square = flushed(BETA_2 * *square + (1.0 - BETA_2) * g * g);
        *theta -= rate * *mean / (square.sqrt() + epsilon);
    }
}

/// The moments of a dead unit would decay into the subnormal numbers, which are slow.
#[inline(always)]
fn flushed(x: f32) -> f32 {
    if x.abs() < 1e-30 { 0.0 } else { x }
}

/// The learning rate at `step` of `total`, counted from 0. It rises linearly to `peak` over the
/// first tenth of the steps, then falls along a cosine to a hundredth of `peak`.
pub fn schedule(peak: f32, step: usize, total: usize) -> f32 {
    let warm_up = total / 10;
    if step < warm_up {
        return peak * (step + 1) as f32 / warm_up as f32;
    }
    let share = ((step - warm_up) as f32 / (total - warm_up).max(1) as f32).min(1.0);
    peak * (0.01 + 0.495 * (1.0 + (PI * share).cos()))
}
