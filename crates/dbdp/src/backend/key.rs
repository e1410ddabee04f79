//! Which random numbers go where.

use stochastic::Stream;

/// What random numbers are for. No two purposes share any.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Training,
    Labels,
    Units,
    Adam { iteration: usize },
    Value { rung: usize },
    Route { route: usize },
    Probes,
    Branch { substeps: usize, probe: usize, branch: usize },
    Cost,
}

/// The key of a [`Stream`], less the number of its block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Key {
    pub seed: u64,
    pub purpose: u64,
    pub step: usize,
}

impl Key {
    pub fn new(seed: u64, round: usize, purpose: Purpose, step: usize) -> Self {
        let (kind, detail) = match purpose {
            Purpose::Training => (0, 0),
            Purpose::Labels => (1, 0),
            Purpose::Units => (2, 0),
            Purpose::Adam { iteration } => (3, iteration),
            Purpose::Value { rung } => (4, rung),
            Purpose::Probes => (5, 0),
            Purpose::Branch { substeps, probe, branch } => (6, substeps | probe << 8 | branch << 16),
            Purpose::Cost => (7, 0),
            Purpose::Route { route } => (8, route),
        };
        // `stochastic` keeps the purposes below 16 for its own simulations.
        Self { seed, purpose: (16 + kind) | (round as u64) << 8 | (detail as u64) << 24, step }
    }

    pub fn stream(self, block: usize) -> Stream {
        Stream::new(self.seed, self.purpose, self.step, block)
    }
}
