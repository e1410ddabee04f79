//! Direct sums of spaces, with weighted norms.

use std::ops::Range;

use crate::error::check_size;
use crate::{Basis, Error, Result};

/// A direct sum of spaces. A state is the coefficients of each factor in turn, and the inner
/// product is Σ w_k x_k y_k with positive weights w_k, which are 1 unless set.
#[derive(Clone, Debug, PartialEq)]
pub struct Space {
    factors: Vec<Basis>,
    weights: Vec<f64>,
}

impl Space {
    /// The product of these spaces, each with its L² norm.
    pub fn product(factors: &[Basis]) -> Self {
        Self { factors: factors.to_vec(), weights: vec![1.0; factors.iter().map(Basis::modes).sum()] }
    }

    /// Pairs (x, v) with the wave's energy norm, ∫ speed² (∂x)² + v².
    /// The basis must be one on which that is a norm and is diagonal, as the sine basis is.
    pub fn energy(basis: &Basis, speed: f64) -> Result<Self> {
        let rates = basis.laplacian()?.as_diagonal().unwrap_or_else(|| vec![0.0; basis.modes()]);
        let weights = rates.iter().map(|rate| -speed * speed * rate).chain(vec![1.0; basis.modes()]);
        Self::product(&[*basis, *basis]).weighted(weights.collect())
    }

    /// The same coordinates with these weights.
    pub fn weighted(self, weights: Vec<f64>) -> Result<Self> {
        check_size("the list of weights", weights.len(), self.dimension())?;
        match weights.iter().position(|weight| !(*weight > 0.0 && weight.is_finite())) {
            Some(k) => Err(Error::Weight { index: k + 1, value: weights[k] }),
            None => Ok(Self { weights, ..self }),
        }
    }

    /// The factors.
    pub fn factors(&self) -> &[Basis] {
        &self.factors
    }

    /// Where each factor's coefficients are in a state.
    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        self.factors.iter().scan(0, |end, factor| Some(std::mem::replace(end, *end + factor.modes())..*end))
    }

    /// The number of coordinates.
    pub fn dimension(&self) -> usize {
        self.weights.len()
    }

    /// The inner product.
    pub fn inner(&self, x: &[f64], y: &[f64]) -> Result<f64> {
        check_size("a state", x.len(), self.dimension())?;
        check_size("a state", y.len(), self.dimension())?;
        Ok(self.weights.iter().zip(x).zip(y).map(|((w, x), y)| w * x * y).sum())
    }

    /// The norm.
    pub fn norm(&self, x: &[f64]) -> Result<f64> {
        Ok(self.inner(x, x)?.sqrt())
    }
}

impl From<Basis> for Space {
    fn from(basis: Basis) -> Self {
        Self::product(&[basis])
    }
}
