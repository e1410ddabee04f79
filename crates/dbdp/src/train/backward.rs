//! One pass from T to 0, a node at a time.

use hilbert::LANES;
use rayon::prelude::*;

use super::algorithm_1::Algorithm1;
use super::regression::Regression;
use super::trainer::{Pass, Trainer, node_of};
use crate::backend::Purpose;
use crate::error::{Error, Result};
use crate::scheme::{LEAD, Walk, Walkers};
use crate::settings::Method;
use crate::value::{Grid, Networks, Node, Training};

/// The one place where the method is chosen.
pub(crate) fn trainer(method: Method) -> &'static dyn Trainer {
    match method {
        Method::Default => &Regression,
        Method::Paper => &Algorithm1,
    }
}

pub(crate) struct Backward<'a> {
    pass: Pass<'a>,
    /// The blocks of training paths on all ranks.
    blocks: usize,
    walk: Walk,
    walkers: Vec<Walkers>,
}

impl<'a> Backward<'a> {
    /// Draws the starts of the training paths. Unless they keep to the forward law, some follow the
    /// feedback of the pass's policy.
    pub fn new(pass: Pass<'a>, grid: &Grid) -> Result<Self> {
        let Pass { context, engine, sizes, .. } = pass;
        let walk = Walk::training(context, grid, pass.coverage, pass.policy(), sizes.reach)?;
        let blocks = trainer(pass.settings.method).blocks(sizes, context.dimension());
        let begin = |chunk| walk.begin(engine, Purpose::Training, chunk);
        let walkers = engine.training_chunks(blocks).into_par_iter().map(begin).collect();
        Ok(Self { pass, blocks, walk, walkers })
    }

    /// Trains the latest node that the networks lack, and returns the work that it took. The node at
    /// T starts from `before`.
    pub fn train(&mut self, networks: &mut Networks, before: Option<&Node>) -> Result<f64> {
        let (pass, blocks, walk, steps) = (self.pass, self.blocks, &self.walk, networks.grid.steps());
        let (Pass { context, engine, settings, sizes, .. }, stores_all) =
            (pass, walk.can_store(blocks) && !pass.context.problem().is_endless);
        let node = steps - networks.nodes.len();
        let t = networks.grid.time(node as f64);
        let pooled = if context.problem().is_endless { steps } else { node };
        let state = |walkers: &mut Walkers| walkers.state(engine, walk, LEAD + pooled, stores_all).clone();
        let states = self.walkers.par_iter_mut().map(state).collect();
        let (frame, chunks) = (pass.frames.at(t)?, engine.training_chunks(blocks));
        let training = Training {
            context,
            engine,
            settings,
            sizes,
            pace: pass.coverage.pace.as_ref(),
            node,
            t,
            frame,
            blocks,
            chunks,
            states,
        };

        let trainer = trainer(settings.method);
        let (fitted, part) = if node == steps {
            (trainer.terminal(pass, &training, before)?, "terminal or the forward equation")
        } else {
            (trainer.node(pass, &training, networks)?, "driver or the forward equation")
        };
        let fitted = fitted.ok_or(Error::Diverged { time: t, steps, part })?;
        let redraws = if stores_all { 1.0 } else { 1.0 + (steps as f64).log2() / 2.0 };
        let work = fitted.work + walk.work(engine, redraws * (blocks * LANES) as f64) / steps as f64;
        networks.nodes.push(node_of(fitted, &training));
        Ok(work)
    }
}
