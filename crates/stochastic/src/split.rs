//! Moves the linear part of an affine drift into the generator, where a step treats it exactly.

use hilbert::{Block, Entry, LANES, Operator, Row};
use hilbert_expr::{Expr, Function};

use crate::error::Result;
use crate::linear::entries;
use crate::stream::Stream;

/// The share of a drift's size by which its parts may differ from it, for rounding.
const AGREEMENT: f64 = 1e-9;

/// A drift as L x + F(t, 0), with a constant L.
pub(crate) struct Affine {
    /// The entries of L.
    pub linear: Vec<Entry>,
    /// (t, x) ↦ F(t, 0).
    pub rest: Function<2>,
}

impl Affine {
    /// The parts of `drift`, if it is affine, and L is diagonal or has at most `most` rows.
    pub fn of(drift: &Function<2>, horizon: f64, most: usize) -> Result<Option<Self>> {
        let ([t, x], [f]) = (&drift.inputs, &drift.outputs);
        let (n, cotangent) = (x.width(), Expr::input(x.width()));
        if !f.is_affine_in(x) {
            return Ok(None);
        }
        let (adjoint, is_diagonal) = (f.pull_back(&cotangent, x), f.is_pointwise_in(x));
        if adjoint.is_zero() || adjoint.depends_on(t) || !(is_diagonal || n <= most) {
            return Ok(None);
        }
        let adjoint = Function { inputs: [cotangent], outputs: [adjoint] };
        let linear = entries(&adjoint).into_iter().map(|(j, i, a)| (i, j, a)).collect();
        let rest = Function { outputs: drift.call([t, &Expr::zeros(n)]), inputs: drift.inputs.clone() };
        let parts = Self { linear, rest };
        Ok(parts.add_up_to(drift, horizon)?.then_some(parts))
    }

    /// Whether the parts give the drift at sampled times and states.
    fn add_up_to(&self, drift: &Function<2>, horizon: f64) -> Result<bool> {
        let ([_, x], [f]) = (&drift.inputs, &drift.outputs);
        let (n, rest) = (x.width(), &self.rest.outputs[0]);
        let gap = x.apply(&Operator::sparse(n, n, self.linear.clone())?) + rest - f;
        let margin = AGREEMENT * AGREEMENT * (f.dot(f) + rest.dot(rest)) - gap.dot(&gap);
        let margin = Function { inputs: drift.inputs.clone(), outputs: [margin] }.compile();
        let times = [Row::from_fn(|lane| horizon * (lane as f64 + 0.5) / LANES as f64)];
        let states: Block<f64> = Stream::new(0, 0, 0, 0).normals(n);
        Ok(margin.run([&times, &states], &mut Vec::new())[0][0].0.iter().all(|&margin| margin >= 0.0))
    }
}
