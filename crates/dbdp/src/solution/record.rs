//! A solution, and all that it is made from.

use std::sync::OnceLock;

use hilbert::Operator;
use hilbert_expr::{Expr, Function};
use serde::{Deserialize, Serialize};

use super::lookahead::towards_terminal;
use crate::error::{Error, Result, check_range};
use crate::estimate::Estimate;
use crate::problem::{Calendar, Context, Equation, Kolmogorov, Survey};
use crate::scheme::Coverage;
use crate::settings::{Dbdp, MOST_SUBSTEPS, Rules, Sizes};
use crate::value::{Approximation, Features, Frames, Networks, Snapshot};

/// The nodes that û is interpolated through, between two of them.
pub(super) const CUBIC: usize = 4;

/// Why a solve ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Outcome {
    /// The estimated errors are within the tolerance.
    Reached,
    /// Another round would not fit in the budget.
    OutOfBudget,
    /// The time limit passed.
    OutOfTime,
    /// The user asked for the best answer so far.
    Interrupted,
    /// Refining stopped helping, or the settings that were fixed left nothing to refine.
    Stalled,
    /// The value is as sharp as was asked, but u owes much to events that are too rare to learn it from.
    TooRare,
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
    pub features: Features,
    pub networks: Networks,
    /// Whether û within the last step is built on φ itself, and not on the network of φ.
    pub tends_to_terminal: bool,
    /// The widths of the ramps that stand for the steps of φ in ẑ at T. Without them its own slope counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ramps: Vec<f64>,
    /// Whether φ was found to be as good as kinked.
    #[serde(default)]
    pub is_steep: bool,
}

/// A trained solution.
#[derive(Clone, Debug)]
pub struct Solution {
    pub(crate) record: Record,
    pub(super) context: Context,
    frames: Frames,
    /// Only costs need it, so a loaded solution sends out its scouts when one is asked for.
    coverage: OnceLock<Result<Coverage>>,
}

impl Solution {
    pub(crate) fn new(
        record: Record,
        equation: &Equation,
        frames: Frames,
        coverage: Option<Coverage>,
    ) -> Result<Self> {
        let Rules { fineness, marks } = record.sizes.rules;
        let (mut equation, mut ramps) = (equation.refined(fineness)?, record.ramps.iter().copied());
        equation.is_steep = record.is_steep;
        if !record.ramps.is_empty() {
            equation.terminal = equation.terminal.with_smooth_steps(|_| ramps.next().unwrap_or(0.0));
        }
        let context = Context::new(equation, marks).with_substeps(record.sizes.substeps);
        Ok(Self {
            record,
            context,
            frames,
            coverage: coverage.map(Ok).map_or_else(OnceLock::new, OnceLock::from),
        })
    }

    /// Rebuilds a solution, and refuses a record whose parts do not fit together.
    pub(crate) fn from_record(record: Record) -> Result<Self> {
        let is_within =
            |rules: Rules| rules.at_most(Rules::FINEST) == rules && rules.fineness.min(rules.marks) > 0;
        let (rules, fineness) = (record.sizes.rules, record.features.fineness());
        if !(is_within(rules)
            && record.sizes.draws > 0
            && (1..=MOST_SUBSTEPS).contains(&record.sizes.substeps)
            && is_within(Rules { fineness, ..rules }))
        {
            return Err(Error::Misfit);
        }
        let equation = Equation::new(&record.problem)?;
        let frames = record.features.frames(&equation)?;
        let solution = Self::new(record, &equation, frames, None)?;
        if solution.record.networks.suit(&solution.context, &solution.frames) {
            Ok(solution)
        } else {
            Err(Error::Misfit)
        }
    }

    /// The same networks and feedback in another problem, to [try](Self::controlled_cost) them there. It may have
    /// another start, noise, dynamics or cost. The value and its bar are still those of the first problem.
    pub fn on_plant(&self, problem: &Kolmogorov) -> Result<Self> {
        let own = self.problem();
        let problem = if problem.horizon == f64::INFINITY && own.is_endless {
            problem.followed_to(own.horizon)
        } else {
            problem.clone()
        };
        let noise = |problem: &Kolmogorov| {
            serde_json::json!([problem.spde.noise, problem.spde.diffusion, problem.driver])
        };
        let differences = [
            (problem.horizon != own.horizon, "horizon"),
            (problem.spde.layout() != own.spde.layout(), "space"),
            (problem.spde.control_layout() != own.spde.control_layout(), "controls"),
            (
                own.spde.controls.is_empty() && noise(&problem) != noise(own),
                "noise and driver, if it acts through those",
            ),
        ];
        if let Some((_, what)) = differences.into_iter().find(|&(differs, _)| differs) {
            return Err(Error::OtherPlant { what });
        }
        let equation = Equation::new(&problem)?;
        let mut other =
            Self::new(Record { problem, ..self.record.clone() }, &equation, self.frames.clone(), None)?;
        other.context =
            Context::new(other.context.equation.steered_by(&self.context.equation), self.sizes().rules.marks)
                .with_substeps(self.sizes().substeps);
        Ok(other)
    }

    /// û(0, start), as the networks give it by themselves. With [`Method::Paper`](crate::Method::Paper)
    /// it is Algorithm 1's own result. [`value`](Self::value) corrects it.
    pub fn network_value(&self) -> Result<f64> {
        Ok(self.snapshot(0.0)?.value().compile().at([&self.problem().start.mean])[0][0])
    }

    /// u(0, start). It is sharper than [`evaluate`](Self::evaluate) at time 0.
    pub fn value(&self) -> f64 {
        self.record.estimate.value
    }

    /// A 95% bound on the absolute error of the value, for the problem's own modes.
    pub fn error(&self) -> f64 {
        self.record.estimate.error.total
    }

    /// With an obstacle and a linear driver, a 95% interval for the value. The lower end is from what the
    /// networks' rule for stopping earns, and the upper from what hindsight would.
    pub fn bounds(&self) -> Option<[f64; 2]> {
        (self.context.stopping.is_some() && self.context.driver.is_linear())
            .then(|| [self.value() - self.error(), self.value() + self.error()])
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
        let grid = &self.record.networks.grid;
        grid.halved(0).into_iter().map(|position| grid.time(position)).collect()
    }

    /// The loss that training ended with at each of those times.
    pub fn losses(&self) -> Vec<f64> {
        (0..=self.record.networks.grid.steps()).map(|i| self.record.networks.node(i).loss).collect()
    }

    pub(super) fn approximation(&self) -> Approximation<'_> {
        Approximation { context: &self.context, frames: &self.frames, networks: &self.record.networks }
    }

    pub(super) fn coverage(&self) -> Result<&Coverage> {
        let search = || {
            let (equation, survey) = (&self.context.equation, Survey::new(&self.context.equation)?);
            Coverage::new(
                &self.context,
                &survey,
                &Calendar::new(equation, &survey)?,
                self.settings().accuracy(),
            )
        };
        self.coverage.get_or_init(search).as_ref().map_err(Error::clone)
    }

    pub(super) fn snapshot(&self, t: f64) -> Result<Snapshot<'_>> {
        let t = if self.problem().is_endless && t >= 0.0 { 0.0 } else { t };
        check_range("the time", t, 0.0, self.context.horizon())?;
        let approximation = self.approximation();
        let snapshot = approximation.at(approximation.grid().position(t), CUBIC)?;
        if self.record.tends_to_terminal { towards_terminal(approximation, snapshot) } else { Ok(snapshot) }
    }

    /// The graph of x ↦ (û, ẑ) at time `t`, where ẑ has a coordinate for each mode of the noise.
    pub(crate) fn graph(&self, t: f64) -> Result<Function<1, 2>> {
        let snapshot = self.snapshot(t)?;
        let (x, reading) = snapshot.graphs();
        Ok(Function { inputs: [x.clone()], outputs: [reading.u, reading.z] })
    }

    pub(super) fn padded(&self, z: &Expr) -> Expr {
        z.embed(0, self.problem().spde.noise_dimension())
    }

    /// The operator from z, or from a control, to the coefficients of the function Σ z_k f_k.
    pub fn noise_basis(&self) -> Result<Operator> {
        let (spde, modes) = (&self.problem().spde, self.problem().spde.noise_dimension());
        Ok(match &spde.noise {
            Some(q) => Operator::sparse(modes, modes, q.eigenvectors().entries())?,
            None => Operator::identity(modes),
        })
    }
}
