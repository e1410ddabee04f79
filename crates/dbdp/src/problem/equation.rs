//! The equation as graphs on coefficients.

use hilbert_expr::{Expr, Function, Scope, Term, Variable};
use stochastic::Model;

use super::Kolmogorov;
use crate::error::{Error, Result};

/// The checked, projected form of a [`Kolmogorov`] equation.
#[derive(Clone, Debug)]
pub struct Equation {
    /// What it was made from.
    pub problem: Kolmogorov,
    /// The forward equation.
    pub model: Model,
    /// x ↦ φ(x).
    pub terminal: Function<1>,
    /// (t, x, y, z, nonlocal) ↦ ψ, where z has [`Model::noise_modes`] coordinates.
    pub driver: Function<5>,
    /// (t, x) ↦ the obstacle.
    pub obstacle: Option<Function<2>>,
    pub(super) fineness: usize,
    /// Whether φ was found to be as good as kinked.
    pub(crate) is_steep: bool,
}

impl Kolmogorov {
    /// Finds every mistake that can be found without solving.
    pub fn check(&self) -> Result<()> {
        Equation::new(self).map(drop)
    }
}

impl Equation {
    /// Checks the problem, and projects it.
    pub fn new(problem: &Kolmogorov) -> Result<Self> {
        Self::on(problem, problem.spde.model(problem.horizon)?, 1)
    }

    /// The same, with `fineness` times the points in each rule of quadrature that is not exact.
    pub(crate) fn refined(&self, fineness: usize) -> Result<Self> {
        let problem = &self.problem;
        if fineness == self.fineness || !self.needs_quadrature() {
            return Ok(self.clone());
        }
        let model = self.model.refined(&problem.spde, problem.horizon, fineness)?;
        Ok(Self { is_steep: self.is_steep, ..Self::on(problem, model, fineness)? })
    }

    fn on(problem: &Kolmogorov, model: Model, fineness: usize) -> Result<Self> {
        let Kolmogorov { spde, horizon, .. } = problem;
        problem.start.check(model.dimension())?;
        let [t, x, y, z, nonlocal] = [1, model.dimension(), 1, model.noise_modes(), 1].map(Expr::input);
        let scalar = |part, scope: Scope, term: &Term| {
            scope
                .finer(fineness)
                .scalar(term)
                .map(|value| [value])
                .map_err(|source| Error::Term { part, source })
        };

        let terminal = Function {
            outputs: scalar("terminal", spde.scope(*horizon, &(*horizon).into(), &x), &problem.terminal)?,
            inputs: [x.clone()],
        };
        let obstacle = problem
            .obstacle
            .as_ref()
            .map(|term| scalar("obstacle", spde.scope(*horizon, &t, &x), term))
            .transpose()?;
        let obstacle = obstacle.map(|outputs| Function { outputs, inputs: [t.clone(), x.clone()] });
        let scope = spde.with_noise_row(spde.scope(*horizon, &t, &x).with(Variable::Y, &y), Variable::Zk, &z);
        let scope = if spde.jumps.is_some() { scope.with(Variable::Nonlocal, &nonlocal) } else { scope };
        let driver =
            Function { outputs: scalar("driver", scope, &problem.driver)?, inputs: [t, x, y, z, nonlocal] };
        Ok(Self { problem: problem.clone(), model, terminal, driver, obstacle, fineness, is_steep: false })
    }

    /// Whether finer rules of quadrature in s would change it.
    pub(crate) fn needs_quadrature(&self) -> bool {
        self.problem.terms().any(Term::needs_quadrature)
    }

    /// Each term as a graph in a time `t` and a state `x`, with its name. Every other input is `rest`.
    pub(crate) fn parts(&self, t: &Expr, x: &Expr, rest: f64) -> Vec<(&'static str, Expr)> {
        let Self { model, terminal, driver, obstacle, .. } = self;
        let (number, noise) = (Expr::from(rest), Expr::from(rest).repeat(model.noise_modes()));
        let parts = [
            ("terminal", Some(terminal.call([x]))),
            ("obstacle", obstacle.as_ref().map(|obstacle| obstacle.call([t, x]))),
            ("driver", Some(driver.call([t, x, &number, &noise, &number]))),
            ("drift", Some(model.drift.call([t, x]))),
            ("diffusion", Some(model.diffusion.call([t, x, &noise]))),
            ("size", model.jumps.as_ref().map(|(_, size)| size.call([t, x, &number]))),
        ];
        parts.into_iter().filter_map(|(name, graph)| graph.map(|[graph]| (name, graph))).collect()
    }

    /// A text that differs between problems. Code cannot be written down, so a problem with a
    /// `BlockMap` is known by the values of its terms at some states.
    pub(crate) fn fingerprint(&self) -> String {
        serde_json::to_string(&self.problem).unwrap_or_else(|_| {
            let Kolmogorov { spde, start, horizon, .. } = &self.problem;
            let program = Function::new([1, self.model.dimension()], |[t, x]| {
                [Expr::concat(&self.parts(t, x, 0.7).into_iter().map(|part| part.1).collect::<Vec<_>>())]
            })
            .compile();
            let values = [0.1, 0.5, 0.9].map(|share: f64| {
                let moved = start.mean.iter().zip(1..).map(|(x, k)| x + (share * f64::from(7 * k)).sin());
                format!("{:?}", program.at([&[share * horizon], &moved.collect::<Vec<_>>()]))
            });
            let rate = spde.jumps.as_ref().map(|jumps| jumps.rate);
            serde_json::json!([
                spde.basis,
                spde.generator,
                spde.components,
                spde.noise,
                rate,
                start,
                horizon,
                values
            ])
            .to_string()
        })
    }
}
