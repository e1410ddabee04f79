//! The equation with a chosen path in place of its noise, on a coarse grid, with its adjoint.

use std::sync::Arc;

use hilbert::nalgebra::DVector;
use hilbert::{Block, Row};
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;
use stochastic::Scheme;

use crate::error::Result;
use crate::problem::{Context, Unknowns};
use crate::scheme::routes::Route;

/// The even legs of a course. The last is then halved twice, since stiff modes can be moved only late.
const LEGS: usize = 12;

/// From this many coefficients each path runs by itself, since few descend at once and a block is dear.
const LARGE: usize = 400;

/// A path: for each leg, and each mode of the noise, a push in units of that leg's standard deviation.
pub(super) type Path = DVector<f64>;

/// How a push acts.
#[derive(Clone, Copy)]
pub(super) enum Means<'a> {
    /// As noise, at no cost.
    Noise,
    /// As the control of the z that is the push times these factors, at that control's cost.
    Control(&'a [f64]),
}

struct Programs {
    /// (t, state, push) ↦ the next state. A state is x, the amount so far, and the discount.
    forward: Program<3>,
    /// (t, state, push, a cotangent of the next state) ↦ those of the state and of the push.
    adjoint: Program<4, 2>,
}

pub(super) struct Course<'a> {
    context: &'a Context,
    means: Means<'a>,
    /// The start and the length of each leg.
    legs: Vec<((f64, f64), Arc<Programs>)>,
}

/// What is read at the end of a course: (state, aim) ↦ a number and its gradient in the state.
pub(super) struct Finish(Program<2, 2>);

impl Finish {
    /// The inner product of the aim with a vector in x, the amount so far and the discount.
    pub fn new(context: &Context, read: impl FnOnce([&Expr; 3]) -> Expr) -> Self {
        let state = Expr::input(context.dimension() + 2);
        let vector = read(parts(&state).each_ref());
        let aim = Expr::input(vector.width());
        let value = aim.dot(&vector);
        Self(Function { outputs: [value.clone(), value.gradient(&state)], inputs: [state, aim] }.compile())
    }
}

fn parts(state: &Expr) -> [Expr; 3] {
    let n = state.width() - 2;
    [state.select(0..n), state.select([n]), state.select([n + 1])]
}

impl<'a> Course<'a> {
    /// ψ is taken as linear in y about the `typical` value of u.
    pub fn new(context: &'a Context, means: Means<'a>, typical: f64) -> Result<Self> {
        let (driver, horizon) = (&context.driver, context.horizon());
        let compile = |h: f64| {
            let step = context.between_jumps.step(Scheme::SecondOrder, h)?;
            let forward =
                Function::new([1, context.dimension() + 2, context.noise_modes()], |[t, state, push]| {
                    let ([x, amount, discount], middle) = (parts(state), t + h / 2.0);
                    let (z, noise) = match means {
                        Means::Noise => (driver.zero().z, push.clone()),
                        Means::Control(factors) => {
                            (Expr::constant(factors) / h.sqrt() * push, driver.zero().z)
                        }
                    };
                    let unknowns = Unknowns { y: typical.into(), z, ..driver.zero() };
                    let slopes = driver.slopes(&middle, &x, &unknowns);
                    let normals = (noise + h.sqrt() * &slopes.z).embed(0, step.inputs[2].width());
                    let [next] = step.call([t, &x, &normals]);
                    let running =
                        driver.at(&middle, &x, &unknowns) - slopes.z.dot(&unknowns.z) - typical * &slopes.y;
                    // A payoff that may be taken at any time counts as if it were spread over the horizon.
                    let payoff =
                        context.equation.obstacle.iter().flat_map(|obstacle| obstacle.call([&middle, &next]));
                    let rate = payoff.fold(running, |sum, payoff| sum + payoff / horizon);
                    let growth = (h * slopes.y).min(1.0);
                    let amount = amount + &discount * h * rate / (1.0 - growth.min(0.0));
                    [Expr::concat(&[next, amount, discount * growth.exp()])]
                });
            let ([t, state, push], cotangent) =
                (forward.inputs.clone(), Expr::input(context.dimension() + 2));
            let outputs = [&state, &push].map(|input| forward.outputs[0].pull_back(&cotangent, input));
            let adjoint = Function { inputs: [t, state, push, cotangent], outputs }.compile();
            Ok::<_, crate::error::Error>((h, Arc::new(Programs { forward: forward.compile(), adjoint })))
        };
        let h = horizon / LEGS as f64;
        let (whole, half, quarter) = (compile(h)?, compile(h / 2.0)?, compile(h / 4.0)?);
        let lengths = std::iter::repeat_n(whole, LEGS - 1).chain([half, quarter.clone(), quarter]);
        let legs = lengths.scan(0.0, |t, (h, programs)| Some(((std::mem::replace(t, *t + h), h), programs)));
        Ok(Self { context, means, legs: legs.collect() })
    }

    /// The path that pushes with this vector at all times, and has length 1.
    pub fn steady(&self, vector: &[f64]) -> Path {
        let pushes = self.legs.iter().flat_map(|((_, h), _)| vector.iter().map(|value| h.sqrt() * value));
        Path::from_iterator(self.legs.len() * vector.len(), pushes).normalize()
    }

    /// What a path does in continuous time: the shift of the noise, or z.
    pub fn route(&self, path: &Path, is_learnable: bool) -> Route {
        let legs = self.legs.iter().zip(path.as_slice().chunks(self.context.noise_modes())).map(
            |((span, _), push)| {
                let factor =
                    |k: usize| if let Means::Control(factors) = self.means { factors[k] } else { 1.0 };
                (*span, push.iter().enumerate().map(|(k, push)| factor(k) * push / span.1.sqrt()).collect())
            },
        );
        let legs: Vec<(_, Vec<_>)> = legs.collect();
        // A bounded control moves the state less than its z says.
        let effort = |((t, h), z): &((f64, f64), Vec<f64>)| {
            let (driver, start) = (&self.context.driver, Expr::constant(&self.context.problem().start.mean));
            let control =
                |z: Expr| driver.slopes(&(t + h / 2.0).into(), &start, &Unknowns { z, ..driver.zero() }).z;
            let shift = control(Expr::constant(z)) - control(driver.zero().z);
            h * shift.dot(&shift).as_constant().map_or(f64::INFINITY, |square| square[0])
        };
        let length = match self.means {
            Means::Noise => path.norm(),
            Means::Control(_) => legs.iter().map(effort).sum::<f64>().sqrt().min(path.norm()),
        };
        Route { legs, length, is_learnable, is_familiar: false }
    }

    /// What the finish reads after each of up to 64 paths, with its gradient in the path if that is asked for.
    /// Each path has the number of its aim.
    pub fn run(&self, finish: &Finish, paths: &[(usize, &Path)], with_gradient: bool) -> Vec<(f64, Path)> {
        if self.context.dimension() < LARGE {
            return self.run_in::<Row<f64>>(finish, paths, with_gradient);
        }
        paths.par_chunks(1).flat_map_iter(|path| self.run_in::<f64>(finish, path, with_gradient)).collect()
    }

    fn run_in<L: Lanes>(
        &self,
        finish: &Finish,
        paths: &[(usize, &Path)],
        with_gradient: bool,
    ) -> Vec<(f64, Path)> {
        let (m, length, scratch) = (self.context.noise_modes(), paths[0].1.len(), &mut Block::new());
        let (same, path) = (|value: f64| L::of(|_| value), |lane: usize| paths[lane.min(paths.len() - 1)]);
        let mut pushes: Vec<_> = (0..length).map(|k| L::of(|lane| path(lane).1[k])).collect();
        let start = self.context.problem().start.mean.iter().copied().chain([0.0, 1.0]);
        let mut states = vec![Vec::from_iter(start.map(same))];
        for (j, (((t, _), programs), push)) in self.legs.iter().zip(pushes.chunks(m)).enumerate() {
            let [next] = L::run(&programs.forward, [&[same(*t)], &states[j], push], scratch);
            states.push(next);
        }
        let aim = |k| L::of(|lane| f64::from(path(lane).0 == k));
        let aims: Vec<_> = (0..finish.0.input_widths()[1]).map(aim).collect();
        let [values, mut cotangent] = L::run(&finish.0, [&states[self.legs.len()], &aims], scratch);
        if !with_gradient {
            return (0..paths.len()).map(|lane| (values[0].lane(lane), Path::zeros(0))).collect();
        }
        for ((((t, _), programs), push), state) in
            self.legs.iter().zip(pushes.chunks_mut(m)).zip(&states).rev()
        {
            let [of_state, of_push] =
                L::run(&programs.adjoint, [&[same(*t)], state, push, &cotangent], scratch);
            cotangent = of_state;
            push.copy_from_slice(&of_push);
        }
        let gradient = |lane| Path::from_iterator(length, pushes.iter().map(|push| push.lane(lane)));
        (0..paths.len()).map(|lane| (values[0].lane(lane), gradient(lane))).collect()
    }
}

/// One number of each of the paths that run together: a block of them, or one.
trait Lanes: Copy {
    fn of(value: impl FnMut(usize) -> f64) -> Self;
    fn lane(&self, lane: usize) -> f64;
    fn run<const I: usize, const O: usize>(
        program: &Program<I, O>,
        inputs: [&[Self]; I],
        scratch: &mut Block<f64>,
    ) -> [Vec<Self>; O];
}

impl Lanes for Row<f64> {
    fn of(value: impl FnMut(usize) -> f64) -> Self {
        Self::from_fn(value)
    }

    fn lane(&self, lane: usize) -> f64 {
        self[lane]
    }

    fn run<const I: usize, const O: usize>(
        program: &Program<I, O>,
        inputs: [&[Self]; I],
        scratch: &mut Block<f64>,
    ) -> [Vec<Self>; O] {
        program.run(inputs, scratch).map(<[_]>::to_vec)
    }
}

impl Lanes for f64 {
    fn of(mut value: impl FnMut(usize) -> f64) -> Self {
        value(0)
    }

    fn lane(&self, _: usize) -> f64 {
        *self
    }

    fn run<const I: usize, const O: usize>(
        program: &Program<I, O>,
        inputs: [&[Self]; I],
        _: &mut Block<f64>,
    ) -> [Vec<Self>; O] {
        program.at(inputs)
    }
}
