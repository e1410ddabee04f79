//! The clipping map of Lemma 5.10, as ReLU weights and in closed form.

use hilbert::nalgebra::{DMatrix, DVector};
use hilbert::{LANES, Row, vectorised};

use crate::error::{check_positive, check_sizes};
use crate::{Activation, Error, Network, Result};

/// A map f on Rᵈ with f(x) = x where ‖x‖ ≤ R₁, and ‖f(x)‖ < R₂ everywhere (Lemma 5.10).
///
/// The paper shows only that one exists. With g = R₂² − R₁², this one is:
///
/// 1. c_j = x_j clamped to [−R₁, R₁];
/// 2. s = Σ q(|c_j|), where q interpolates t² so finely that ‖c‖² ≤ s ≤ ‖c‖² + g/4;
/// 3. e = relu(s − R₁² − g/3), which is 0 in the inner ball;
/// 4. f_j = sign(c_j) relu(|c_j| − Ke), with K = 3R₁/g.
///
/// If Ke ≥ R₁ then f = 0. Otherwise ‖f‖² ≤ s < R₁² + 2g/3. What is left of g absorbs rounding.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clipping {
    dimension: usize,
    inner: f64,
    outer: f64,
    /// The number of linear pieces of q on [0, R₁].
    pieces: usize,
}

impl Clipping {
    /// The map for d, R₁ and R₂. Radii too close to tell apart in `f32` are refused.
    pub fn new(dimension: usize, inner: f64, outer: f64) -> Result<Self> {
        check_sizes(&[dimension, 1])?;
        let (d, share) = (dimension as f64, (outer / inner).powi(2) - 1.0);
        let pieces = (d / share).sqrt().ceil().max(1.0);
        // s is a sum of d × pieces terms that reaches dR₁², and may be off by g/12.
        let rounding = d * (d * pieces).sqrt() * f64::from(f32::EPSILON);
        if !(1e-15 <= inner && inner < outer && outer <= 1e15 && rounding < share / 12.0) {
            return Err(Error::Radii { dimension, inner, outer });
        }
        Ok(Self { dimension, inner, outer, pieces: pieces as usize })
    }

    /// d.
    pub fn dimension(&self) -> usize {
        self.dimension
    }

    /// R₁ and R₂.
    pub fn radii(&self) -> (f64, f64) {
        (self.inner, self.outer)
    }

    /// δ, the distance between the knots of q.
    fn spacing(&self) -> f64 {
        self.inner / self.pieces as f64
    }

    /// R₁² + g/3, and K.
    fn threshold_and_gain(&self) -> (f64, f64) {
        let g = self.outer.powi(2) - self.inner.powi(2);
        (self.inner.powi(2) + g / 3.0, 3.0 * self.inner / g)
    }

    /// The map as a ReLU network with five affine layers and width O(d^1.5).
    ///
    /// In the inner ball it is exact up to rounding. It is an error if rounding could exceed `epsilon`.
    pub fn network(&self, epsilon: f64) -> Result<Network> {
        check_positive("ε", epsilon)?;
        let rounding = (self.dimension as f64).sqrt() * self.inner * f64::from(f32::EPSILON);
        if epsilon < rounding {
            return Err(Error::Rounding { epsilon, rounding });
        }
        self.weights()
    }

    /// Every hinge in the second layer falls as |x_j| grows, so a large input switches it off
    /// exactly. Rising hinges would have to cancel each other, which fails in `f32`.
    pub(crate) fn weights(&self) -> Result<Network> {
        let (d, n, r, delta) = (self.dimension, self.pieces, self.inner, self.spacing());
        let (threshold, gain) = self.threshold_and_gain();
        let sizes = [d, 2 * d, (2 + n) * d, 2 * d + 1, 2 * d, d];
        check_sizes(&sizes)?;
        let mut layers: [_; 5] =
            std::array::from_fn(|i| (DMatrix::zeros(sizes[i + 1], sizes[i]), DVector::zeros(sizes[i + 1])));
        let [(w1, _), (w2, b2), (w3, b3), (w4, _), (w5, _)] = &mut layers;
        let e = 2 * d;
        for j in 0..d {
            // Units 2j and 2j + 1 carry x^±, then R₁ − c^±, then c^±, then f^±.
            for (unit, sign) in [(2 * j, 1.0), (2 * j + 1, -1.0)] {
                w1[(unit, j)] = sign;
                (w2[(unit, unit)], b2[unit]) = (-1.0, r);
                (w3[(unit, unit)], b3[unit]) = (-1.0, r);
                (w4[(unit, unit)], w4[(unit, e)]) = (1.0, -gain);
                w5[(j, unit)] = sign;
            }
            // q(|c|) = R₁² + 2δ Σ_{k<n} relu(kδ − |x|) − (2R₁ − δ) relu(R₁ − |x|).
            for k in 1..=n {
                let unit = 2 * d + j * n + k - 1;
                (w2[(unit, 2 * j)], w2[(unit, 2 * j + 1)], b2[unit]) = (-1.0, -1.0, k as f64 * delta);
                w3[(e, unit)] = if k < n { 2.0 * delta } else { delta - 2.0 * r };
            }
        }
        b3[e] = d as f64 * r * r - threshold;
        Network::from_layers(&layers, Activation::Relu)
    }

    /// |c|, q(|c|), and the slope of q(|c|) in x.
    fn coordinate(&self, x: f32) -> (f64, f64, f64) {
        let (c, delta) = (f64::from(x).abs().min(self.inner), self.spacing());
        let knot = (c / delta).floor() * delta;
        let slope = 2.0 * knot + delta;
        (c, knot * knot + slope * (c - knot), if c < self.inner { slope.copysign(x.into()) } else { 0.0 })
    }

    /// Each lane outside the inner ball, with its Ke. A lane with a NaN is left as it is.
    fn outside<'a>(&'a self, x: &'a [Row]) -> impl Iterator<Item = (usize, f64)> + 'a {
        let squares = vectorised!(squared_norms(x));
        let (threshold, gain) = self.threshold_and_gain();
        (0..LANES).filter(move |&i| f64::from(squares[i]) > self.inner.powi(2)).map(move |i| {
            let s: f64 = x.iter().map(|row| self.coordinate(row[i]).1).sum();
            (i, gain * (s - threshold).max(0.0))
        })
    }

    /// Writes f(x) to `out`.
    pub(crate) fn on_block(&self, x: &[Row], out: &mut Vec<Row>) {
        x.clone_into(out);
        for (i, shrink) in self.outside(x) {
            for row in out.iter_mut() {
                row[i] = ((self.coordinate(row[i]).0 - shrink).max(0.0) as f32).copysign(row[i]);
            }
        }
    }

    /// Replaces a cotangent at f(x) by the one at x.
    pub(crate) fn pull_back(&self, x: &[Row], cotangent: &mut [Row]) {
        for (i, shrink) in self.outside(x) {
            let gain = if shrink > 0.0 { self.threshold_and_gain().1 } else { 0.0 };
            let is_alive = |x: &Row| shrink == 0.0 || self.coordinate(x[i]).0 > shrink;
            let alive = x.iter().zip(&*cotangent).filter(|(x, _)| is_alive(x));
            let of_s = -gain * alive.map(|(x, bar)| f64::from(x[i].signum() * bar[i])).sum::<f64>();
            for (x, bar) in x.iter().zip(&mut *cotangent) {
                let (c, _, slope) = self.coordinate(x[i]);
                let direct = if is_alive(x) && c < self.inner { bar[i] } else { 0.0 };
                bar[i] = direct + (of_s * slope) as f32;
            }
        }
    }
}

#[inline(always)]
fn squared_norms(x: &[Row]) -> Row {
    x.iter().fold(Row::ZERO, |sum, row| Row::from_fn(|i| sum[i] + row[i] * row[i]))
}
