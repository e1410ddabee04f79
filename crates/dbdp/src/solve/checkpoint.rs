//! A solve that is under way, and what it reports.

use serde::{Deserialize, Serialize};

use super::forecast::Work;
use super::plan::Round;
use crate::error::{Error, Result};
use crate::estimate::{Estimate, Excess, Findings};
use crate::problem::Fingerprint;
use crate::settings::{Dbdp, Sizes};
use crate::value::{Networks, Node};

/// What a solve reports as it goes.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// One more node of a round is trained. A round has `sizes.steps` + 1 of them.
    Trained {
        /// The round, counted from 0.
        round: usize,
        /// Its sizes.
        sizes: &'a Sizes,
        /// How many of its nodes are trained.
        nodes: usize,
        /// The loss at this node.
        loss: f64,
        /// Everything needed to go on from here.
        checkpoint: &'a Checkpoint,
    },
    /// A round's errors are estimated.
    Estimated {
        /// The round.
        round: usize,
        /// Its estimate.
        estimate: &'a Estimate,
    },
    /// A round diverged, and is tried again with safer sizes.
    Retrying(&'a Error),
}

/// Networks, with what is known of them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Answer {
    pub networks: Networks,
    pub sizes: Sizes,
    pub findings: Findings,
    pub estimate: Estimate,
    /// What further rounds could lower.
    pub excess: Excess,
}

/// A solve that is under way. Resuming from it gives the same bits as an unbroken solve.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    pub(super) problem: Fingerprint,
    pub(super) settings: Dbdp,
    /// The rounds that have ended.
    pub(super) rounds: Vec<Round>,
    /// The sizes, the networks and the work of the round that is under way.
    pub(super) sizes: Sizes,
    pub(super) networks: Networks,
    pub(super) work: Work,
    pub(super) best: Option<Answer>,
    /// The networks whose feedback steers the training paths.
    pub(super) policy: Option<Networks>,
    /// The last fit of φ, which starts the next.
    pub(super) terminal: Option<Node>,
    /// Whether the kind of network is settled.
    pub(super) is_cast: bool,
    /// In a solve that starts from a solution, the networks that start this round's fits.
    pub(super) guide: Option<Networks>,
}

impl Checkpoint {
    /// This checkpoint, unless it is of another problem or other settings than a `fresh` one.
    pub(super) fn in_place_of(self, fresh: &Self) -> Result<Self> {
        if !self.problem.agrees_with(&fresh.problem) {
            return Err(Error::OtherProblem);
        }
        if self.settings != (Dbdp { max_time: self.settings.max_time, ..fresh.settings.clone() }) {
            return Err(Error::OtherSettings);
        }
        Ok(self)
    }
}
