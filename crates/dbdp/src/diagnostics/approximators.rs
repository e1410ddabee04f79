//! What is diagnosed: the maps û_i and ẑ_i of section 4.1, on their time grid.

use hilbert::Block;
use hilbert_expr::{Expr, Function, Term};
use stochastic::{Scheme, Stepper};

use super::lanes::{Lanes, is_finite};
use crate::error::check_range;
use crate::{Equation, Error, Kolmogorov, Result};

/// The values of u and of z on a block of states.
pub(super) struct Pair {
    pub u: Block<f64>,
    pub z: Block<f64>,
}

/// (t, x) ↦ (u, z).
pub(super) type Map<'a> = Box<dyn Fn(f64, &[Lanes]) -> Result<Pair> + Sync + 'a>;

/// An approximate solution, with the time grid and the forward scheme X^π that it was made for.
pub struct Approximators<'a> {
    pub(super) equation: Equation,
    pub(super) times: Vec<f64>,
    pub(super) scheme: Scheme,
    pub(super) map: Map<'a>,
}

impl Approximators<'_> {
    /// A guess û(t, x) given as a formula, and the ẑ of its gradient, on an even grid.
    pub fn formula(problem: &Kolmogorov, u: &Term, steps: usize, scheme: Scheme) -> Result<Self> {
        check_range("steps", steps as f64, 1.0, 1e4)?;
        let equation = Equation::new(problem)?;
        let times = hilbert::even_points(problem.horizon, steps + 1);
        Self { map: formula(&equation, u)?, equation, times, scheme }.checked()
    }

    fn checked(self) -> Result<Self> {
        let why = match &self.equation {
            Equation { obstacle: Some(_), .. } => "Theorem 6.1 does not cover an obstacle; remove it",
            Equation { model, .. } if model.jumps.is_some() => {
                "Theorem 6.1 does not cover jumps; remove them"
            }
            _ if self.scheme == Scheme::Exact => "the exact step has no increments ΔW; choose another scheme",
            _ => return Ok(self),
        };
        Err(Error::Refused(format!("{why} to get diagnostics")))
    }

    /// The length of each step.
    pub(super) fn lengths(&self) -> impl Iterator<Item = f64> {
        self.times.windows(2).map(|t| t[1] - t[0])
    }

    /// A stepper for one of `parts` equal parts of each step.
    pub(super) fn steppers(&self, scheme: Scheme, parts: usize) -> Result<Vec<Stepper>> {
        let mut steppers: Vec<(f64, Stepper)> = Vec::new();
        for h in self.lengths() {
            steppers.push(match steppers.last() {
                Some(last) if (last.0 / h - 1.0).abs() < 1e-9 => last.clone(),
                _ => (h, Stepper::new(&self.equation.model, scheme, h / parts as f64)?),
            });
        }
        Ok(steppers.into_iter().map(|(_, stepper)| stepper).collect())
    }
}

/// The map of a formula for u.
pub(super) fn formula(equation: &Equation, u: &Term) -> Result<Map<'static>> {
    let Equation { problem, model, .. } = equation;
    let [t, x] = [1, model.dimension()].map(Expr::input);
    let u = problem.spde.scope(problem.horizon, &t, &x).scalar(u);
    let u = u.map_err(|source| Error::Term { part: "formula for u", source })?;
    let z = model.z(&t, &x, &u.gradient(&x));
    let program = Function { outputs: [u, z], inputs: [t, x] }.compile();
    Ok(Box::new(move |time, x| {
        let [u, z] = program.run([&[Lanes::splat(time)], x], &mut Block::new()).map(<[_]>::to_vec);
        if is_finite(&u) && is_finite(&z) {
            Ok(Pair { u, z })
        } else {
            Err(Error::NotFinite { part: "formula for u", time })
        }
    }))
}
