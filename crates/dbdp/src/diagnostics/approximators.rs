//! What is diagnosed: the maps û_i and ẑ_i of section 4.1, on their time grid.

use hilbert::Block;
use hilbert_expr::{Expr, Function, Program, Term};
use stochastic::Scheme;

use super::lanes::{Lanes, is_finite};
use crate::error::check_range;
use crate::{Equation, Error, Kolmogorov, Result, Solution};

/// t ↦ the graph of x ↦ (u, z).
pub(super) type Graphs<'a> = Box<dyn Fn(f64) -> Result<Function<1, 2>> + Sync + 'a>;

/// An approximate solution, with the time grid and the forward scheme X^π that it was made for.
pub struct Approximators<'a> {
    pub(super) equation: Equation,
    pub(super) times: Vec<f64>,
    pub(super) scheme: Scheme,
    pub(super) graphs: Graphs<'a>,
}

impl<'a> Approximators<'a> {
    /// The networks of a solution.
    pub fn of(solution: &'a Solution) -> Result<Self> {
        let (equation, graphs) = (Equation::new(solution.problem())?, Box::new(|t| solution.graph(t)));
        Self { equation, times: solution.times(), scheme: Scheme::SecondOrder, graphs }.checked()
    }

    /// A guess û(t, x) given as a formula, and the ẑ of its gradient, on an even grid.
    pub fn formula(problem: &Kolmogorov, u: &Term, steps: usize, scheme: Scheme) -> Result<Self> {
        check_range("steps", steps as f64, 1.0, 1e4)?;
        let equation = Equation::new(problem)?;
        let times = hilbert::even_points(problem.horizon, steps + 1);
        Self { graphs: formula(&equation, u)?, equation, times, scheme }.checked()
    }

    fn checked(self) -> Result<Self> {
        let what = match &self.equation {
            Equation { obstacle: Some(_), .. } => "an obstacle",
            Equation { model, .. } if model.jumps.is_some() => "jumps",
            _ if self.equation.hamiltonian.is_some()
                || self.equation.barrier.is_some()
                || self.equation.problem.is_endless =>
            {
                "controls, an exit or an infinite horizon"
            }
            _ if self.scheme == Scheme::Exact => "the exact step, which has no increments ΔW",
            _ => return Ok(self),
        };
        Err(Error::NotCovered { what })
    }

    /// N.
    pub(super) fn steps(&self) -> usize {
        self.times.len() - 1
    }

    /// The start and the length of step `i`.
    pub(super) fn span(&self, i: usize) -> (f64, f64) {
        (self.times[i], self.times[i + 1] - self.times[i])
    }
}

/// The graphs of a formula for u.
pub(super) fn formula(equation: &Equation, u: &Term) -> Result<Graphs<'static>> {
    let Equation { problem, model, .. } = equation;
    let [t, x] = [1, model.dimension()].map(Expr::input);
    let u = problem.spde.scope(problem.horizon, &t, &x).scalar(u);
    let u = u.map_err(|source| Error::Term { part: "formula for u", source })?;
    let z = model.z(&t, &x, &u.gradient(&x));
    let both = Function { outputs: [u, z], inputs: [t, x] };
    Ok(Box::new(move |t| Ok(Function::new([both.inputs[1].width()], |[x]| both.call([&t.into(), x])))))
}

/// The values of u and of z on a block of states.
pub(super) struct Pair {
    pub u: Block<f64>,
    pub z: Block<f64>,
}

/// x ↦ (u, z) at one time, compiled.
pub(super) struct Snapshot {
    time: f64,
    program: Program<1, 2>,
}

impl Snapshot {
    pub fn new(graphs: &Graphs, time: f64) -> Result<Self> {
        Ok(Self { time, program: graphs(time)?.compile() })
    }

    pub fn at(&self, x: &[Lanes], scratch: &mut Block<f64>) -> Result<Pair> {
        let [u, z] = self.program.run([x], scratch).map(<[_]>::to_vec);
        match is_finite(&u) && is_finite(&z) {
            true => Ok(Pair { u, z }),
            false => Err(Error::NotFinite { part: "u or its z", time: self.time }),
        }
    }
}
