//! A first round that starts where an earlier solution ended.

use super::checkpoint::Checkpoint;
use super::forecast::{Forecast, Judged, Work};
use super::limits::{Limits, UNIT};
use super::plan::{self, Decision, End, Round};
use crate::estimate::{Excess, Parts};
use crate::problem::Context;
use crate::settings::{Architecture, Sizes};
use crate::solution::Record;
use crate::value::{Features, Frames, Networks};

/// About the shares of a solve's work that its last round takes.
const LAST_ROUND: Work = Work { training: 0.4, probes: 0.1, value: 0.1 };

/// The factor on a loss that shows a guide to be of no use. It is half as much again in the misses.
const MISLED: f64 = 2.25;

/// About the work of its last round.
fn last_work(earlier: &Record) -> Work {
    let [training, probes, value] =
        [LAST_ROUND.training, LAST_ROUND.probes, LAST_ROUND.value].map(|share| share * earlier.work * UNIT);
    Work { training, probes, value }
}

/// The sizes that the plan would take next, had the earlier solve been asked for these settings.
fn next_sizes(earlier: &Record, first: &Sizes, limits: &Limits) -> Sizes {
    let (Record { estimate, sizes, .. }, settings) = (earlier, &limits.settings);
    let sizes = limits.within(Sizes {
        rules: first.rules.at_least(sizes.rules),
        precision: first.precision.max(sizes.precision),
        reach: sizes.reach.max(limits.least_reach),
        paths: Limits::first_paths(sizes.samples),
        ..*sizes
    });
    let noise = estimate.noise / settings.tolerance;
    // A tighter tolerance magnifies the probes' noise too, and wider networks would be a dear cure for that.
    let beyond_noise = |parts: Parts| {
        let training = (parts.training.powi(2) - parts.sampling.powi(2)).max(0.0).sqrt();
        Parts { training, ..parts }.in_quadrature()
    };
    let Excess { value, u, z } = estimate.excess(settings);
    let excess = Excess { value, u: beyond_noise(u), z: beyond_noise(z) };
    let judged = Judged { excess, noise, z: estimate.z.total, is_improving: false, is_worse: false };
    let round = Round { sizes, work: last_work(earlier), end: End::Judged(judged) };
    let Decision::Refine(next) = plan::decide(&[round], limits) else { return sizes };
    // The plan aims well below the tolerance. A solve from nothing would try its first sizes, which may do.
    let (steps, samples) = (sizes.steps.max(first.steps), sizes.samples.max(first.samples));
    let modest = limits.within(Sizes { steps, samples, ..sizes });
    let forecast = Forecast::new((sizes, judged), None, round.work, limits.order);
    let may_do = !next.trains_as(&sizes) && !modest.trains_as(&sizes) && forecast.of(&modest).excess <= 1.0;
    if may_do { modest } else { next }
}

impl Checkpoint {
    /// Gives a solve that has not begun the sizes of an earlier solution, and its networks too if they can
    /// be read in this problem. If it is the same problem and the plan would keep them, they are returned,
    /// to be judged again. Otherwise they only steer the paths and start the fits.
    pub(super) fn start_from(
        &mut self,
        earlier: &Record,
        (context, features, frames): (&Context, &Features, &Frames),
        limits: &Limits,
    ) -> Option<Networks> {
        let mut networks = earlier.networks.clone();
        networks.grid.horizon = context.horizon();
        let (suits, first) = (networks.suit(context, frames), self.sizes);
        let (network, is_ridge) = (earlier.sizes.network, earlier.sizes.network == Architecture::Ridge);
        let is_asked = earlier.settings.method == self.settings.method
            && self.settings.network.is_none_or(|asked| asked == network);
        // Another kind than the first was chosen for its own problem, and its sizes suit no other kind.
        if !is_asked || !(suits || is_ridge) {
            return None;
        }
        (self.sizes, self.is_cast) = (next_sizes(earlier, &first, limits), self.is_cast || !is_ridge);
        let tree = |problem, features| serde_json::to_value((problem, features)).ok();
        let is_same = tree(context.problem(), features)
            .is_some_and(|own| Some(own) == tree(&earlier.problem, &earlier.features));
        if is_same
            && suits
            && self.settings.seed == earlier.settings.seed
            && self.sizes.trains_as(&earlier.sizes)
        {
            // The plan forecasts the work of new networks from that of these.
            self.work.training = last_work(earlier).training;
            return Some(networks);
        }
        // This problem's formulas may ask for more steps.
        (self.sizes.steps, self.sizes.substeps) =
            (self.sizes.steps.max(first.steps), self.sizes.substeps.max(first.substeps));
        self.policy =
            (suits && (earlier.estimate.z.total < 1.0 || context.has_controls())).then(|| networks.clone());
        if self.policy.is_none() {
            self.sizes.reach = first.reach;
        }
        if suits && self.sizes.width >= earlier.sizes.width && !networks.is_stationary {
            self.terminal = networks.nodes.first().cloned();
            // A ridge network's fits are a small part of a round, and start better from the next node.
            let pays = !is_ridge && self.sizes.width == earlier.sizes.width;
            self.guide = pays.then_some(networks);
        }
        None
    }
}

/// Whether the last fit, which started from the guide, ended so far above the guide's own loss there
/// that the problem is too different for it.
pub(super) fn misleads(guide: &Networks, networks: &Networks) -> bool {
    let (grid, Some(last)) = (&networks.grid, networks.nodes.last()) else { return false };
    let node = grid.steps() + 1 - networks.nodes.len();
    let own = if node == grid.steps() { &guide.nodes[0] } else { guide.near(grid.time(node as f64)) };
    last.loss > MISLED * own.loss
}
