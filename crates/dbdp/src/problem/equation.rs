//! The equation as graphs on coefficients.

use hilbert_expr::{Expr, Function, Scope, Term, Variable};
use stochastic::Model;

use super::Kolmogorov;
use super::barrier::Barrier;
use super::hamiltonian::Hamiltonian;
use super::stopping::SAME_DATE;
use crate::error::{Error, Result, check_range};

/// What stands for a horizon of 0, since a grid needs a step.
pub(crate) const INSTANT: f64 = 1e-30;

/// The checked, projected form of a [`Kolmogorov`] equation.
#[derive(Clone, Debug)]
pub struct Equation {
    /// What it was made from.
    pub problem: Kolmogorov,
    /// The forward equation.
    pub model: Model,
    /// x ↦ φ(x).
    pub terminal: Function<1>,
    /// (t, x, y, z, nonlocal) ↦ ψ, where z has [`Model::noise_modes`] coordinates unless there are controls.
    pub driver: Function<5>,
    /// (t, x) ↦ the obstacle.
    pub obstacle: Option<Function<2>>,
    pub(crate) barrier: Option<Barrier>,
    /// What the driver is derived from, if the problem has controls.
    pub(crate) hamiltonian: Option<Hamiltonian>,
    pub(super) fineness: usize,
    /// Whether φ was found to be as good as kinked.
    pub(crate) is_steep: bool,
    /// Whether a jump of φ has been given the derivative of a ramp.
    pub(crate) has_jump: bool,
}

impl Kolmogorov {
    /// Finds every mistake that can be found without solving.
    pub fn check(&self) -> Result<()> {
        Equation::new(self).map(drop)
    }
}

impl Equation {
    /// Checks the problem, and projects it. An infinite horizon becomes 1, and one of 0 an instant.
    pub fn new(problem: &Kolmogorov) -> Result<Self> {
        if problem.horizon == f64::INFINITY {
            let reads_time = problem.terms().any(|term| term.uses(&[Variable::Time, Variable::Horizon]));
            return match (reads_time, problem.terminal.as_number()) {
                (true, _) => Err(Error::Endless { what: "formula that reads t or T" }),
                _ if problem.exercise.is_some() => Err(Error::Endless { what: "dates of exercise" }),
                (_, Some(0.0)) => Self::new(&problem.followed_to(1.0)),
                _ => Err(Error::Endless { what: "terminal" }),
            };
        }
        if problem.horizon == 0.0 {
            return Self::new(&Kolmogorov { horizon: INSTANT, ..problem.clone() });
        }
        let model = problem.spde.model(problem.horizon)?;
        for &date in problem.exercise.iter().flatten() {
            check_range("a date of exercise", date, 0.0, problem.horizon * (1.0 + SAME_DATE))?;
        }
        Self::on(problem, model, 1)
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
        let of_state = |part, term: &Term| {
            scalar(part, spde.scope(*horizon, &t, &x), term)
                .map(|outputs| Function { outputs, inputs: [t.clone(), x.clone()] })
        };
        let obstacle = problem.obstacle.as_ref().map(|term| of_state("obstacle", term)).transpose()?;
        let barrier = match &problem.exit {
            Some(exit) => {
                Some(Barrier::new(of_state("when", &exit.when)?, of_state("value", &exit.value)?, &model))
            }
            None => None,
        };
        let control = Expr::input(spde.control_layout().dimension().max(1));
        let scope = || {
            let scope = spde.with_controls(spde.scope(*horizon, &t, &x).with(Variable::Y, &y), &control);
            if spde.jumps.is_some() { scope.with(Variable::Nonlocal, &nonlocal) } else { scope }
        };
        if model.steering.is_some() && problem.driver.uses(&[Variable::Zk]) {
            return Err(Error::TwoForms);
        }
        let [mut psi] = scalar("driver", spde.with_noise_row(scope(), Variable::Zk, &z), &problem.driver)?;
        let plain = || spde.with_controls(spde.scope(*horizon, &t, &x), &control);
        if let Some(cost) = &problem.cost {
            psi = psi + &scalar(if problem.maximises { "reward" } else { "cost" }, plain(), cost)?[0];
        }
        if let Some(rate) = &problem.discount {
            psi = psi - &scalar("discount", plain(), rate)?[0] * &y;
        }
        let price =
            Function { inputs: [&t, &x, &y, &nonlocal, &control].map(Expr::clone), outputs: [psi.clone()] };
        let hamiltonian =
            model.steering.as_ref().map(|own| Hamiltonian::new(problem, &model, own, price)).transpose()?;
        let driver = hamiltonian
            .as_ref()
            .map_or(Function { outputs: [psi], inputs: [t, x, y, z, nonlocal] }, Hamiltonian::driver);
        Ok(Self {
            problem: problem.clone(),
            model,
            terminal,
            driver,
            obstacle,
            barrier,
            hamiltonian,
            fineness,
            is_steep: false,
            has_jump: false,
        })
    }

    /// What ψ reads of ∇u, which is a graph in the input `x`.
    pub(crate) fn z(&self, t: &Expr, x: &Expr, gradient: &Expr) -> Expr {
        self.hamiltonian.as_ref().map_or_else(|| self.model.z(t, x, gradient), |own| own.z(t, x, gradient))
    }

    /// The same equation, whose controls are those that `other` chooses from the same u.
    pub(crate) fn steered_by(mut self, other: &Self) -> Self {
        self.hamiltonian =
            self.hamiltonian.zip(other.hamiltonian.as_ref()).map(|(own, other)| own.steered_by(other));
        self.driver = self.hamiltonian.as_ref().map_or(self.driver, Hamiltonian::driver);
        self
    }

    /// ψ, or with controls the part of it that the user wrote.
    pub(crate) fn stated_driver(&self) -> &Function<5> {
        self.hamiltonian.as_ref().map_or(&self.driver, |own| &own.price)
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
            ("driver", Some(driver.call([t, x, &number, &number.repeat(driver.inputs[3].width()), &number]))),
            ("drift", Some(model.drift.call([t, x]))),
            ("diffusion", Some(model.diffusion.call([t, x, &noise]))),
            ("size", model.jumps.as_ref().map(|(_, size)| size.call([t, x, &number]))),
        ];
        parts.into_iter().filter_map(|(name, graph)| graph.map(|[graph]| (name, graph))).collect()
    }
}
