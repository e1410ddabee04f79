//! The result of a solve: the value with its error, and u and z at any time and state.

use hilbert::Operator;
use hilbert_expr::{Expr, Function};
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::error::check_range;
use crate::timeline::{Net, Slice, Timeline};
use crate::{Dbdp, Equation, Error, Estimate, Kolmogorov, Result, Sizes};

/// The nodes that û is interpolated through, between two of them.
const CUBIC: usize = 4;

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The estimated errors are within the tolerance.
    Reached,
    /// Another round would not fit in the budget.
    OutOfBudget,
    /// The time limit passed.
    OutOfTime,
    /// Refining stopped helping, or the settings that were fixed left nothing to refine.
    Stalled,
}

/// All that a solution is made from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Record {
    pub problem: Kolmogorov,
    pub settings: Dbdp,
    pub sizes: Sizes,
    pub estimate: Estimate,
    pub outcome: Outcome,
    pub rounds: usize,
    pub work: f64,
    pub timeline: Timeline,
}

/// A trained solution.
#[derive(Clone, Debug)]
pub struct Solution {
    pub(crate) record: Record,
    pub(crate) context: Context,
}

impl Solution {
    /// Rebuilds a solution, and refuses a record whose parts do not fit together.
    pub(crate) fn from_record(record: Record) -> Result<Self> {
        let Timeline { grid, nodes } = &record.timeline;
        let context = Context::new(&Equation::new(&record.problem)?, grid.steps.max(1))?;
        let (n, derived) = (context.dimension(), context.features.derived());
        let fits = |net: &Net| match net {
            Net::Ridge(ridge) => {
                ridge.is_valid(derived + n)
                    && ridge.width() > 0
                    && ridge.inputs.iter().take_while(|&&input| input < derived).count() == derived
            }
            Net::Paper(net) => {
                net.sizes.first() == Some(&net.inputs.len())
                    && net.centre.len() == net.inputs.len()
                    && net.inputs.iter().all(|&input| input < n)
                    && [net.sizes.last(), Some(&net.scale.len())] == [Some(&(1 + context.noise_modes())); 2]
            }
            Net::Terminal => true,
        };
        let is_grid = grid.steps > 0
            && nodes.len().checked_sub(1) == Some(grid.steps)
            && grid.horizon == context.horizon()
            && (0.0..=1.0).contains(&grid.evenness);
        if !is_grid
            || !nodes.iter().all(|node| fits(&node.net) && node.centre.len() == n && node.scale.len() == n)
        {
            return Err(Error::Refused(
                "the networks do not fit the problem that they were saved with".into(),
            ));
        }
        Ok(Self { record, context })
    }

    /// u(0, start). It is sharper than [`evaluate`](Self::evaluate) at time 0.
    pub fn value(&self) -> f64 {
        self.record.estimate.value
    }

    /// A 95% bound on the absolute error of the value, for the problem's own modes.
    pub fn error(&self) -> f64 {
        self.record.estimate.error.total
    }

    /// The estimated errors, part by part.
    pub fn estimate(&self) -> &Estimate {
        &self.record.estimate
    }

    /// Whether the tolerance was reached, and if not, why.
    pub fn outcome(&self) -> Outcome {
        self.record.outcome
    }

    /// The problem.
    pub fn problem(&self) -> &Kolmogorov {
        &self.record.problem
    }

    /// The settings that were asked for.
    pub fn settings(&self) -> &Dbdp {
        &self.record.settings
    }

    /// The sizes that the solver ended with.
    pub fn sizes(&self) -> &Sizes {
        &self.record.sizes
    }

    /// The times of the grid, from 0 to T.
    pub fn times(&self) -> Vec<f64> {
        let grid = &self.record.timeline.grid;
        (0..=grid.steps).map(|i| grid.time(i as f64)).collect()
    }

    /// The loss that training ended with at each of those times.
    pub fn losses(&self) -> Vec<f64> {
        self.record.timeline.nodes.iter().rev().map(|node| node.loss).collect()
    }

    pub(crate) fn slice(&self, t: f64) -> Result<Slice<'_>> {
        check_range("the time", t, 0.0, self.context.horizon())?;
        let timeline = &self.record.timeline;
        timeline.at(&self.context, timeline.grid.position(t), CUBIC)
    }

    /// The graph of x ↦ (û, ẑ) at time `t`, where ẑ has [`Model::noise_modes`](stochastic::Model::noise_modes) coordinates.
    pub fn graph(&self, t: f64) -> Result<Function<1, 2>> {
        let Function { inputs, outputs: [u, z, _] } = self.slice(t)?.function;
        Ok(Function { inputs, outputs: [u, z] })
    }

    pub(crate) fn padded(&self, z: &Expr) -> Expr {
        z.embed(0, self.problem().spde.basis.modes())
    }

    /// The operator from z, or from a control, to the coefficients of the function Σ z_k f_k.
    pub fn noise_basis(&self) -> Result<Operator> {
        let (spde, modes) = (&self.problem().spde, self.problem().spde.basis.modes());
        Ok(match &spde.noise {
            Some(q) => Operator::sparse(modes, modes, q.eigenvectors().entries())?,
            None => Operator::identity(modes),
        })
    }
}
