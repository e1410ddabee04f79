//! The backward loop, which both methods share.

use hilbert::LANES;
use hilbert_expr::{Expr, Function};
use rayon::prelude::*;

use crate::context::Context;
use crate::engine::{Batch, Chunk, Engine, Purpose};
use crate::grid::Grid;
use crate::label::Step;
use crate::timeline::{Node, Timeline};
use crate::walk::{LEAD, Trail, Walk};
use crate::{Dbdp, Error, Method, Result, Sizes};

/// What stays fixed during one pass from T to 0.
pub(crate) struct Stage<'a> {
    pub context: &'a Context,
    pub engine: &'a Engine,
    pub settings: &'a Dbdp,
    pub sizes: Sizes,
    pub grid: Grid,
}

/// One pass from T to 0, a node at a time.
pub(crate) struct Backward<'a> {
    stage: &'a Stage<'a>,
    walk: Walk,
    trails: Vec<Trail>,
}

impl Stage<'_> {
    /// The blocks of training states at each node.
    pub fn blocks(&self) -> usize {
        let blocks = self.sizes.samples.div_ceil(LANES);
        match self.settings.method {
            Method::Default => blocks,
            // Adam goes round a pool of batches, with new noise each time.
            Method::Paper => {
                blocks * self.sizes.iterations.min((1 << 16) / blocks / self.context.dimension()).max(1)
            }
        }
    }

    pub fn chunks(&self) -> Vec<Chunk> {
        self.engine.training_chunks(self.blocks())
    }

    /// The network of φ. Labels use φ itself, but this starts the next fit, and serves between the nodes.
    fn terminal_node(&self, states: &[Batch], before: Option<&Node>) -> Result<Option<(Node, f64)>> {
        let context = self.context;
        let [x, normals] = [context.dimension(), context.noise_modes()].map(Expr::input);
        let label = Function { outputs: context.equation.terminal.call([&x]), inputs: [x, normals] };
        let frame = context.features.at(self.grid.horizon)?;
        let fit =
            |start| self.regress(self.grid.steps, &frame, &label, states, start, 6 * self.sizes.iterations);
        let Some((node, work)) = fit(before.map_or(&[], std::slice::from_ref))? else { return Ok(None) };
        // A fit that gains little from more units is in a local minimum, which a fresh one may miss.
        let is_stuck = before.is_some_and(|before| node.loss > 0.3 * before.loss)
            && node.loss.sqrt() > self.settings.tolerance
            && !context.equation.problem.is_rough();
        Ok(Some(match if is_stuck { fit(&[])? } else { None } {
            Some((fresh, more)) => (if fresh.loss < node.loss { fresh } else { node }, work + more),
            None => (node, work),
        }))
    }

    /// The default method's node `i` before T, and the work that it took.
    fn default_node(
        &self,
        i: usize,
        timeline: &mut Timeline,
        states: &[Batch],
    ) -> Result<Option<(Node, f64)>> {
        let (context, last) = (self.context, self.grid.steps);
        // The units of φ's network have yet to turn to where u bends, and what they miss meanwhile stays.
        let novelty = 0.6f64.powi((last - 1 - i) as i32);
        let iterations = (self.sizes.iterations as f64 * (1.0 + 4.0 * novelty)) as usize;
        // No control variate follows a kink or a jump, so labels that land on one are far noisier.
        let most = if context.equation.problem.is_rough() { (last / 3).clamp(2, 8) } else { 1 };
        let draws = ((most as f64 * novelty * novelty) as usize).max(1);
        let train = |timeline: &Timeline, guess: &[(f64, usize)]| {
            let guess = timeline.blend(context, i as f64, guess)?;
            let label = Step::new(&guess, &timeline.at(context, (i + 1) as f64, 1)?)?.mean_label(draws);
            self.regress(i, &guess.frame, &label, states, &timeline.nodes, iterations)
        };
        // The guess must be good to O(h²). It is extrapolated, or else comes from a first attempt.
        if i + 1 + usize::from(context.equation.problem.is_rough()) < last {
            return train(timeline, &[(2.0, i + 1), (-1.0, i + 2)]);
        }
        let first = train(timeline, &[(1.0, i + 1)])?;
        let Some((node, work)) = first.clone().filter(|_| context.needs_guess()) else { return Ok(first) };
        timeline.nodes.push(node);
        let second = train(timeline, &[(1.0, i)]);
        timeline.nodes.pop();
        Ok(second?.map(|(node, more)| (node, work + more)))
    }
}

impl<'a> Backward<'a> {
    /// Draws the starts of the training paths, some of which follow the feedback of `policy`.
    pub fn new(stage: &'a Stage<'a>, policy: Option<&Timeline>) -> Result<Self> {
        let walk = Walk::training(stage.context, &stage.grid, policy, stage.sizes.reach)?;
        let trails = stage
            .chunks()
            .into_par_iter()
            .map(|chunk| walk.begin(stage.engine, Purpose::Training, chunk))
            .collect();
        Ok(Self { stage, walk, trails })
    }

    /// Trains the latest node that the timeline lacks, and returns the work that it took. The fit
    /// of φ starts from `first`.
    pub fn train(&mut self, timeline: &mut Timeline, first: Option<&Node>) -> Result<f64> {
        let Self { stage, walk, trails } = self;
        let (steps, stores_all) = (stage.grid.steps, walk.can_store(stage.blocks()));
        let i = steps - timeline.nodes.len();
        let states: Vec<_> = trails
            .par_iter_mut()
            .map(|trail| trail.state(stage.engine, walk, LEAD + i, stores_all).clone())
            .collect();
        let trained = match stage.settings.method {
            Method::Default if i == steps => stage.terminal_node(&states, first)?,
            Method::Default => stage.default_node(i, timeline, &states)?,
            Method::Paper => stage.paper_node(i, timeline, states)?,
        };
        let cause = "either u is infinite there, as it can be when ψ grows faster than linearly in y, or the driver needs more time steps";
        let (node, work) =
            trained.ok_or(Error::Diverged { time: stage.grid.time(i as f64), step: i, steps, cause })?;
        timeline.nodes.push(node);
        let repeats = if stores_all { 1.0 } else { 1.0 + (steps as f64).log2() / 2.0 };
        Ok(work + repeats * walk.cost() / steps as f64 * (stage.blocks() * LANES) as f64)
    }
}
