//! The equation, with what every time step derives from it.

use hilbert_expr::Expr;
use stochastic::Model;

use super::driver::Driver;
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
}

impl Context {
    /// The context in which a mean over a jump has this many `marks`.
    pub fn new(equation: Equation, marks: usize) -> Self {
        let Equation { problem, model, driver, obstacle, .. } = &equation;
        let mut between_jumps = model.clone();
        between_jumps.jumps = None;
        Self {
            driver: Driver::new(driver),
            roughness: Roughness::of(&equation),
            stopping: obstacle.as_ref().map(|obstacle| Stopping::new(obstacle, problem.horizon)),
            jumps: Jumps::of(model, marks),
            between_jumps,
            equation,
        }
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
        self.equation.model.z(&self.inside(t), x, gradient)
    }

    /// Whether finer rules of quadrature would change the mean of a label.
    pub fn needs_quadrature(&self) -> bool {
        let is_marked = self.jumps.as_ref().is_some_and(Jumps::is_marked);
        self.equation.needs_quadrature() || (is_marked && !self.driver.is_affine_in_nonlocal())
    }
}
