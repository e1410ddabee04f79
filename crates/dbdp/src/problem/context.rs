//! The equation, with what every time step derives from it.

use hilbert_expr::{Expr, Function, Term};
use stochastic::Model;

use super::driver::{Driver, Unknowns};
use super::jumps::Jumps;
use super::roughness::Roughness;
use super::stopping::Stopping;
use super::{Equation, Kolmogorov};

#[derive(Clone, Debug)]
pub(crate) struct Context {
    pub equation: Equation,
    pub driver: Driver,
    pub roughness: Roughness,
    pub stopping: Option<Stopping>,
    pub jumps: Option<Jumps>,
    /// The forward equation between jumps. Labels take the jumps as a term of the driver.
    pub between_jumps: Model,
    /// Whether û at the horizon stands for what comes later, once it is trained.
    pub goes_on: bool,
    /// Whether u reads the largest of several numbers.
    pub has_largest: bool,
    /// Whether the states are Gaussian and all costs quadratic in them and in z.
    pub is_linear_quadratic: bool,
    /// The forward steps that make one step between nodes.
    pub substeps: usize,
}

fn is_linear_quadratic(equation: &Equation) -> bool {
    let Equation { problem, model, terminal, driver, obstacle, hamiltonian, .. } = equation;
    let (n, m) =
        (model.dimension(), hamiltonian.as_ref().map_or(driver.inputs[3].width(), |own| own.idle.len()));
    let ([t, all, both], mark) = ([1, n + m, 2].map(Expr::input), Expr::input(1));
    let ([x, z], [y, nonlocal]) =
        ([0..n, n..n + m].map(|rows| all.select(rows)), [0, 1].map(|k| both.select([k])));
    // The controls take the place of z.
    let running = match hamiltonian {
        Some(own) => own.price.call([&t, &x, &y, &nonlocal, &z]),
        None => driver.call([&t, &x, &y, &z, &nonlocal]),
    };
    let costs = &terminal.call([&x])[0] + &running[0];
    let is_fixed = |graph: &Expr| !graph.depends_on(&all) && !graph.depends_on(&both);
    let pushes_alike = || {
        let state = Expr::input(n);
        !equation.z(&t, &state, &Expr::input(n)).depends_on(&state)
    };
    obstacle.is_none()
        && model.is_additive()
        && hamiltonian.as_ref().is_none_or(|own| own.only_pushes && pushes_alike())
        && problem.spde.controls.iter().all(|own| own.min.is_none() && own.max.is_none())
        && model.jumps.as_ref().is_none_or(|(_, size)| is_fixed(&size.call([&t, &x, &mark])[0]))
        && model.drift.call([&t, &x])[0].is_affine_in(&all)
        && is_fixed(&costs.gradient(&both))
        && costs.thresholds(&all).iter().all(|threshold| !threshold.is_one_sided)
        && costs.gradient(&all).is_affine_in(&all)
}

impl Context {
    /// The context in which a mean over a jump has this many `marks`.
    pub fn new(equation: Equation, marks: usize) -> Self {
        let Equation { problem, model, driver, obstacle, .. } = &equation;
        let mut between_jumps = model.clone();
        between_jumps.jumps = None;
        let has_largest = (problem.running_terms().chain([&problem.terminal]).flat_map(Term::reductions))
            .any(|reduction| reduction.largest_of().is_some());
        Self {
            driver: Driver::new(driver),
            roughness: Roughness::of(&equation),
            stopping: obstacle
                .as_ref()
                .map(|obstacle| Stopping::new(obstacle, problem.exercise.clone(), problem.horizon)),
            jumps: Jumps::of(model, marks),
            between_jumps,
            has_largest,
            is_linear_quadratic: is_linear_quadratic(&equation),
            substeps: 1,
            goes_on: equation.goes_on(),
            equation,
        }
    }

    pub fn with_substeps(self, substeps: usize) -> Self {
        Self { substeps, ..self }
    }

    pub fn problem(&self) -> &Kolmogorov {
        &self.equation.problem
    }

    pub fn dimension(&self) -> usize {
        self.equation.model.dimension()
    }

    pub fn noise_modes(&self) -> usize {
        self.equation.model.noise_modes()
    }

    pub fn horizon(&self) -> f64 {
        self.problem().horizon
    }

    /// φ.
    pub fn terminal(&self, x: &Expr) -> Expr {
        let [phi] = self.equation.terminal.call([x]);
        phi
    }

    /// A time next to `t` that is neither 0 nor T, where the diffusion may be singular.
    pub fn inside(&self, t: f64) -> Expr {
        let margin = f64::EPSILON.sqrt() * self.horizon();
        t.max(margin).min(self.horizon() - margin).into()
    }

    /// z, from ∇u.
    pub fn z(&self, t: f64, x: &Expr, gradient: &Expr) -> Expr {
        self.equation.z(&self.inside(t), x, gradient)
    }

    /// The best control: the row of the problem's own, or else the shift a = ∂ψ/∂z of the noise.
    pub fn control(&self, t: &Expr, x: &Expr, unknowns @ Unknowns { y, z, nonlocal }: &Unknowns) -> Expr {
        match &self.equation.hamiltonian {
            Some(own) => own.best.call([t, x, y, z, nonlocal])[0].clone(),
            None => self.driver.slopes(t, x, unknowns).z,
        }
    }

    /// The control of doing nothing.
    pub fn idle(&self) -> Expr {
        self.equation.hamiltonian.as_ref().map_or(self.driver.zero().z, |own| Expr::constant(&own.idle))
    }

    /// What a control adds to the generator, applied to a u with this z.
    pub fn gain(&self, t: &Expr, x: &Expr, control: &Expr, z: &Expr) -> Expr {
        self.equation
            .hamiltonian
            .as_ref()
            .map_or_else(|| control.dot(z), |own| own.moves.call([t, x, control])[0].dot(z))
    }

    /// 1 unless the state is beyond the exit.
    pub fn is_inside(&self, t: f64, x: &Expr) -> Expr {
        self.equation.barrier.as_ref().map_or(1.0.into(), |barrier| barrier.is_inside(&t.into(), x))
    }

    /// Whether one step from each date of exercise to the next has no error.
    pub fn can_leap(&self) -> bool {
        let Equation { model, driver: Function { inputs: [t, x, ..], outputs: [psi] }, barrier, .. } =
            &self.equation;
        self.stopping.as_ref().is_some_and(Stopping::has_dates)
            && barrier.is_none()
            && model.is_exact()
            && self.driver.is_linear()
            && !(self.driver.is_controlled() || psi.depends_on(t) || psi.depends_on(x))
    }

    /// Whether u is a quadratic function of the state, and each label one of the normals.
    pub fn is_quadratic(&self) -> bool {
        self.is_linear_quadratic && self.roughness.is_smooth() && self.jumps.is_none()
    }

    /// Whether the problem is stated with controls of its own.
    pub fn has_controls(&self) -> bool {
        self.equation.hamiltonian.is_some()
    }

    /// Whether finer rules of quadrature would change the mean of a label.
    pub fn needs_quadrature(&self) -> bool {
        let is_marked = self.jumps.as_ref().is_some_and(Jumps::is_marked);
        self.equation.needs_quadrature() || (is_marked && !self.driver.is_affine_in_nonlocal())
    }
}
