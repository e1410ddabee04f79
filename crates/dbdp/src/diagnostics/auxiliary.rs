//! The auxiliary scheme (4.2)-(4.3), by nested Monte Carlo.

use hilbert::{Block, LANES, block};
use hilbert_expr::Program;
use stochastic::{Stepper, Stream};

use super::approximators::{Approximators, Pair};
use super::lanes::{Lanes, add, add_all, is_finite, product_of_gaps};
use super::sweep::Purpose;
use super::{Diagnose, Estimate};
use crate::error::check_range;
use crate::{Error, Result};

/// Enough for Lemma 4.1's iteration to settle when h times ψ's Lipschitz constant in y is 0.97.
const ITERATIONS: usize = 1000;

pub(super) struct Auxiliary<'a> {
    approximators: &'a Approximators<'a>,
    /// The steps of X^π.
    pub steppers: Vec<Stepper>,
    pub terminal: Program<1>,
    driver: Program<5>,
}

impl<'a> Auxiliary<'a> {
    pub fn new(approximators: &'a Approximators<'a>) -> Result<Self> {
        let (equation, steppers) =
            (&approximators.equation, approximators.steppers(approximators.scheme, 1)?);
        Ok(Self {
            approximators,
            steppers,
            terminal: equation.terminal.compile(),
            driver: equation.driver.compile(),
        })
    }

    /// (v_i(x), z_i(x)), from `pairs` antithetic pairs of steps. `own` is (û_i(x), ẑ_i(x)).
    pub fn at(&self, i: usize, x: &[Lanes], own: &Pair, pairs: usize, stream: &mut Stream) -> Result<Pair> {
        let (t, next) = (self.approximators.times[i], self.approximators.times[i + 1]);
        let (root_h, share, scratch) = ((next - t).sqrt(), 0.5 / pairs as f64, &mut Block::new());
        let (mut mean, mut z, zero) = (Lanes::ZERO, own.z.clone(), block::zeros(own.z.len()));
        for _ in 0..pairs {
            let plus = stream.normals(self.steppers[i].normals());
            let mut minus = block::zeros(plus.len());
            add_all(&mut minus, -1.0, &plus);
            for xi in [plus, minus] {
                let mut moved = x.to_vec();
                self.steppers[i].advance(t, &mut moved, &xi, scratch)?;
                let mut value = match i + 1 == self.steppers.len() {
                    true => self.terminal.run([&moved], scratch)[0][0],
                    false => (self.approximators.map)(next, &moved)?.u[0],
                };
                // ẑ·Δβ has mean 0 and gives exactly ẑ in (4.3). Taking it out leaves far less noise.
                add(&mut value, -root_h, &product_of_gaps([&own.z, &zero], [&xi, &zero]));
                add(&mut mean, share, &value);
                for (z, xi) in z.iter_mut().zip(&xi) {
                    add(z, share / root_h, &Lanes::from_fn(|lane| value[lane] * xi[lane]));
                }
            }
        }
        Ok(Pair { u: vec![self.fixed_point(t, next - t, x, mean, &z)?], z })
    }

    /// The v with v = mean + hψ(t, x, v, z), by the iteration of Lemma 4.1.
    fn fixed_point(&self, t: f64, h: f64, x: &[Lanes], mean: Lanes, z: &[Lanes]) -> Result<Lanes> {
        let (mut v, mut scratch) = (mean, Block::new());
        for iteration in 0..ITERATIONS {
            let [psi] = self.driver.run([&[Lanes::splat(t)], x, &[v], z, &[Lanes::ZERO]], &mut scratch);
            if iteration == 0 && !is_finite(psi) {
                return Err(Error::NotFinite { part: "driver", time: t });
            }
            let next = Lanes::from_fn(|i| mean[i] + h * psi[0][i]);
            if is_finite(&[next])
                && (0..LANES).all(|i| (next[i] - v[i]).abs() <= 1e-12 * (next[i].abs() + mean[i].abs()))
            {
                return Ok(next);
            }
            v = next;
        }
        Err(Error::Refused(format!(
            "the fixed point of Lemma 4.1 does not contract at t = {t:.4}: the step {h:.3e} times the \
             driver's Lipschitz constant in y must be below 1; solve with more steps"
        )))
    }
}

impl Diagnose {
    /// v_i(x) and z_i(x) of the auxiliary scheme, at one state and one step `i`, counted from 0:
    ///
    /// v = E û_{i+1}(X^π_{i+1}) + hψ(t_i, x, v, z), and z_k = E[û_{i+1}(X^π_{i+1}) Δβ_k] / h.
    ///
    /// It is the mean of 64 estimates from [`inner`](Self::inner) steps each.
    pub fn auxiliary(
        &self,
        approximators: &Approximators,
        i: usize,
        state: &[f64],
    ) -> Result<(Estimate, Vec<Estimate>)> {
        check_range("inner", self.inner as f64, 1.0, 1e6)?;
        check_range("the step", i as f64, 0.0, (approximators.times.len() - 2) as f64)?;
        stochastic::Gaussian::at(state).check(approximators.equation.model.dimension())?;
        let (x, mut stream) = (block::repeated(state), Purpose::Inner.stream(self.seed, i, 0));
        let own = (approximators.map)(approximators.times[i], &x)?;
        let Pair { u, z } =
            Auxiliary::new(approximators)?.at(i, &x, &own, self.inner.div_ceil(2), &mut stream)?;
        Ok((Estimate::of(&u), z.iter().map(|&z| Estimate::of(&[z])).collect()))
    }
}
