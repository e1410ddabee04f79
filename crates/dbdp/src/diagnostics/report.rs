//! The measured terms.

use hilbert::LANES;
use serde::Serialize;

use super::lanes::{Lanes, add};
use super::sweep::Paths;

/// A Monte Carlo mean. Some are unbiased estimates of a square, and can fall below zero.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Mean {
    /// The mean.
    pub value: f64,
    /// Its standard error.
    pub standard_error: f64,
}

impl Mean {
    pub(super) fn of(samples: &[Lanes]) -> Self {
        let count = (samples.len() * LANES) as f64;
        let value = samples.iter().map(Lanes::total).sum::<f64>() / count;
        let squares: f64 = samples.iter().flat_map(|row| row.0).map(|x| (x - value).powi(2)).sum();
        Self { value, standard_error: (squares / (count * (count - 1.0))).sqrt() }
    }
}

/// The two sides of (6.1).
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnostics {
    /// N.
    pub steps: usize,
    /// The left side, where u is known.
    pub left: Option<Left>,
    /// The bracket on the right side.
    pub right: Right,
}

/// The error of the approximators.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Left {
    /// max_i E|Y_{t_i} − û_i(X^π_{t_i})|².
    pub y: Mean,
    /// Σ_i E∫‖Z_t − ẑ_i(X^π_{t_i})‖₀² dt.
    pub z: Mean,
    /// Their sum.
    pub total: Mean,
}

/// The terms of the bound. X itself is stood in for by eight second-order steps to each of X^π.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Right {
    /// The longest time step.
    pub h: f64,
    /// E|φ(X_T) − φ(X^π_T)|².
    pub terminal: Mean,
    /// Σ_i E|v_i − û_i|². It is an upper bound on ε^v of (4.7), the infimum over all weights.
    pub epsilon_v: Mean,
    /// Σ_i E‖z_i − ẑ_i‖₀², an upper bound on ε^z of (4.7).
    pub epsilon_z: Mean,
    /// N `epsilon_v` + `epsilon_z`: the part that training can lower.
    pub training: Mean,
    /// e(X, X^π), with e as in (4.4).
    pub e_x: Mean,
    /// e(Y, (Y_t)).
    pub e_y: Mean,
    /// e(Z, (Z̄_t)), with Z̄ as in (4.5).
    pub e_z: Mean,
    /// The sum of those three, which is the least ρ(h) that (4.8) allows.
    pub rho: Mean,
    /// h + `terminal` + `training` + `rho`.
    pub total: Mean,
}

impl Diagnostics {
    pub(super) fn of(blocks: &[Paths], h: f64, is_known: bool) -> Self {
        // Sums are taken path by path, so that their errors allow for the terms' dependence.
        let mean = |term: &dyn Fn(&Paths) -> Lanes| Mean::of(&blocks.iter().map(term).collect::<Vec<_>>());
        let steps = blocks[0].y.len();
        let training = |b: &Paths| sum(&[Lanes::from_fn(|i| steps as f64 * b.epsilon_v[i]), b.epsilon_z]);
        let rho = |b: &Paths| sum(&[b.e_x, b.e_y, b.e_z]);
        let y = |i: usize| mean(&|b| b.y[i]);
        let worst = (0..steps).max_by(|&i, &j| y(i).value.total_cmp(&y(j).value)).filter(|_| is_known);
        Self {
            steps,
            left: worst.map(|i| Left { y: y(i), z: mean(&|b| b.z), total: mean(&|b| sum(&[b.y[i], b.z])) }),
            right: Right {
                h,
                terminal: mean(&|b| b.terminal),
                epsilon_v: mean(&|b| b.epsilon_v),
                epsilon_z: mean(&|b| b.epsilon_z),
                training: mean(&training),
                e_x: mean(&|b| b.e_x),
                e_y: mean(&|b| b.e_y),
                e_z: mean(&|b| b.e_z),
                rho: mean(&rho),
                total: mean(&|b| sum(&[Lanes::splat(h), b.terminal, training(b), rho(b)])),
            },
        }
    }
}

fn sum(terms: &[Lanes]) -> Lanes {
    let mut sum = Lanes::ZERO;
    terms.iter().for_each(|term| add(&mut sum, 1.0, term));
    sum
}
