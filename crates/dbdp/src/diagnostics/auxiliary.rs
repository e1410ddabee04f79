//! The auxiliary scheme (4.2)-(4.3), by nested Monte Carlo.

use hilbert::{Block, LANES, block};
use hilbert_expr::{Function, Program};
use stochastic::{Stepper, Stream};

use super::approximators::{Approximators, Pair, Snapshot};
use super::lanes::{Lanes, add, add_all, is_finite};
use crate::{Error, Result};

/// Enough for Lemma 4.1's iteration to settle when h times ψ's Lipschitz constant in y is 0.97.
const ITERATIONS: usize = 1000;

/// One step of the scheme.
pub(super) struct Auxiliary {
    t: f64,
    h: f64,
    /// The step of X^π.
    pub stepper: Stepper,
    /// (û_i, ẑ_i).
    pub own: Snapshot,
    /// û_{i+1}.
    later: Program<1>,
    driver: Program<5>,
}

impl Auxiliary {
    pub fn new(approximators: &Approximators, i: usize) -> Result<Self> {
        let (Approximators { equation, times, scheme, graphs }, (t, h)) =
            (approximators, approximators.span(i));
        let later = if i + 1 == approximators.steps() {
            equation.terminal.clone()
        } else {
            let Function { inputs, outputs: [u, _] } = graphs(times[i + 1])?;
            Function { inputs, outputs: [u] }
        };
        let (stepper, own) = (Stepper::new(&equation.model, *scheme, h)?, Snapshot::new(graphs, t)?);
        Ok(Self { t, h, stepper, own, later: later.compile(), driver: equation.driver.compile() })
    }

    /// (v_i(x), z_i(x)), from `pairs` antithetic pairs of steps. `guess` is ẑ_i(x).
    pub fn at(&self, x: &[Lanes], guess: &[Lanes], pairs: usize, stream: &mut Stream) -> Result<Pair> {
        let (root_h, share, scratch) = (self.h.sqrt(), 0.5 / pairs as f64, &mut Block::new());
        let (mut mean, mut z) = (Lanes::ZERO, guess.to_vec());
        for _ in 0..pairs {
            let plus = stream.normals(self.stepper.normals());
            let mut minus = block::zeros(plus.len());
            add_all(&mut minus, -1.0, &plus);
            for xi in [plus, minus] {
                let mut moved = x.to_vec();
                self.stepper.advance(self.t, &mut moved, &xi, scratch)?;
                let mut value = self.later.run([&moved], scratch)[0][0];
                // ẑ·Δβ has mean 0 and gives exactly ẑ in (4.3). Taking it out leaves far less noise.
                for (guess, xi) in guess.iter().zip(&xi) {
                    add(&mut value, -root_h, &Lanes::from_fn(|i| guess[i] * xi[i]));
                }
                add(&mut mean, share, &value);
                for (z, xi) in z.iter_mut().zip(&xi) {
                    add(z, share / root_h, &Lanes::from_fn(|i| value[i] * xi[i]));
                }
            }
        }
        if !is_finite(&[mean]) {
            return Err(Error::NotFinite { part: "u or the forward step", time: self.t + self.h });
        }
        Ok(Pair { u: vec![self.fixed_point(x, mean, &z, scratch)?], z })
    }

    /// The v with v = mean + hψ(t, x, v, z), by the iteration of Lemma 4.1.
    fn fixed_point(&self, x: &[Lanes], mean: Lanes, z: &[Lanes], scratch: &mut Block<f64>) -> Result<Lanes> {
        let (t, h, mut v) = (self.t, self.h, mean);
        for iteration in 0..ITERATIONS {
            let [psi] = self.driver.run([&[Lanes::splat(t)], x, &[v], z, &[Lanes::ZERO]], scratch);
            if iteration == 0 && !is_finite(psi) {
                return Err(Error::NotFinite { part: "driver", time: t });
            }
            let next = Lanes::from_fn(|i| mean[i] + h * psi[0][i]);
            let has_settled = |i: usize| (next[i] - v[i]).abs() <= 1e-12 * (next[i].abs() + mean[i].abs());
            if is_finite(&[next]) && (0..LANES).all(has_settled) {
                return Ok(next);
            }
            v = next;
        }
        Err(Error::NoContraction { time: t, step: h })
    }
}
