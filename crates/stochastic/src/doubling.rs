//! Functions of any matrix, from a Taylor series over a short time that is doubled again and again.

use hilbert::dense::product;
use hilbert::nalgebra::DMatrix;

/// Products of numbers below this could be subnormal, which is slow.
const NEGLIGIBLE: f64 = 1e-100;

/// The exponential of hA, and its means.
pub(crate) struct Exponential {
    /// S(h).
    pub whole: DMatrix<f64>,
    /// φ₁(hA).
    pub phi_1: DMatrix<f64>,
    /// φ₂(hA).
    pub phi_2: DMatrix<f64>,
}

/// The noise that builds up over a time h.
pub(crate) struct Buildup {
    /// ∫ S(r) C S(r)* dr over (0, h).
    pub covariance: DMatrix<f64>,
    /// h φ₁(hA) C φ₁(hA)*, the part of it that the Brownian increment over that time accounts for.
    pub explained: DMatrix<f64>,
}

/// a × b, which costs less if b is mostly zeros.
fn times(a: &DMatrix<f64>, b: &DMatrix<f64>) -> DMatrix<f64> {
    if a.len() <= 64 {
        return a * b;
    }
    let entries = || b.iter().enumerate().filter(|(_, entry)| **entry != 0.0);
    let mut result = if entries().nth(b.len() / 16).is_some() {
        product(a, b)
    } else {
        let mut sum = DMatrix::zeros(a.nrows(), b.ncols());
        entries().for_each(|(at, &entry)| {
            sum.column_mut(at / b.nrows()).axpy(entry, &a.column(at % b.nrows()), 1.0)
        });
        sum
    };
    result.apply(|x| *x = if x.abs() < NEGLIGIBLE { 0.0 } else { *x });
    result
}

/// The number of times to halve h so that the Taylor series are exact to rounding, and the time that is left.
fn halvings(a: &DMatrix<f64>, h: f64) -> (i32, f64) {
    // Both bound the operator norm.
    let norm = a.norm().min((a.abs().row_sum().max() * a.abs().column_sum().max()).sqrt());
    let count = ((norm * h).log2().ceil() as i32).clamp(-2, 200) + 3;
    (count, h / 2f64.powi(count))
}

impl Exponential {
    /// For a matrix z of norm 1/8 or less.
    fn by_series(z: &DMatrix<f64>) -> Self {
        let one = DMatrix::<f64>::identity(z.nrows(), z.nrows());
        let phi_2 = (3..=11).rev().fold(one.clone(), |tail, j| &one + times(&tail, z) / f64::from(j)) / 2.0;
        let phi_1 = &one + times(&phi_2, z);
        Self { whole: &one + times(&phi_1, z), phi_1, phi_2 }
    }

    /// That of hA, and S(h/2).
    pub fn new(a: &DMatrix<f64>, h: f64) -> (Self, DMatrix<f64>) {
        let (count, span) = halvings(a, h);
        let Self { mut whole, mut phi_1, mut phi_2 } = Self::by_series(&(a * span));
        let mut half = whole.clone();
        for _ in 0..count {
            phi_2 = (times(&phi_2, &whole) + phi_2 + &phi_1) / 4.0;
            phi_1 = (times(&phi_1, &whole) + phi_1) / 2.0;
            (whole, half) = (times(&whole, &whole), whole);
        }
        (Self { whole, phi_1, phi_2 }, half)
    }
}

/// S(h) alone.
pub(crate) fn exponential(a: &DMatrix<f64>, h: f64) -> DMatrix<f64> {
    let (count, span) = halvings(a, h);
    (0..count).fold(Exponential::by_series(&(a * span)).whole, |s, _| times(&s, &s))
}

impl Buildup {
    /// That of noise with the symmetric covariance `c`, under the generator `a`.
    pub fn new(a: &DMatrix<f64>, c: &DMatrix<f64>, h: f64) -> Self {
        let ((count, span), unit) = (halvings(a, h), c.amax().max(f64::MIN_POSITIVE));
        // Every function of A is held as its adjoint, so that it is the right factor, which may be sparse.
        let (z, c) = (a.transpose() * span, c / unit);
        let carried =
            |m: &DMatrix<f64>, adjoint: &DMatrix<f64>| times(&times(m, adjoint).transpose(), adjoint);
        let mut mean = (2..=12).rev().fold(c.clone(), |tail, j| {
            let moved = times(&tail, &z);
            (moved.transpose() + moved) / f64::from(j) + &c
        });
        let Exponential { mut whole, mut phi_1, .. } = Exponential::by_series(&z);
        for _ in 0..count {
            mean = (carried(&mean, &whole) + mean) / 2.0;
            phi_1 = (times(&phi_1, &whole) + phi_1) / 2.0;
            whole = times(&whole, &whole);
        }
        Self { covariance: mean * (h * unit), explained: carried(&c, &phi_1) * (h * unit) }
    }
}
