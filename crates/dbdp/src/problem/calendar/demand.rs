//! How short the steps must be, from time to time.

/// A step is short enough for a signal when h² times its second derivative is this share of its range.
/// One period of a cosine then takes about eight steps.
pub(super) const BEND: f64 = 0.2;

/// By how much of its length a step may exceed its neighbour.
const GRADING: f64 = 0.4;

/// The shortest step, as a share of the horizon.
pub(super) const SHORTEST: f64 = 1e-7;

/// Times, each with the longest step that a first round may take there.
#[derive(Clone, Debug, Default)]
pub(crate) struct Demand(pub(super) Vec<(f64, f64)>);

/// Times that close in on both ends, where layers and singularities usually are.
pub(super) fn towards_ends(horizon: f64) -> impl Iterator<Item = f64> {
    let distances = (0..).map(move |power| SHORTEST * horizon * (1.0 + GRADING).powi(power));
    distances
        .take_while(move |&distance| distance < horizon / 2.0)
        .flat_map(move |distance| [distance, horizon - distance])
}

/// The longest step at each time that follows this signal.
fn longest_steps(times: &[f64], signal: &[f64]) -> Vec<f64> {
    let finite = || signal.iter().copied().filter(|value| value.is_finite());
    let (low, high) = (finite().fold(f64::MAX, f64::min), finite().fold(f64::MIN, f64::max));
    if high - low <= f64::from(f32::EPSILON) * high.abs() {
        return vec![f64::INFINITY; times.len()];
    }
    let slope = |j: usize| (signal[j + 1] - signal[j]) / (times[j + 1] - times[j]);
    let bend = |j: usize| {
        let j = j.clamp(1, times.len() - 2);
        2.0 * (slope(j) - slope(j - 1)).abs() / (times[j + 1] - times[j - 1])
    };
    // A lone kink or jump is a switch or moves with the state. Shorter steps around it would not help.
    let lasting = |j: usize| bend(j.saturating_sub(1)).min(bend(j)).min(bend(j + 1));
    (0..times.len()).map(|j| (BEND * (high - low) / lasting(j)).sqrt()).collect()
}

impl Demand {
    /// What follows all these signals, which are sampled at these rising times.
    pub(super) fn of_signals(times: &[f64], signals: &[Vec<f64>]) -> Self {
        let mut longest = vec![f64::INFINITY; times.len()];
        for signal in signals {
            longest
                .iter_mut()
                .zip(longest_steps(times, signal))
                .for_each(|(longest, step)| *longest = longest.min(step));
        }
        Self(times.iter().copied().zip(longest).collect())
    }

    /// Both demands, with steps that grow only gradually, so that the tails of a pulse are followed too.
    pub(super) fn and(&self, other: &Self, horizon: f64) -> Self {
        let mut all = [&self.0[..], &other.0].concat();
        if self.0.is_empty() && !all.is_empty() {
            all.extend(towards_ends(horizon).chain([0.0, horizon]).map(|t| (t, horizon)));
        }
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        for _ in 0..2 {
            let mut before = (0.0, horizon);
            for (t, longest) in &mut all {
                *longest = longest
                    .min(before.1 + GRADING * (*t - before.0).abs())
                    .min(horizon)
                    .max(SHORTEST * horizon);
                before = (*t, *longest);
            }
            all.reverse();
        }
        Self(all)
    }

    pub(super) fn at_most(self, step: f64) -> Self {
        Self(self.0.into_iter().map(|(t, longest)| (t, longest.min(step))).collect())
    }

    /// Rising times, each with the steps that lie between it and the one before.
    pub fn steps(&self) -> impl Iterator<Item = (f64, f64)> {
        self.0.windows(2).map(|pair| (pair[1].0, 2.0 * (pair[1].0 - pair[0].0) / (pair[0].1 + pair[1].1)))
    }

    pub(super) fn count(&self) -> f64 {
        self.steps().map(|(_, steps)| steps).sum()
    }
}
