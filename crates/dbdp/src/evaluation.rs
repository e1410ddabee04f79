//! A solution at many states at once, on all threads.

use std::sync::atomic::{AtomicBool, Ordering};

use hilbert::kernel::{large_zeros, prefetch};
use hilbert::{Block, LANES, Operator, Real, Row, block, vectorised};
use hilbert_expr::{Binary, Expr, Function, Program};
use rayon::prelude::*;

use crate::timeline::Slice;
use crate::{Error, Result, Solution};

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

/// Runs a program on states that lie end to end, on all threads, and hands each block and its outputs to
/// `keep` with that block's item of `places`.
fn run_on<T: Real, P: Send, const O: usize>(
    program: &Program<1, O>,
    states: &[T],
    places: impl IndexedParallelIterator<Item = P>,
    keep: impl Fn(&[Row], [&[Row]; O], P) + Sync,
) {
    let [n] = program.input_widths();
    places.enumerate().with_min_len(4).for_each_init(
        || (block::zeros::<f32>(n), Block::new()),
        |(x, scratch), (index, place)| {
            let mut blocks = states[index * LANES * n..].chunks(LANES * n);
            block::pack(blocks.next().unwrap_or_default(), x);
            prefetch(blocks.next().unwrap_or_default());
            keep(x, program.run([x], scratch), place);
        },
    );
}

impl StateMap {
    /// The number of values for each state.
    pub fn width(&self) -> usize {
        self.1
    }

    /// The values at states that lie end to end.
    pub fn at(&self, states: &[f64]) -> Result<Vec<f64>> {
        let Self(program, width) = self;
        let mut values = large_zeros(check_states(states, program.input_widths()[0])? * width);
        run_on(program, states, values.par_chunks_mut(LANES * width), |_, [rows], place| {
            block::unpack(rows, place)
        });
        Ok(values)
    }
}

/// Tells which states are far from those that a node was trained on.
struct Fence {
    /// From a state to its coordinates, unless they are the same.
    to: Option<Operator>,
    /// The centre of each coordinate, and the inverse of its scale.
    laws: Vec<[f32; 2]>,
}

impl Fence {
    fn new(Slice { node, frame, .. }: &Slice) -> Self {
        // A coordinate that never varied in training is allowed a little room.
        let floor = 1e-2 * node.scale.iter().copied().fold(1e-30, f64::max);
        let law = |(&centre, scale): (&f64, &f64)| [centre, 1.0 / scale.max(floor)].map(f32::of);
        let is_identity = frame.to.as_diagonal().is_some_and(|diagonal| diagonal.iter().all(|&a| a == 1.0));
        Self {
            to: (!is_identity).then(|| frame.to.clone()),
            laws: node.centre.iter().zip(&node.scale).map(law).collect(),
        }
    }

    /// Positive where one coordinate is six scales away, or all are about two. It is NaN where a state is.
    fn excess(&self, x: &[Row]) -> Row {
        let moved = self.to.as_ref().map(|to| {
            let mut moved = block::zeros(x.len());
            to.apply_block(x, &mut moved);
            moved
        });
        let (rows, limit) = (moved.as_deref().unwrap_or(x), (4 * x.len() + 32) as f32);
        vectorised!({
            let [mut sum, mut most] = [Row::<f32>::ZERO; 2];
            for (row, &[centre, inverse]) in rows.iter().zip(&self.laws) {
                for i in 0..LANES {
                    let square = ((row[i] - centre) * inverse).powi(2);
                    sum[i] += square;
                    most[i] = if square > most[i] { square } else { most[i] };
                }
            }
            Row::from_fn(|i| Binary::Max.of(sum[i] - limit, most[i] - 36.0))
        })
    }
}

impl Solution {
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
        let (fence, outputs) = (Fence::new(&slice), [u.clone(), self.padded(z), u - continuation]);
        let (count, modes) = (check_states(states, x.width())?, outputs[1].width());
        let program = Function { inputs: [x.clone()], outputs }.compile();

        let [mut u, mut z] = [count, count * modes].map(large_zeros);
        let (mut outside, mut stop, is_finite) =
            (vec![false; count], vec![false; count], AtomicBool::new(true));
        let [far, stops] = [&mut outside, &mut stop].map(|flags| flags.par_chunks_mut(LANES));
        let places = (u.par_chunks_mut(LANES), z.par_chunks_mut(LANES * modes), far, stops).into_par_iter();
        run_on(&program, states, places, |x, [u, z, gain], places| {
            let outside = fence.excess(x);
            block::unpack(u, places.0);
            block::unpack(z, places.1);
            for (flags, row) in [(places.2, &outside), (places.3, &gain[0])] {
                flags.iter_mut().zip(row.0).for_each(|(flag, value)| *flag = value > 0.0);
            }
            if Row::from_fn(|i| 0.0 * u[0][i] + outside[i]).total().is_nan() {
                is_finite.store(false, Ordering::Relaxed);
            }
        });
        if is_finite.into_inner() {
            Ok(Evaluation { u, z, outside, stop })
        } else {
            Err(not_finite(states, t))
        }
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
}
