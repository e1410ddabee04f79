//! The equation as graphs on coefficients.

use hilbert_expr::{Expr, Function, Scope, Term, Variable};
use stochastic::Model;

use crate::{Error, Kolmogorov, Result};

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
}

impl Equation {
    /// Checks the problem, and projects it.
    pub fn new(problem: &Kolmogorov) -> Result<Self> {
        let Kolmogorov { spde, horizon, .. } = problem;
        let model = spde.model(*horizon)?;
        problem.start.check(model.dimension())?;
        let [t, x, y, z, nonlocal] = [1, model.dimension(), 1, model.noise_modes(), 1].map(Expr::input);
        let scalar = |part, scope: Scope, term: &Term| {
            scope.scalar(term).map(|value| [value]).map_err(|source| Error::Term { part, source })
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
        let scope = spde
            .scope(*horizon, &t, &x)
            .with(Variable::Y, &y)
            .with(Variable::Zk, z.embed(0, spde.basis.modes()));
        let scope = if spde.jumps.is_some() { scope.with(Variable::Nonlocal, &nonlocal) } else { scope };
        let driver =
            Function { outputs: scalar("driver", scope, &problem.driver)?, inputs: [t, x, y, z, nonlocal] };
        Ok(Self { problem: problem.clone(), model, terminal, driver, obstacle })
    }
}
