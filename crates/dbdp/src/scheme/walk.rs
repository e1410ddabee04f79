//! Forward paths that can be read backwards without being stored.

use hilbert::LANES;
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;

use super::coverage::Coverage;
use super::exploration::{Path, Traits};
use super::transition::Transition;
use crate::backend::{Batch, Chunk, Engine, Purpose};
use crate::error::Result;
use crate::problem::Context;
use crate::value::{Approximation, Grid};

/// The steps that a training walk takes before node 0.
pub(crate) const LEAD: usize = 2;

/// A training path takes each of the first steps if its `delay` is above this. So half are on time,
/// and the rest one or two steps early or late.
const DELAYS: [f64; 2 * LEAD] = [1.4, 0.67, -0.67, -1.4];

/// The spread of the logarithm of a training path's size of noise.
const INFLATION: f64 = 0.1;

/// The reach at which controls are shaken by their whole amplitude.
pub(crate) const EXPLORING: f64 = 4.0;

/// The share of an infinite horizon's stand-in over which training states are pooled.
pub(crate) const POOLED: f64 = 0.7;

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
pub(crate) struct Walkers {
    pub chunk: Chunk,
    pub purpose: Purpose,
    pub traits: Batch,
    /// States with their step numbers, which rise.
    known: Vec<(usize, Batch)>,
}

/// The graph of the feedback of `policy` at time `t`, or of none.
fn feedback(context: &Context, policy: Option<Approximation>, t: f64, x: &Expr) -> Result<Expr> {
    match policy.filter(|_| context.driver.is_controlled()) {
        Some(policy) => Ok(policy.feedback(t)?.call([x])[0].clone()),
        None => Ok(context.idle()),
    }
}

/// The `next` state, unless that is beyond the exit. The path then stays, since û is needed only inside.
fn within(context: &Context, t: f64, x: &Expr, next: Expr) -> Expr {
    match context.is_inside(t, &next) {
        always if always.as_constant() == Some(&[1.0]) => next,
        is_inside => x + is_inside * (next - x),
    }
}

impl Walk {
    /// `step(j, x, traits)` gives the normals of step `j` and the next state.
    fn new(
        context: &Context,
        spread: impl Fn(&Traits) -> Expr,
        count: usize,
        step: impl Fn(usize, &Expr, &Traits) -> Result<[Expr; 2]> + Sync,
    ) -> Result<Self> {
        let start = Function::new([Traits::NORMALS, context.dimension()], |[traits, normals]| {
            let start =
                |normals: &Expr| context.problem().start.graph(&(spread(&Traits::of(traits)) * normals));
            [start(&(context.is_inside(0.0, &start(normals)) * normals))]
        });
        let compile = |j| {
            let [x, traits] = [context.dimension(), Traits::NORMALS].map(Expr::input);
            let [normals, next] = step(j, &x, &Traits::of(&traits))?;
            Ok(Function { inputs: [x, traits, normals], outputs: [next] }.compile())
        };
        let steps: Vec<_> = (0..count).into_par_iter().map(compile).collect();
        Ok(Self { start: start.compile(), steps: steps.into_iter().collect::<Result<_>>()? })
    }

    /// Paths that cover more than the forward law; node i is step [`LEAD`] + i.
    ///
    /// Unless `reach` is 0, each path has its own size of noise, up to about that many times the true one,
    /// and may start early or late, so that û is also right just around the law. With controls, `reach`
    /// is how hard those are shaken.
    pub fn training(
        context: &Context,
        grid: &Grid,
        coverage: &Coverage,
        policy: Option<Approximation>,
        reach: f64,
    ) -> Result<Self> {
        let loudest = if context.has_controls() { 1.0 } else { reach };
        let inflation = |traits: &Traits| {
            let size = traits.size.min(2.0);
            let mild = (INFLATION * (&size + 0.5)).exp();
            if reach == 0.0 {
                1.0.into()
            } else {
                mild + (loudest - 1.0) * (0.5 + 0.5 * size).max(0.0).min(1.0)
            }
        };
        Self::new(context, inflation, LEAD + grid.steps(), |j, x, traits| {
            let i = j.saturating_sub(LEAD) as f64;
            let transition = Transition::new(context, grid.span(i, i + 1.0), coverage)?;
            let normals = Expr::input(
                transition.normals() + coverage.pace.as_ref().map_or(0, |pace| pace.amplitude.len()),
            );
            let is_diffusive =
                Expr::from(1.0).repeat(transition.diffusive_normals()).embed(0, normals.width());
            let inflated = (1.0 + is_diffusive * (inflation(traits) - 1.0)) * &normals;
            let feedback = policy.map(|_| feedback(context, policy, transition.t, x)).transpose()?;
            let path = Path { context, coverage, transition: &transition, x, traits, feedback };
            let mut next = match &coverage.pace {
                Some(pace) => path.shaken(pace, reach / EXPLORING, &inflated, &normals),
                None => path.along_routes(&inflated),
            };
            if context.problem().is_endless {
                // Each path stops at a time of its own, so that the last states are from all times.
                next = x + (POOLED * traits.route.square() - transition.t / grid.horizon).step() * (next - x);
            }
            next = within(context, transition.t + transition.h, x, next);
            let next = match DELAYS.get(j) {
                Some(&least) if reach > 0.0 => x + (&traits.delay - least).step() * (next - x),
                _ if j < LEAD => x.clone(),
                _ => next,
            };
            Ok([normals, next])
        })
    }

    /// Paths through these positions of the policy's grid. Those for which `is_steered(traits)` is 1
    /// follow the policy from the mean of the start, and the others the forward law. With controls, those
    /// follow the policy too, from the whole start.
    pub fn judging(
        policy: Approximation,
        positions: &[f64],
        coverage: &Coverage,
        is_steered: impl Fn(&Traits) -> Expr + Sync,
    ) -> Result<Self> {
        let context = policy.context;
        Self::new(
            context,
            |traits| 1.0 - is_steered(traits),
            positions.len() - 1,
            |j, x, traits| {
                let transition =
                    Transition::new(context, policy.grid().span(positions[j], positions[j + 1]), coverage)?;
                let normals = Expr::input(transition.normals());
                let share = if context.has_controls() { 1.0.into() } else { is_steered(traits) };
                let control = share * feedback(context, Some(policy), transition.t, x)?;
                let next = transition.steered(x, &normals, &control, &0.0.into());
                Ok([normals, within(context, transition.t + transition.h, x, next)])
            },
        )
    }

    /// The work of building it, and of drawing this many paths.
    pub fn work(&self, engine: &Engine, paths: f64) -> f64 {
        self.steps.iter().map(|step| Engine::work_to_build(step) + paths * engine.work_to_run(step)).sum()
    }

    /// Whether this many paths are few enough to store.
    pub fn can_store(&self, blocks: usize) -> bool {
        blocks * LANES * self.start.input_widths()[1] * self.steps.len() <= STORED
    }

    pub fn begin(&self, engine: &Engine, purpose: Purpose, chunk: Chunk) -> Walkers {
        let [traits, normals] =
            [0, 1].map(|i| engine.normals(purpose, usize::MAX - i, &chunk, self.start.input_widths()[i]));
        let [x] = engine.run(&self.start, [&traits, &normals]);
        Walkers { chunk, purpose, traits, known: vec![(0, x)] }
    }
}

impl Walkers {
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
