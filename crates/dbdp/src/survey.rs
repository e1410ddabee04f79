//! A look at the equation's terms on plain paths, before or without any network.

use hilbert::kernel::flat;
use hilbert::{Block, LANES, Row};
use hilbert_expr::{Expr, Function, Program};
use stochastic::Simulation;

use crate::{Equation, Error, Result};

const STEPS: usize = 32;

/// Typical values of (t, x, y, z, nonlocal): the states at T, with φ standing in for u.
pub(crate) struct Survey([Block<f64>; 5]);

/// x ↦ (φ, its z) at time `t`.
fn stand_in(equation: &Equation) -> Program<2, 2> {
    let Function { inputs: [x], outputs: [phi] } = &equation.terminal;
    let t = Expr::input(1);
    Function { outputs: [phi.clone(), equation.model.z(&t, x, &phi.gradient(x))], inputs: [t, x.clone()] }
        .compile()
}

fn simulation(equation: &Equation, steps: usize) -> Result<stochastic::Paths> {
    let problem = &equation.problem;
    Ok(Simulation::new(&problem.spde, &problem.start, problem.horizon).steps(steps).paths()?)
}

impl Survey {
    pub fn new(equation: &Equation) -> Result<Self> {
        let (mut x, t) = (Vec::new(), vec![Row::splat(equation.problem.horizon)]);
        simulation(equation, 8)?.block(0, |_, states| x = states.to_vec())?;
        let [y, z] = stand_in(equation).run([&t, &x], &mut Vec::new()).map(<[_]>::to_vec);
        Ok(Self([t, x, y, z, vec![Row::ZERO]]))
    }

    /// About how far the control moves the state over the horizon, as a multiple of what noise does.
    pub fn control_strength(&self, equation: &Equation) -> f64 {
        let (Function { inputs: [t, x, y, z, nonlocal], outputs: [psi] }, horizon) =
            (&equation.driver, equation.problem.horizon);
        let running = equation.driver.call([t, x, &0.0.into(), &Expr::zeros(z.width()), nonlocal]);
        let control = Function { inputs: equation.driver.inputs.clone(), outputs: [psi.gradient(z)] };
        let control_at = |z: &Expr| control.call([t, x, y, z, nonlocal])[0].clone();
        // A running cost adds to z until the cost of the control matches it.
        let added = horizon / 4.0 * equation.model.z(t, x, &running[0].gradient(x));
        let share = (running[0].abs() / (control_at(&added).dot(&added).abs() + 1e-300)).sqrt().min(1.0);
        let a = control_at(&(z + share * added));
        let program = Function { outputs: [a.dot(&a)], ..control }.compile();
        (horizon * program.run(self.0.each_ref().map(Vec::as_slice), &mut Vec::new())[0][0].total()
            / LANES as f64)
            .sqrt()
    }

    /// The standard deviation of a graph, whose inputs are the survey's values from number `first` on.
    pub fn deviation<const I: usize>(&self, graph: &Expr, inputs: &[Expr; I], first: usize) -> f64 {
        let (program, mut scratch) =
            (Function { inputs: inputs.clone(), outputs: [graph.clone()] }.compile(), Vec::new());
        let [values] = program.run(std::array::from_fn(|i| &self.0[first + i][..]), &mut scratch);
        let variances = values.iter().map(|row| {
            let mean = row.total() / row.len() as f64;
            row.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / row.len() as f64
        });
        (variances.sum::<f64>() / values.len() as f64).sqrt()
    }
}

/// Names the term that is NaN or infinite on the forward law, if there is one.
pub(crate) fn check_finite(equation: &Equation) -> Result<()> {
    let (paths, stand_in, driver) =
        (simulation(equation, STEPS)?, stand_in(equation), equation.driver.compile());
    let (obstacle, mut scratch) = (equation.obstacle.as_ref().map(Function::compile), Vec::new());
    let is_finite = |block: &[Row]| flat(block).iter().all(|value| value.is_finite());
    for block in 0..32 {
        let mut fault = None;
        paths.block(block, |step, x| {
            let time = paths.time(step);
            let t = [Row::splat(time as f32)];
            let [y, z] = stand_in.run([&t, x], &mut scratch).map(<[_]>::to_vec);
            let part = if !is_finite(&y) || !is_finite(&z) {
                (step == STEPS).then_some("terminal")
            } else if obstacle
                .as_ref()
                .is_some_and(|obstacle| !is_finite(obstacle.run([&t, x], &mut scratch)[0]))
            {
                Some("obstacle")
            } else {
                (!is_finite(driver.run([&t, x, &y, &z, &[Row::ZERO]], &mut scratch)[0])).then_some("driver")
            };
            fault = fault.take().or(part.map(|part| Error::NotFinite { part, time }));
        })?;
        fault.map_or(Ok(()), Err)?;
    }
    Ok(())
}
