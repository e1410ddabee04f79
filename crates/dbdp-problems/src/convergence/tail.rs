//! What a file's formulas put beyond the modes that are solved, from plain paths at many more.

use dbdp::{Kolmogorov, Term, Variable};
use rayon::prelude::*;

use super::limit::{FASTEST_RATIO, SLOWEST_RATIO, remainder};
use super::paths::{PAIRS, PlainPaths, Worth};

/// The levels end before they pass these modes, or these multiply-adds for one block of paths. Either
/// takes some tenths of a second.
const MOST_MODES: usize = 4097;
const MOST_WORK: f64 = 4e9;

/// A cheaper level has as many blocks as these multiply-adds pay for. Dear ones need only one, since
/// a change that is spread over many modes varies little from path to path.
const WORK: f64 = 3e7;

/// More blocks would sharpen a change that need only be known to a few tenths.
const MOST_BLOCKS: usize = 8;

/// A change below this share of the cost may be the error of a quadrature rule, which need not shrink.
const NEGLIGIBLE: f64 = 1e-6;

/// The last change is compared with this many before it, since those of a series with signs rise and fall.
const COMPARED: usize = 3;

/// A part of a problem that can keep its value from having a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// `noise` and `diffusion`.
    Noise,
    /// `[jumps]`.
    Jumps,
    /// `state` and `velocity`.
    Start,
    /// `drift`.
    Drift,
    /// `terminal`, `driver` and `obstacle`.
    Costs,
}

impl Cause {
    /// The problem with this part of its forward equation taken out.
    fn removed_from(self, problem: &Kolmogorov) -> Kolmogorov {
        let mut problem = problem.clone();
        match self {
            Self::Noise => problem.spde.diffusion = 0.0 * Term::from(Variable::Wk),
            Self::Jumps => problem.spde.jumps = None,
            Self::Start => problem.start.mean.fill(0.0),
            Self::Drift => problem.spde.drift = 0.0.into(),
            Self::Costs => {}
        }
        problem
    }
}

/// What one doubling of the modes does to the value.
pub(super) struct Change {
    /// The modes after it.
    pub modes: usize,
    /// The size of the change in the cost, plus that of a control's gain from the new modes.
    pub size: f64,
    /// Twice the standard error of that.
    pub error: f64,
    /// The size below which it is [`NEGLIGIBLE`].
    floor: f64,
    /// What each pair of paths gives for `size`.
    samples: Vec<f64>,
}

/// The mean and twice its standard error.
fn mean_and_error(samples: &[f64]) -> (f64, f64) {
    let count = samples.len() as f64;
    let mean = samples.iter().sum::<f64>() / count;
    let variance = samples.iter().map(|sample| (sample - mean).powi(2)).sum::<f64>() / (count - 1.0);
    (mean, 2.0 * (variance / count).sqrt())
}

impl Change {
    /// Nothing, if a path is not finite.
    fn between(coarse: &[Worth], fine: &[Worth], modes: usize) -> Option<Self> {
        let over_pairs = |sample: fn(&Worth, &Worth, usize) -> f64| {
            let pairs = coarse
                .iter()
                .zip(fine)
                .flat_map(|(coarse, fine)| (0..PAIRS).map(move |i| sample(coarse, fine, i)));
            pairs.collect::<Vec<_>>()
        };
        let costs =
            over_pairs(|coarse, fine, i| fine.cost[i].midpoint(fine.cost[PAIRS + i]) - coarse.cost[i]);
        let gains = over_pairs(|_, fine, i| fine.gain[i].midpoint(fine.gain[PAIRS + i]));
        let [cost_sign, gain_sign] = [&costs, &gains].map(|samples| samples.iter().sum::<f64>().signum());
        let samples: Vec<_> =
            costs.iter().zip(gains).map(|(cost, gain)| cost_sign * cost + gain_sign * gain).collect();
        let (size, error) = mean_and_error(&samples);
        let (scale, _) = mean_and_error(&over_pairs(|coarse, _, i| coarse.cost[i].abs()));
        (size + error).is_finite().then_some(Self { modes, size, error, floor: NEGLIGIBLE * scale, samples })
    }

    /// Whether it is beyond doubt above a multiple of another. The two share their paths, and so
    /// much of their error.
    fn exceeds(&self, factor: f64, other: &Self) -> bool {
        let gaps: Vec<_> =
            self.samples.iter().zip(&other.samples).map(|(own, other)| own - factor * other).collect();
        let (gap, error) = mean_and_error(&gaps);
        gap > error
    }
}

fn modes(problem: &Kolmogorov) -> usize {
    problem.spde.noise_dimension()
}

fn run(paths: &PlainPaths) -> Vec<Worth> {
    let blocks = ((WORK / paths.work()) as usize).clamp(1, MOST_BLOCKS);
    (0..blocks).into_par_iter().map(|index| paths.block(index)).collect()
}

/// The changes from each level to the next.
pub(super) struct Tail {
    changes: Vec<Change>,
    /// The two finest levels that were read.
    finest: Vec<Kolmogorov>,
}

impl Tail {
    /// Reads levels with doubling modes: past `solved` modes, and then as far as is cheap.
    pub fn of(levels: impl IntoIterator<Item = Kolmogorov>, solved: usize) -> Self {
        let (mut tail, mut coarse) = (Self { changes: Vec::new(), finest: Vec::new() }, Vec::new());
        let (mut is_extra, mut known) = (false, Vec::new());
        for problem in levels {
            let Ok(paths) = PlainPaths::new(&problem, &mut known) else { break };
            let (fine, modes) = (run(&paths), modes(&problem));
            if !coarse.is_empty() {
                let Some(change) = Change::between(&coarse, &fine, modes) else { break };
                tail.changes.push(change);
            }
            coarse = fine;
            tail.finest = tail.finest.pop().into_iter().chain([problem]).collect();
            if modes > solved && (2 * modes > MOST_MODES || 2.0 * paths.work() > MOST_WORK) {
                // One more level tells a feature in the last doubling from changes that never end.
                if is_extra || tail.last_ratio() <= SLOWEST_RATIO {
                    break;
                }
                is_extra = true;
            }
        }
        tail
    }

    /// The most modes that were read.
    pub fn reach(&self) -> usize {
        self.changes.last().map_or(0, |change| change.modes)
    }

    /// The doubling that ends at these modes.
    pub fn change(&self, modes: usize) -> Option<&Change> {
        self.changes.iter().find(|change| change.modes == modes)
    }

    /// How much all the modes after these may change the value.
    pub fn beyond(&self, modes: usize) -> f64 {
        let later = || self.changes.iter().filter(|change| change.modes > modes);
        let read = later().map(|change| change.size).sum::<f64>()
            + later().map(|change| change.error).fold(0.0, f64::hypot);
        let ratio = self.last_ratio().clamp(FASTEST_RATIO, SLOWEST_RATIO);
        read + later().next_back().map_or(0.0, |last| last.size * remainder(ratio))
    }

    /// The last change over the one before, or 0 if the last is negligible or lost in its error.
    fn last_ratio(&self) -> f64 {
        match &self.changes[..] {
            [.., before, last] if last.size > last.floor.max(last.error) => last.size / before.size,
            _ => 0.0,
        }
    }

    /// The last change, if it is beyond doubt that the changes up to it do not shrink.
    pub fn unending(&self) -> Option<&Change> {
        let (last, earlier) = self.changes.split_last().filter(|(_, earlier)| !earlier.is_empty())?;
        let mut compared = earlier.iter().rev().take(COMPARED).zip(1..);
        let keeps_up =
            compared.all(|(before, doublings)| last.exceeds(SLOWEST_RATIO.powi(doublings), before));
        (keeps_up && last.size > last.floor).then_some(last)
    }

    /// The part that a `change` between the two finest levels comes from: the first without which
    /// little of it is left, or else the one without which least is.
    pub fn cause(&self, change: &Change) -> Cause {
        let (mut likeliest, mut least) = (Cause::Costs, SLOWEST_RATIO * change.size);
        for cause in [Cause::Noise, Cause::Jumps, Cause::Start, Cause::Drift] {
            let levels = self.finest.iter().map(|problem| cause.removed_from(problem));
            match Self::of(levels, usize::MAX).changes.pop() {
                Some(left) if left.size < (1.0 - SLOWEST_RATIO) * change.size => return cause,
                Some(left) if left.size < least => (likeliest, least) = (cause, left.size),
                _ => {}
            }
        }
        likeliest
    }
}
