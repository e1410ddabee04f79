//! The true errors of a solution, where u is known.

use dbdp::hilbert::{Row, block};
use dbdp::hilbert_expr::{self, Expr, Function, Program};
use dbdp::{Kolmogorov, Solution, Term};
use serde::Serialize;

/// The forward paths, in blocks of 64, and the times on them that errors are measured over.
const BLOCKS: usize = 8;
const STEPS: usize = 10;

/// A known u(t, x).
#[derive(Clone, Debug)]
pub struct Exact(Function<2>, Term);

/// How far a solution is from the known one.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TrueErrors {
    /// The absolute error of the value.
    pub value: f64,
    /// The relative L² error of u, over time and the forward law.
    pub u: f64,
    /// The same for z.
    pub z: f64,
}

impl Exact {
    pub(crate) fn new(equation: &Kolmogorov, exact: &Term) -> hilbert_expr::Result<Self> {
        let [t, x] = [1, equation.spde.dimension()].map(Expr::input);
        let u = equation.spde.scope(equation.horizon, &t, &x).scalar(exact)?;
        Ok(Self(Function { inputs: [t, x], outputs: [u] }, exact.clone()))
    }

    /// The formula.
    pub fn term(&self) -> &Term {
        &self.1
    }

    /// u at time `t`, for states whose coefficients lie end to end.
    pub fn at(&self, t: f64, states: &[f64]) -> Vec<f64> {
        let program = self.0.compile();
        states.chunks_exact(self.0.inputs[1].width()).map(|x| program.at([&[t], x])[0][0]).collect()
    }

    /// The errors of a solution of the problem that this came with.
    pub fn errors(&self, solution: &Solution) -> dbdp::Result<TrueErrors> {
        let (Kolmogorov { spde, start, horizon, .. }, Function { inputs: [t, x], outputs: [u] }) =
            (solution.problem(), &self.0);
        let z = spde.model(*horizon)?.z(t, x, &u.gradient(x));
        let truth: Program<2, 2> =
            Function { inputs: self.0.inputs.clone(), outputs: [u.clone(), z] }.compile();
        let paths = solution.trajectories(STEPS, 0, false)?;
        let (mut gaps, mut sizes, mut scratch) = ([0.0; 2], [0.0; 2], block::zeros(0));
        for index in 0..BLOCKS {
            paths.block(index, |step, x, y, z| {
                // At T the solution is the terminal condition itself.
                if step == STEPS {
                    return;
                }
                let known = truth.run([&[Row::splat(paths.time(step) as f32)], x], &mut scratch);
                for (part, (learned, known)) in [&[*y], z].into_iter().zip(known).enumerate() {
                    for (a, b) in learned.iter().zip(known).flat_map(|(a, b)| a.iter().zip(b.iter())) {
                        gaps[part] += f64::from(a - b).powi(2);
                        sizes[part] += f64::from(*b).powi(2);
                    }
                }
            })?;
        }
        let [u, z] =
            [0, 1].map(|part| if gaps[part] == 0.0 { 0.0 } else { (gaps[part] / sizes[part]).sqrt() });
        Ok(TrueErrors { value: (solution.value() - self.at(0.0, &start.mean)[0]).abs(), u, z })
    }
}
