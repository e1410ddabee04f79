//! The memory of limited-memory BFGS.

use std::collections::VecDeque;

use hilbert::nalgebra::DVector;

/// The steps that are remembered.
pub(crate) const CAPACITY: usize = 24;

/// Recent steps, each with the change of gradient that it made and their inner product.
#[derive(Debug, Default)]
pub struct Memory(VecDeque<(DVector<f64>, DVector<f64>, f64)>);

impl Memory {
    /// Remembers a step, unless the gradient did not rise along it.
    pub fn push(&mut self, step: DVector<f64>, change: DVector<f64>) {
        let curvature = step.dot(&change);
        if curvature > 0.0 {
            self.0.push_front((step, change, curvature));
            self.0.truncate(CAPACITY);
        }
    }

    /// The quasi-Newton step, by the two-loop recursion around `precondition`.
    pub fn direction(
        &self,
        gradient: &DVector<f64>,
        precondition: impl Fn(&DVector<f64>) -> DVector<f64>,
    ) -> DVector<f64> {
        let (mut v, mut shares) = (-gradient, Vec::new());
        for (step, change, curvature) in &self.0 {
            let share = step.dot(&v) / curvature;
            v.axpy(-share, change, 1.0);
            shares.push(share);
        }
        v = precondition(&v);
        for ((step, change, curvature), share) in self.0.iter().zip(shares).rev() {
            v.axpy(share - change.dot(&v) / curvature, step, 1.0);
        }
        v
    }
}
