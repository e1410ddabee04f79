//! Moves linear terms of the drift into the generator, where a step treats them exactly.

use hilbert::{Entry, LANES, Operator};
use hilbert_expr::{Expr, Function};

use crate::error::Result;
use crate::linear::entries;
use crate::semigroup::coupled_sets;
use crate::stream::Stream;

/// The share of a drift's size by which its parts may differ from it, for rounding.
const AGREEMENT: f64 = 1e-9;

/// About the random numbers in all the states at which that is checked.
const CHECKED: usize = 1 << 15;

/// A term is stiff if its rate times the horizon is above this. An explicit stage is then unstable
/// on the coarsest grid that is used, of four steps.
const STIFF: f64 = 8.0;

/// A drift as L x + the rest, with a constant L.
pub(crate) struct Split {
    /// The entries of L.
    pub linear: Vec<Entry>,
    /// (t, x) ↦ the rest.
    pub rest: Function<2>,
}

impl Split {
    /// The parts of `drift`, if its linear terms are stiff or are all that reads the state, and if with
    /// the `generator` they couple no more than `most` modes, or no more than it does alone.
    pub fn of(drift: &Function<2>, generator: &Operator, horizon: f64, most: usize) -> Result<Option<Self>> {
        let ([_, x], [f]) = (&drift.inputs, &drift.outputs);
        let n = x.width();
        let [terms, mut rest] = f.split_linear(x, n > most);
        let mut linear = match terms.sparse_matrix(x) {
            Some(matrix) => matrix.entries(),
            None if n <= most => entries(&Function { inputs: [x.clone()], outputs: [terms] }),
            None => return Ok(None),
        };
        if linear.is_empty() || linear.iter().any(|entry| !entry.2.is_finite()) {
            return Ok(None);
        }
        if rest.depends_on(x) {
            // Growth stays with the terms that check it, as in x − x³, since taming must see both.
            let mut growth = vec![0.0; n];
            linear.extract_if(.., |&mut (i, j, a)| i == j && a > 0.0).for_each(|(i, _, a)| growth[i] = a);
            if linear.iter().all(|entry| entry.2.abs() * horizon <= STIFF) {
                return Ok(None);
            }
            rest = rest + Expr::constant(&growth) * x;
        }
        let largest = |entries: &[Entry]| coupled_sets(n, entries).iter().map(Vec::len).max().unwrap_or(0);
        let own = generator.entries();
        let is_small = largest(&[&own[..], &linear].concat()) <= most.max(largest(&own));
        let split = Self { linear, rest: Function { inputs: drift.inputs.clone(), outputs: [rest] } };
        Ok((is_small && split.adds_up_to(drift, horizon)?).then_some(split))
    }

    /// Whether the parts give the drift at sampled times and states, wherever that is finite.
    fn adds_up_to(&self, drift: &Function<2>, horizon: f64) -> Result<bool> {
        let ([_, x], [f]) = (&drift.inputs, &drift.outputs);
        let (n, rest) = (x.width(), &self.rest.outputs[0]);
        let gap = x.apply(&Operator::sparse(n, n, self.linear.clone())?) + rest - f;
        let margin = AGREEMENT * AGREEMENT * (f.dot(f) + rest.dot(rest)) - gap.dot(&gap);
        let mut margin =
            Function { inputs: drift.inputs.clone(), outputs: [margin] }.compile().single::<f64>();
        let (count, mut state) = ((CHECKED / n).clamp(1, LANES), vec![0.0; n]);
        Ok(!(0..count).any(|j| {
            Stream::new(0, 0, 0, j).fill_vector(&mut state);
            margin.run([&[horizon * (j as f64 + 0.5) / count as f64], &state])[0][0] < 0.0
        }))
    }
}
