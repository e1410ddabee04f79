//! A solution at many states at once, on all threads.

use std::sync::atomic::{AtomicBool, Ordering};

use hilbert::kernel::{large_zeros, prefetch};
use hilbert::{Block, LANES, Real, Row, block};
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;

use super::lookahead::gain_from_stopping;
use super::record::Solution;
use crate::error::{Error, Result};
use crate::settings::Precision;
use crate::value::Snapshot;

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
pub struct StateMap {
    pub(super) program: Program<1>,
    precision: Precision,
}

fn check_states<T>(states: &[T], dimension: usize) -> Result<usize> {
    if !states.len().is_multiple_of(dimension) {
        return Err(Error::States { numbers: states.len(), dimension });
    }
    Ok(states.len() / dimension)
}

pub(super) fn not_finite(states: &[impl Real], t: f64) -> Error {
    match states.iter().map(|value| value.wide()).find(|value| !value.is_finite()) {
        Some(value) => Error::Range { name: "a coefficient of a state", value, range: "finite".into() },
        None => Error::Undefined { time: t },
    }
}

/// Runs a program in numbers of type `C` on states that lie end to end, on all threads, and hands each
/// block's outputs to `keep` with that block's item of `places`.
fn run_on<C: Real, P: Send, const O: usize>(
    program: &Program<1, O>,
    states: &[impl Real],
    places: impl IndexedParallelIterator<Item = P>,
    keep: impl Fn([&[Row<C>]; O], P) + Sync,
) {
    let [n] = program.input_widths();
    places.enumerate().with_min_len(4).for_each_init(
        || (block::zeros::<C>(n), Block::new()),
        |(x, scratch), (index, place)| {
            let mut blocks = states[index * LANES * n..].chunks(LANES * n);
            block::pack(blocks.next().unwrap_or_default(), x);
            prefetch(blocks.next().unwrap_or_default());
            keep(program.run([x], scratch), place);
        },
    );
}

impl StateMap {
    /// The number of values for each state.
    pub fn width(&self) -> usize {
        self.program.output_rows()[0].len()
    }

    /// The values at states that lie end to end.
    pub fn at(&self, states: &[f64]) -> Result<Vec<f64>> {
        let (program, width) = (&self.program, self.width());
        let mut values = large_zeros(check_states(states, program.input_widths()[0])? * width);
        let places = values.par_chunks_mut(LANES * width);
        match self.precision {
            Precision::Single => {
                run_on::<f32, _, 1>(program, states, places, |[rows], to| block::unpack(rows, to))
            }
            Precision::Double => {
                run_on::<f64, _, 1>(program, states, places, |[rows], to| block::unpack(rows, to))
            }
        }
        Ok(values)
    }
}

/// The results of x ↦ (u, z, positive if outside, positive to stop), unless one is not finite.
fn evaluated<C: Real, T: Real>(program: &Program<1, 4>, states: &[T], count: usize) -> Option<Evaluation<T>> {
    let modes = program.output_rows()[1].len();
    let [mut u, mut z] = [count, count * modes].map(large_zeros);
    let (mut outside, mut stop, is_finite) = (vec![false; count], vec![false; count], AtomicBool::new(true));
    let [far, stops] = [&mut outside, &mut stop].map(|flags| flags.par_chunks_mut(LANES));
    let places = (u.par_chunks_mut(LANES), z.par_chunks_mut(LANES * modes), far, stops).into_par_iter();
    run_on::<C, _, 4>(program, states, places, |[u, z, excess, gain], (to_u, to_z, to_outside, to_stop)| {
        block::unpack(u, to_u);
        block::unpack(z, to_z);
        for (flags, row) in [(to_outside, &excess[0]), (to_stop, &gain[0])] {
            flags.iter_mut().zip(row.0).for_each(|(flag, value)| *flag = value > C::ZERO);
        }
        if Row::from_fn(|i| C::ZERO * u[0][i] + excess[0][i]).total().wide().is_nan() {
            is_finite.store(false, Ordering::Relaxed);
        }
    });
    is_finite.into_inner().then_some(Evaluation { u, z, outside, stop })
}

impl Solution {
    /// u and z at time `t`, for states whose coefficients lie end to end.
    pub fn evaluate(&self, t: f64, states: &[f64]) -> Result<Evaluation> {
        self.evaluation(t, states)
    }

    /// The same in `f32`. It halves the memory for many states.
    pub fn evaluate_f32(&self, t: f64, states: &[f32]) -> Result<Evaluation<f32>> {
        self.evaluation(t, states)
    }

    fn evaluation<T: Real>(&self, t: f64, states: &[T]) -> Result<Evaluation<T>> {
        let (snapshot, grid) = (self.snapshot(t)?, &self.record.networks.grid);
        let ((x, reading), node) = (snapshot.graphs(), snapshot.node);
        let next_node = grid.time((grid.position(t).floor() + 1.0).min(grid.steps() as f64));
        let (excess, gain) =
            (node.fence.excess(&node.law, &snapshot.frame, x), gain_from_stopping(&snapshot, next_node)?);
        let program = Function {
            inputs: [x.clone()],
            outputs: [reading.u, self.padded(&snapshot.noise_z()), excess, gain],
        }
        .compile();
        let count = check_states(states, x.width())?;
        let evaluation = match self.sizes().precision {
            Precision::Single => evaluated::<f32, T>(&program, states, count),
            Precision::Double => evaluated::<f64, T>(&program, states, count),
        };
        evaluation.ok_or_else(|| not_finite(states, t))
    }

    fn map(&self, t: f64, body: impl FnOnce(&Snapshot, &Expr) -> Expr) -> Result<StateMap> {
        let snapshot = self.snapshot(t)?;
        let program = Function::new([self.context.dimension()], |[x]| [body(&snapshot, x)]).compile();
        Ok(StateMap { program, precision: self.sizes().precision })
    }

    /// x ↦ ∇u(t, x), with one coordinate for each coefficient of the state. It is not z.
    pub fn gradient(&self, t: f64) -> Result<StateMap> {
        self.map(t, |snapshot, x| snapshot.at(x).u.gradient(x))
    }

    /// The feedback x ↦ a = ∂ψ/∂z at time `t`, with one coordinate for each mode. If the problem has
    /// controls of its own it gives their row, in the order of [`Spde::control_layout`](crate::Spde::control_layout).
    pub fn control(&self, t: f64) -> Result<StateMap> {
        self.map(t, |snapshot, x| match snapshot.control(x) {
            own if self.context.has_controls() => own,
            shift => self.padded(&shift),
        })
    }

    /// What the feedback adds to the drift: x ↦ Σ a_k B √λ_k f_k, as coefficients of a state.
    pub fn forcing(&self, t: f64) -> Result<StateMap> {
        self.map(t, |snapshot, x| {
            let model = &self.context.equation.model;
            let acts = model.steering.as_ref().map_or(&model.diffusion, |steering| &steering.push);
            acts.call([&t.into(), x, &snapshot.control(x)])[0].clone()
        })
    }
}
