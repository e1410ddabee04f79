//! What a way to train a node must provide.

use crate::backend::Engine;
use crate::error::Result;
use crate::problem::Context;
use crate::scheme::Coverage;
use crate::settings::{Dbdp, Sizes};
use crate::value::{Approximation, Fence, Fitted, Frames, Net, Networks, Node, Training};

/// What stays fixed during one pass from T to 0.
#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub context: &'a Context,
    pub frames: &'a Frames,
    pub coverage: &'a Coverage,
    pub engine: &'a Engine,
    pub settings: &'a Dbdp,
    pub sizes: &'a Sizes,
    /// The fewest draws of the noise in a label.
    pub draws: usize,
    /// Networks that are already near the answer, to start the fits from.
    pub guide: Option<&'a Networks>,
    /// The networks whose feedback steers the training paths.
    pub policy: Option<&'a Networks>,
}

impl<'a> Pass<'a> {
    /// The policy, unless the paths keep to the forward law.
    pub fn policy(self) -> Option<Approximation<'a>> {
        self.policy.filter(|_| self.sizes.reach > 0.0).map(|networks| self.approximation(networks))
    }

    pub fn approximation(self, networks: &'a Networks) -> Approximation<'a> {
        Approximation { context: self.context, frames: self.frames, networks }
    }
}

/// A method: how it trains a node, and what that asks of the grid and the samples.
pub(crate) trait Trainer: Sync {
    /// The sizes of a first round, from those that suit regression.
    fn first_sizes(&self, sizes: Sizes) -> Sizes;

    /// The evenness of its time grid.
    fn evenness(&self, context: &Context) -> f64;

    /// The order of its error in the time step.
    fn order(&self, context: &Context) -> f64;

    /// The blocks of training states at each node.
    fn blocks(&self, sizes: &Sizes, dimension: usize) -> usize;

    /// The node at T. `before` is that of the last round. It gives nothing if a number stops being finite.
    fn terminal(&self, pass: Pass, training: &Training, before: Option<&Node>)
    -> Result<Option<Fitted<Net>>>;

    /// The node before those of `later`, which it leaves as they are.
    fn node(&self, pass: Pass, training: &Training, later: &mut Networks) -> Result<Option<Fitted<Net>>>;
}

/// A node that holds a fitted network.
pub(super) fn node_of(fitted: Fitted<Net>, training: &Training) -> Node {
    let Fitted { network, law, size, loss, .. } = fitted;
    Node { net: network, fence: Fence::around(training, &law), law, size, loss }
}
