//! Forward paths that can be read backwards without being stored.

use hilbert::LANES;
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;
use stochastic::Scheme;

use crate::Result;
use crate::context::Context;
use crate::engine::{Batch, Chunk, Engine, Purpose};
use crate::grid::Grid;
use crate::label::steered;
use crate::timeline::Timeline;

/// Each path has this many standard normal numbers of its own, which say what kind of path it is.
pub(crate) const TRAITS: usize = 3;

/// The steps that a training walk takes before node 0.
pub(crate) const LEAD: usize = 2;

/// Paths of at most this many numbers in all are simply stored.
const STORED: usize = 1 << 23;

/// The compiled steps of a family of paths.
pub(crate) struct Walk {
    /// (traits, normals) ↦ the first state.
    start: Program<2>,
    /// (x, traits, normals) ↦ the next state.
    steps: Vec<Program<3>>,
}

/// One chunk of paths, with some of its states.
pub(crate) struct Trail {
    pub chunk: Chunk,
    pub purpose: Purpose,
    pub traits: Batch,
    /// States with their step numbers, which rise.
    known: Vec<(usize, Batch)>,
}

/// The step over `span`. A path's traits give the factor on its noise, and 1 if it follows the policy.
fn step(
    context: &Context,
    span: (f64, f64),
    policy: Option<&Timeline>,
    inflation: impl Fn(&Expr) -> Expr,
    is_steered: impl Fn(&Expr) -> Expr,
) -> Result<Function<3>> {
    let (step, m) = (context.equation.model.step(Scheme::SecondOrder, span.1)?, context.noise_modes());
    let policy = policy
        .filter(|_| context.is_controlled())
        .map(|policy| policy.at(context, policy.grid.position(span.0), 2))
        .transpose()?;
    Ok(Function::new([context.dimension(), TRAITS, step.inputs[2].width()], |[x, traits, normals]| {
        let control = policy.map_or(Expr::zeros(m), |policy| is_steered(traits) * policy.control(x));
        // Jumps have heavy tails, so their numbers and marks are inflated more.
        let (factor, is_brownian) = (inflation(traits), Expr::from(1.0).repeat(m).embed(0, normals.width()));
        let for_jumps = factor.pow(2.0).min(2.0);
        let inflated = (&is_brownian * factor + (1.0 - &is_brownian) * for_jumps) * normals;
        [steered(&step, span, x, &inflated, &control)]
    }))
}

impl Walk {
    fn new(
        context: &Context,
        spread: impl Fn(&Expr) -> Expr,
        count: usize,
        step: impl Fn(usize) -> Result<Function<3>> + Sync,
    ) -> Result<Self> {
        let start = Function::new([TRAITS, context.dimension()], |[traits, normals]| {
            [context.equation.problem.start.graph(&(spread(traits) * normals))]
        });
        let steps: Vec<_> = (0..count).into_par_iter().map(|j| Ok(step(j)?.compile())).collect();
        Ok(Self { start: start.compile(), steps: steps.into_iter().collect::<Result<_>>()? })
    }

    /// Paths that cover more than the forward law; node i is step [`LEAD`] + i.
    ///
    /// A quarter follow the policy throughout, a quarter never, and the rest from a random time on:
    /// that is where errors travel. Unless `reach` is 0, each path has its own size of noise, up to
    /// about that many times the true one, and starts up
    /// to two steps early or late, so that û is also right just around the law.
    pub fn training(context: &Context, grid: &Grid, policy: Option<&Timeline>, reach: f64) -> Result<Self> {
        let inflation = |traits: &Expr| {
            let size = traits.select([1]).min(2.0);
            if reach == 0.0 {
                1.0.into()
            } else {
                (0.1 * &size + 0.05).exp() + (reach - 1.0) * (0.5 + 0.5 * size).max(0.0).min(1.0)
            }
        };
        Self::new(context, inflation, LEAD + grid.steps, |j| {
            let span = grid.step(j.saturating_sub(LEAD), 1);
            let Function { inputs, outputs: [next] } = step(context, span, policy, inflation, |traits| {
                (span.0 / grid.horizon - 0.5 - 0.75 * traits.select([0])).step()
            })?;
            let [x, traits, _] = &inputs;
            let next = match [1.4, 0.67, -0.67, -1.4].get(j) {
                Some(&threshold) if reach > 0.0 => x + (traits.select([2]) - threshold).step() * (next - x),
                _ if j < LEAD => x.clone(),
                _ => next,
            };
            Ok(Function { inputs, outputs: [next] })
        })
    }

    /// Paths on the policy's grid, cut into `substeps`. Those for which `is_steered(traits)` is 1
    /// follow the policy from the mean of the start, and the others the forward law.
    pub fn judging(
        context: &Context,
        policy: &Timeline,
        substeps: usize,
        is_steered: impl Fn(&Expr) -> Expr + Sync,
    ) -> Result<Self> {
        let step =
            |j| step(context, policy.grid.step(j, substeps), Some(policy), |_| 1.0.into(), &is_steered);
        Self::new(context, |traits| 1.0 - is_steered(traits), substeps * policy.grid.steps, step)
    }

    /// The work of one path.
    pub fn cost(&self) -> f64 {
        self.steps.iter().map(|step| step.cost() as f64).sum()
    }

    /// Whether this many paths are few enough to store.
    pub fn can_store(&self, blocks: usize) -> bool {
        blocks * LANES * self.start.input_widths()[1] * self.steps.len() <= STORED
    }

    pub fn begin(&self, engine: &Engine, purpose: Purpose, chunk: Chunk) -> Trail {
        let [traits, normals] =
            [0, 1].map(|i| engine.normals(purpose, usize::MAX - i, &chunk, self.start.input_widths()[i]));
        let [x] = engine.run(&self.start, [&traits, &normals]);
        Trail { chunk, purpose, traits, known: vec![(0, x)] }
    }
}

impl Trail {
    /// Paths that leave the state `x` at step `first`, with other noise.
    pub fn branch(&self, purpose: Purpose, first: usize, x: Batch) -> Self {
        Self { chunk: self.chunk.clone(), purpose, traits: self.traits.clone(), known: vec![(first, x)] }
    }

    /// The states at step `target`. Later states are forgotten. Unless all are stored, it keeps one
    /// halfway to the target, again and again, so that N steps take log N memory and N log N time.
    pub fn state(&mut self, engine: &Engine, walk: &Walk, target: usize, stores_all: bool) -> &Batch {
        self.known.truncate(self.known.partition_point(|(step, _)| *step <= target));
        while let Some((from, x)) = self.known.last().filter(|(step, _)| *step < target) {
            let stop = if stores_all { from + 1 } else { (from + target).div_ceil(2) };
            let advance = |j: usize, x: &Batch| {
                let normals = engine.normals(self.purpose, j, &self.chunk, walk.steps[j].input_widths()[2]);
                let [next] = engine.run(&walk.steps[j], [x, &self.traits, &normals]);
                next
            };
            let x = (from + 1..stop).fold(advance(*from, x), |x, j| advance(j, &x));
            self.known.push((stop, x));
        }
        &self.known[self.known.len() - 1].1
    }
}
