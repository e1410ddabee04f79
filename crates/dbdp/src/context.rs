//! The equation, with what every time step derives from it.

use hilbert_expr::{Expr, Function, Variable};
use stochastic::Model;

use crate::features::Features;
use crate::survey::Survey;
use crate::{Equation, Kolmogorov, Result};

#[derive(Clone, Debug)]
pub(crate) struct Context {
    /// Its jumps in φ, ψ and F have the derivatives of narrow ramps.
    pub equation: Equation,
    pub features: Features,
    /// The forward equation between jumps. Labels take the jumps as a term of the driver, by
    /// quadrature, which has no noise.
    pub between_jumps: Model,
    /// (t, x, y, z, nonlocal) ↦ the derivatives of ψ in y, z and nonlocal.
    pub slopes: Function<5, 3>,
}

impl Kolmogorov {
    /// Whether u has a kink or a jump at T, which the time grid must resolve.
    pub(crate) fn is_rough(&self) -> bool {
        self.terminal.is_rough(Variable::STATE) || self.obstacle.is_some()
    }
}

impl Context {
    /// The context for a grid of this many steps.
    pub fn new(equation: &Equation, steps: usize) -> Result<Self> {
        let mut equation = equation.clone();
        let (problem, unknowns) =
            (&equation.problem, [Variable::STATE, &[Variable::Y, Variable::Zk]].concat());
        if [&problem.terminal, &problem.driver, &problem.spde.drift]
            .iter()
            .any(|term| term.is_rough(&unknowns))
        {
            // A ramp this narrow moves u by O(1/N²), and is still hit by enough samples.
            let (survey, share) = (Survey::new(&equation)?, 0.5 / steps as f64);
            let Equation { terminal, driver, model, .. } = equation.clone();
            equation.terminal =
                terminal.with_smooth_steps(|a| share * survey.deviation(a, &terminal.inputs, 1));
            equation.driver = driver.with_smooth_steps(|a| share * survey.deviation(a, &driver.inputs, 0));
            equation.model =
                model.clone().with_smooth_drift(|a| share * survey.deviation(a, &model.drift.inputs, 0));
        }
        let Function { inputs, outputs: [psi] } = &equation.driver;
        let slopes =
            Function { inputs: inputs.clone(), outputs: [2, 3, 4].map(|i| psi.gradient(&inputs[i])) };
        let mut between_jumps = equation.model.clone();
        between_jumps.jumps = None;
        Ok(Self { features: Features::new(&equation)?, between_jumps, slopes, equation })
    }

    pub fn dimension(&self) -> usize {
        self.equation.model.dimension()
    }

    pub fn noise_modes(&self) -> usize {
        self.equation.model.noise_modes()
    }

    pub fn horizon(&self) -> f64 {
        self.equation.problem.horizon
    }

    /// Whether ψ depends on z, so that there is a control a = ∂ψ/∂z.
    pub fn is_controlled(&self) -> bool {
        !self.slopes.outputs[1].is_zero()
    }

    /// Whether a label depends on the guess of u at its own time.
    pub fn needs_guess(&self) -> bool {
        let [_, _, y, z, _] = &self.slopes.inputs;
        self.equation.model.jumps.is_some()
            || self.slopes.outputs.iter().any(|slope| slope.depends_on(y) || slope.depends_on(z))
    }

    /// z, from ∇u.
    pub fn z(&self, t: f64, x: &Expr, gradient: &Expr) -> Expr {
        self.equation.model.z(&t.into(), x, gradient)
    }
}
