//! The result of a solve: the value with its error, and u and z at any time and state.

use hilbert::kernel::large_zeros;
use hilbert::{Block, LANES, Operator, Real, block};
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;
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

/// A solution at some states. Each list has one row for each state, and the rows lie end to end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Evaluation<T = f64> {
    /// u.
    pub u: Vec<T>,
    /// z_k = ⟨∇u, B √λ_k f_k⟩, one for each mode. It is not the gradient.
    pub z: Vec<T>,
    /// Whether the state is far from those that were trained on, so that the rest is a guess.
    pub outside: Vec<bool>,
    /// Whether to stop now. It is false everywhere without an obstacle.
    pub stop: Vec<bool>,
}

/// A map from states to vectors at one time, compiled, to be called again and again.
#[derive(Clone, Debug)]
pub struct StateMap(Program<1>, usize);

fn check_states<T>(states: &[T], dimension: usize) -> Result<usize> {
    if !states.len().is_multiple_of(dimension) {
        return Err(Error::Refused(format!(
            "{} numbers are not whole states; a state has {dimension} coefficients",
            states.len()
        )));
    }
    Ok(states.len() / dimension)
}

fn not_finite(states: &[impl Real], t: f64) -> Error {
    match states.iter().map(|value| value.wide()).find(|value| !value.is_finite()) {
        Some(value) => Error::Range { name: "a coefficient of a state", value, range: "finite".into() },
        None => Error::Refused(format!(
            "the solution is not finite at one of these states at t = {t}; it is too large, or outside the domain of the equation's formulas"
        )),
    }
}

/// Runs a program on states that lie end to end, on all threads.
fn run_on<T: Real, const O: usize>(
    program: &Program<1, O>,
    widths: [usize; O],
    states: &[T],
) -> Result<[Vec<T>; O]> {
    let [n] = program.input_widths();
    let count = check_states(states, n)?;
    let mut lists = widths.map(|width| large_zeros(count * width));
    let mut parts: Vec<_> =
        lists.iter_mut().zip(widths).map(|(list, width)| list.chunks_mut(LANES * width)).collect();
    let jobs: Vec<(_, [_; O])> = states
        .chunks(LANES * n)
        .map(|states| (states, std::array::from_fn(|k| parts[k].next().unwrap_or_default())))
        .collect();
    jobs.into_par_iter().with_min_len(4).for_each_init(
        || (block::zeros::<f32>(n), Block::new()),
        |(x, scratch), (states, lists)| {
            block::pack(states, x);
            program
                .run([x], scratch)
                .into_iter()
                .zip(lists)
                .for_each(|(output, list)| block::unpack(output, list));
        },
    );
    Ok(lists)
}

impl StateMap {
    /// The number of values for each state.
    pub fn width(&self) -> usize {
        self.1
    }

    /// The values at states that lie end to end.
    pub fn at(&self, states: &[f64]) -> Result<Vec<f64>> {
        let [values] = run_on(&self.0, [self.1], states)?;
        Ok(values)
    }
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

    /// u and z at time `t`, for states whose coefficients lie end to end.
    pub fn evaluate(&self, t: f64, states: &[f64]) -> Result<Evaluation> {
        self.evaluation(t, states)
    }

    /// The same in `f32`. The networks run in it anyway, and it halves the memory for many states.
    pub fn evaluate_f32(&self, t: f64, states: &[f32]) -> Result<Evaluation<f32>> {
        self.evaluation(t, states)
    }

    fn evaluation<T: Real>(&self, t: f64, states: &[T]) -> Result<Evaluation<T>> {
        let slice = self.slice(t)?;
        let Function { inputs: [x], outputs: [u, z, continuation] } = &slice.function;
        // A coordinate that never varied in training is allowed a little room.
        let floor = 1e-2 * slice.node.scale.iter().copied().fold(1e-30, f64::max);
        let inverse = 1.0 / Expr::constant(&slice.node.scale).max(floor);
        let standard = &inverse * x.apply(&slice.frame.to) + -&inverse * Expr::constant(&slice.node.centre);
        let squares = standard.square();
        let outside = (&squares - 36.0).step().sum() + (squares.sum() - 4.0 * x.width() as f64 - 32.0).step();
        let outputs = [u.clone(), self.padded(z), outside, u - continuation];
        let widths = outputs.each_ref().map(Expr::width);
        let [u, z, outside, gain] =
            run_on(&Function { inputs: [x.clone()], outputs }.compile(), widths, states)?;
        let is_finite = |list: &[T]| list.iter().fold(true, |all, value| all & value.wide().is_finite());
        if !(is_finite(&u) && is_finite(&outside)) {
            return Err(not_finite(states, t));
        }
        let is_positive = |list: Vec<T>| list.into_iter().map(|value| value > T::ZERO).collect();
        Ok(Evaluation { u, z, outside: is_positive(outside), stop: is_positive(gain) })
    }

    fn map(&self, t: f64, body: impl FnOnce(&Slice, &Expr) -> Expr) -> Result<StateMap> {
        let slice = self.slice(t)?;
        let function = Function::new([self.context.dimension()], |[x]| [body(&slice, x)]);
        Ok(StateMap(function.compile(), function.outputs[0].width()))
    }

    /// x ↦ ∇u(t, x), with one coordinate for each coefficient of the state. It is not z.
    pub fn gradient(&self, t: f64) -> Result<StateMap> {
        self.map(t, |slice, x| slice.at(x).u.gradient(x))
    }

    /// The feedback x ↦ a = ∂ψ/∂z at time `t`, with one coordinate for each mode.
    pub fn control(&self, t: f64) -> Result<StateMap> {
        self.map(t, |slice, x| self.padded(&slice.control(x)))
    }

    /// What the feedback adds to the drift: x ↦ Σ a_k B √λ_k f_k, as coefficients of a state.
    pub fn forcing(&self, t: f64) -> Result<StateMap> {
        self.map(t, |slice, x| {
            self.context.equation.model.diffusion.call([&t.into(), x, &slice.control(x)])[0].clone()
        })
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
