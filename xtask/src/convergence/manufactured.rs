//! Kolmogorov equations that are built round their solution.

use std::f64::consts::{PI, SQRT_2};

use anyhow::Result;
use dbdp::hilbert_expr::{Expr, Function};
use dbdp::{Basis, Covariance, Gaussian, Kolmogorov, Solution, Spde, Term, Variable};
use hilbert::{Block, LANES, block};
use stochastic::Stream;

use super::study::Variant;

const DIFFUSIVITY: f64 = 0.02;
const START: [f64; 2] = [0.5, 0.2];

/// A stochastic heat equation on [0, 1], with u = e^{(1−t)/2} cos(m + ω(1 − t)) and m = ⟨S(1 − t) a, x⟩.
///
/// That m takes A out of ∂u/∂t + Lu. The driver cancels the rest, and adds a term in y and z that
/// vanishes at the solution. F, B and the driver are Lipschitz, as the paper assumes.
#[derive(Clone, Copy)]
pub struct Family {
    /// √λ₁, where λ_k = λ₁ / k².
    pub noise: f64,
    /// ω.
    pub frequency: f64,
    /// Whether F = sin x and B = 1 + ½ cos x, point by point, or F = 0 and B = 1.
    pub is_nonlinear: bool,
}

pub struct Manufactured {
    pub problem: Kolmogorov,
    pub u: Term,
}

impl Family {
    /// In the wrong variant, the driver has the other sign.
    pub fn equation(self, variant: Variant) -> Result<Manufactured> {
        let basis = Basis::sine(START.len())?;
        let (x, k, remaining) = (Term::state(&basis), Term::k(), 1.0 - Term::t());
        let (drift, diffusion) =
            if self.is_nonlinear { (x.sin(), 1.0 + x.cos() / 2.0) } else { (0.0.into(), 1.0.into()) };
        let q = Covariance::diagonal(&basis, |k| (self.noise / k).powi(2))?;
        let spde = Spde::heat(&basis, DIFFUSIVITY)
            .noise(q)
            .drift(|_, _| drift.clone())
            .diffusion(|_, _| diffusion.clone());

        let a = (-DIFFUSIVITY * PI * PI * &k * &k * &remaining).exp() / &k;
        let mode = |j: f64| a.element(j) * SQRT_2 * (PI * j * Term::s()).sin();
        let (phase, gradient) =
            ((&a * Variable::Xk).sum() + self.frequency * &remaining, mode(1.0) + mode(2.0));
        let size = (remaining / 2.0).exp();
        let (u, slope) = (&size * phase.cos(), -size * phase.sin());
        let z_of_phase = (diffusion * &gradient).coefficients() * self.noise / &k;
        let drift_of_phase = (drift * gradient).integral() - self.frequency;
        let drift_of_u = &slope * drift_of_phase - &u * (1.0 + z_of_phase.norm_squared()) / 2.0;

        let coupling = |y: &Term, z: &Term| y.sin() + (z.sum() / (2.0 * self.noise)).tanh() / 2.0;
        let sign = if variant == Variant::Right { 1.0 } else { -1.0 };
        let start = Gaussian::at(&START).spread(Covariance::diagonal(&basis, |k| 0.1 / (k * k))?);
        let problem = Kolmogorov::new(spde, start, 1.0)
            .terminal(|_| (Term::from(Variable::Xk) / &k).sum().cos())
            .driver(|_, _, y, z| sign * (coupling(y, z) - coupling(&u, &(slope * z_of_phase)) - drift_of_u));
        Ok(Manufactured { problem, u })
    }
}

impl Manufactured {
    /// û − u at time 0 on fixed draws from the start, and the mean of û over that of u.
    pub fn at_start(&self, solution: &Solution) -> Result<(Vec<f64>, f64)> {
        let x = Expr::input(START.len());
        let u = self.problem.spde.scope(1.0, &0.0.into(), &x).scalar(&self.u)?;
        let program = Function { outputs: [u], inputs: [x] }.compile();
        let (mut errors, mut total, mut scratch) = (Vec::new(), 0.0, Block::new());
        for index in 0..16 {
            let x = self.problem.start.sample::<f64>(&mut Stream::new(0, 0, 0, index))?;
            let mut states = vec![0.0; LANES * x.len()];
            block::unpack(&x, &mut states);
            let (learned, u) = (solution.evaluate(0.0, &states)?.u, program.run([&x], &mut scratch)[0][0]);
            errors.extend(learned.iter().zip(u.0).map(|(learned, u)| learned - u));
            total += u.total();
        }
        let ratio = 1.0 + errors.iter().sum::<f64>() / total;
        Ok((errors, ratio))
    }
}
