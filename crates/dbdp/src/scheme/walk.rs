//! Forward paths that can be read backwards without being stored.

use hilbert::LANES;
use hilbert_expr::{Expr, Function, Program};
use rayon::prelude::*;

use super::coverage::Coverage;
use super::routes::{Mixture, Route};
use super::transition::{Transition, uniform};
use crate::backend::{Batch, Chunk, Engine, Purpose};
use crate::error::Result;
use crate::problem::{Context, Unknowns};
use crate::value::{Approximation, Grid};

/// The steps that a training walk takes before node 0.
pub(crate) const LEAD: usize = 2;

/// A training path takes each of the first steps if its `delay` is above this. So half are on time,
/// and the rest one or two steps early or late.
const DELAYS: [f64; 2 * LEAD] = [1.4, 0.67, -0.67, -1.4];

/// The spread of the logarithm of a training path's size of noise.
const INFLATION: f64 = 0.1;

/// The share of the training paths that follow routes of one kind.
const ON_ROUTES: f64 = 1.0 / 3.0;

/// The spread of the factor on a training path's route, so that some fall short and some go beyond.
const VIGOUR: f64 = 0.25;

/// Paths of at most this many numbers in all are simply stored.
const STORED: usize = 1 << 23;

/// The numbers that a path keeps throughout, which say what kind of path it is.
pub(crate) struct Traits {
    /// Standard normal numbers.
    pub steering: Expr,
    size: Expr,
    delay: Expr,
    vigour: Expr,
    /// A uniform number.
    pub route: Expr,
}

impl Traits {
    /// The standard normal numbers that they are made from.
    pub const NORMALS: usize = 6;

    pub fn of(normals: &Expr) -> Self {
        let [steering, size, delay, vigour] = [0, 1, 2, 3].map(|k| normals.select([k]));
        Self { steering, size, delay, vigour, route: uniform(normals, 4) }
    }
}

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
        Some(policy) => Ok(policy.at(policy.grid().position(t), 2)?.control(x)),
        None => Ok(context.driver.zero().z),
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
            [context.problem().start.graph(&(spread(&Traits::of(traits)) * normals))]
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
    /// A quarter follow the policy throughout, a quarter never, and the rest from a random time on:
    /// that is where errors travel. Until then, some follow the scouts' routes. Unless `reach` is 0,
    /// each path has its own size of noise, up to about that many times the true one, and may start
    /// early or late, so that û is also right just around the law.
    pub fn training(
        context: &Context,
        grid: &Grid,
        coverage: &Coverage,
        policy: Option<Approximation>,
        reach: f64,
    ) -> Result<Self> {
        let inflation = |traits: &Traits| {
            let size = traits.size.min(2.0);
            let mild = (INFLATION * (&size + 0.5)).exp();
            if reach == 0.0 {
                1.0.into()
            } else {
                mild + (reach - 1.0) * (0.5 + 0.5 * size).max(0.0).min(1.0)
            }
        };
        Self::new(context, inflation, LEAD + grid.steps(), |j, x, traits| {
            let i = j.saturating_sub(LEAD) as f64;
            let (span, m, driver) = (grid.span(i, i + 1.0), context.noise_modes(), &context.driver);
            let transition = Transition::new(context, span, coverage)?;

            let along = |routes: &[Route], choice: &Expr| {
                let learnable = routes.iter().filter(|route| route.is_learnable);
                (1.0 + VIGOUR * &traits.vigour)
                    * Mixture::new(learnable, ON_ROUTES, span, m).vector(choice, &0.0.into())
            };
            let control = |z: Expr| driver.slopes(&span.0.into(), x, &Unknowns { z, ..driver.zero() }).z;
            let to_well = match along(&coverage.wells, &(1.0 - &traits.route)) {
                z if z.is_zero() => z,
                z => control(z) - control(driver.zero().z),
            };
            // The normal law has its quartiles at about ± 2/3.
            let is_steered = (span.0 / grid.horizon - 0.5 - 0.75 * &traits.steering).step();
            let steered = match policy {
                Some(_) => {
                    &is_steered * feedback(context, policy, span.0, x)? + (1.0 - &is_steered) * to_well
                }
                None => to_well,
            };

            let normals = Expr::input(transition.normals());
            let is_diffusive =
                Expr::from(1.0).repeat(transition.diffusive_normals()).embed(0, normals.width());
            let inflated = (1.0 + is_diffusive * (inflation(traits) - 1.0)) * &normals;
            let next = transition.next(x, &inflated, &(steered + along(&coverage.rare, &traits.route)));
            let next = match DELAYS.get(j) {
                Some(&least) if reach > 0.0 => x + (&traits.delay - least).step() * (next - x),
                _ if j < LEAD => x.clone(),
                _ => next,
            };
            Ok([normals, next])
        })
    }

    /// Paths through these positions of the policy's grid. Those for which `is_steered(traits)` is 1
    /// follow the policy from the mean of the start, and the others the forward law.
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
                let control = is_steered(traits) * feedback(context, Some(policy), transition.t, x)?;
                Ok([normals.clone(), transition.next(x, &normals, &control)])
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
