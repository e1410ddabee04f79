//! The one rule for refinement, as a pure function of the rounds so far.
//!
//! Take the cheapest sizes that are forecast to meet the tolerance, or else to come closest. A round
//! may cost about as much as all that were of use before it. So a run that stays far from its
//! tolerance ends within about twice the work of its answer.

use serde::{Deserialize, Serialize};

use super::forecast::{Forecast, Judged, Work};
use super::limits::{Limits, UNIT};
use crate::estimate::Excess;
use crate::settings::{Precision, Sizes};
use crate::solution::Outcome;

/// Rounds aim this far below the tolerance, since forecasts are rough.
const AIM: f64 = 0.7;

/// Above the aim, halving the error is worth 2 to this power times the work.
const URGENCY: i32 = 8;

/// A round is of use if it lowers the best error so far by this factor.
const USEFUL: f64 = 0.95;

/// Work that is not worth economising: rounds may fail to help until this much is spent.
pub(super) const CHEAP: f64 = 3.0 * UNIT;

/// The same, as a multiple of the first round, where that is dear already.
const FIRST_ROUNDS: f64 = 3.0;

/// This share of the default budget is only for rounds that are forecast to come within this factor of the tolerance.
const RESERVED: f64 = 0.7;
const NEAR: f64 = 2.0;

/// Within that factor the noise of the estimate can hide a gain, so rounds may waste this many times as much.
const PERSISTENCE: f64 = 4.0;

/// How often in a row a divergence is answered by halving the steps.
const RETRIES: usize = 5;

/// The factors by which a size may grow in one round.
const STEPS: [f64; 7] = [1.0, 1.25, 1.6, 2.0, 2.5, 3.2, 4.0];
const WIDTHS: [f64; 4] = [1.0, 1.25, 1.6, 2.0];
const COUNTS: [f64; 3] = [1.0, 2.0, 4.0];

/// A relative error of ẑ below which its feedback shows where the control leads.
const STEERS: f64 = 0.3;

/// A fit of φ with a miss above this, and above four tolerances, shows the networks to be far too small.
const POOR_FIT: f64 = 0.012;

/// The width up to which that is mended at once, before the other nodes are trained.
const WIDEST_FIRST: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum End {
    Judged(Judged),
    /// After the fit of φ.
    Narrow,
    Diverged,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Round {
    pub sizes: Sizes,
    pub work: Work,
    pub end: End,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decision {
    Refine(Sizes),
    Stop(Outcome),
}

impl Round {
    fn judged(&self) -> Option<(Sizes, Judged)> {
        if let End::Judged(judged) = self.end { Some((self.sizes, judged)) } else { None }
    }

    pub fn is_improving(&self) -> bool {
        self.judged().is_some_and(|(_, judged)| judged.is_improving)
    }

    /// Whether it failed for want of better networks.
    pub fn blames_networks(&self) -> bool {
        self.judged().is_none_or(|(_, judged)| {
            judged.excess.most(|parts| parts.training) > 1.0 && !judged.is_improving
        })
    }

    /// How far its answer is from the tolerance. A gain counts the same in the bar and in u, and less in
    /// z, whose estimate is far noisier.
    pub fn score(&self) -> f64 {
        let score = |Excess { value, u, z }| {
            let [value, u, z] = [value, u, z].map(|parts| parts.total.max(AIM / 2.0));
            value * u * z.powf(0.25)
        };
        self.judged().map_or(f64::INFINITY, |(_, judged)| score(judged.excess))
    }
}

pub(super) fn spent(rounds: &[Round]) -> f64 {
    rounds.iter().map(|round| round.work.total()).sum()
}

/// The number of rounds up to the last that was of use.
pub(super) fn useful(rounds: &[Round]) -> usize {
    let is_useful = |&k: &usize| {
        let since = rounds[..=k].iter().rposition(Round::is_improving).unwrap_or(0);
        rounds[k].score()
            < rounds[since..k].iter().map(|round| USEFUL * round.score()).fold(f64::INFINITY, f64::min)
    };
    (0..rounds.len()).rfind(is_useful).map_or(0, |k| k + 1)
}

fn grown(size: usize, factor: f64) -> usize {
    (size as f64 * factor).ceil() as usize
}

/// Whether a fit of a smooth φ should be repeated with wider networks. `before` is the loss of the last such fit.
pub(super) fn is_too_narrow(loss: f64, before: Option<f64>, sizes: &Sizes, limits: &Limits) -> bool {
    loss.sqrt() > POOR_FIT.max(4.0 * limits.settings.tolerance)
        && before.is_none_or(|before| loss < AIM.powf(1.5) * before)
        && (sizes.width + 1..=WIDEST_FIRST).contains(&wider(sizes, limits).width)
}

fn wider(sizes: &Sizes, limits: &Limits) -> Sizes {
    limits.within(Sizes { width: 2 * sizes.width, samples: grown(sizes.samples, 1.5), ..*sizes })
}

/// What to do after these rounds, of which there is at least one.
pub(super) fn decide(rounds: &[Round], limits: &Limits) -> Decision {
    let last = rounds[rounds.len() - 1];
    match last.end {
        End::Narrow => Decision::Refine(wider(&last.sizes, limits)),
        End::Diverged => after_divergence(rounds, limits),
        End::Judged(judged) if judged.excess.worst() <= 1.0 => Decision::Stop(Outcome::Reached),
        // The errors are those of training on other states, so they say nothing of the sizes.
        End::Judged(judged)
            if judged.is_improving && spent(rounds) + last.work.total() <= limits.budget() =>
        {
            let reach = if judged.z < STEERS { 1.0 } else { (last.sizes.reach / 1.5).max(1.0) };
            Decision::Refine(Sizes { reach, paths: Limits::first_paths(last.sizes.samples), ..last.sizes })
        }
        End::Judged(judged) => after_estimate(rounds, &judged, limits),
    }
}

/// The most work for a round that may well be of no use.
fn stake(rounds: &[Round]) -> f64 {
    let (useful, wasted) = rounds.split_at(useful(rounds));
    let is_near = rounds.iter().filter_map(Round::judged).any(|(_, judged)| judged.excess.worst() <= NEAR);
    let stake = spent(useful).max(CHEAP).max(FIRST_ROUNDS * spent(&rounds[..1]));
    stake * if is_near { PERSISTENCE } else { 1.0 } - spent(wasted)
}

/// How many of the last rounds diverged.
pub(super) fn failures(rounds: &[Round]) -> usize {
    rounds.iter().rev().take_while(|round| round.end == End::Diverged).count()
}

/// Shorter steps, and then states from the forward law alone. If there is still no answer, one with
/// its bar comes from two steps or one, in which errors cannot feed on themselves.
fn after_divergence(rounds: &[Round], limits: &Limits) -> Decision {
    let (Round { sizes, work, .. }, has_answer) = (rounds[rounds.len() - 1], useful(rounds) > 0);
    let failures = failures(rounds);
    let reach = if failures > 1 && sizes.reach <= 1.0 { 0.0 } else { sizes.reach };
    let safer = limits.within(Sizes { steps: 2 * sizes.steps, reach, ..sizes });
    let left = limits.budget() - spent(rounds);
    let is_affordable =
        2.0 * work.total() <= if has_answer { left.min(stake(rounds)) } else { left.max(CHEAP) };
    let has_fallen_back = !has_answer && rounds.iter().any(|round| round.sizes.steps > sizes.steps);
    if failures <= RETRIES && is_affordable && !has_fallen_back && (safer != sizes || failures == 1) {
        return Decision::Refine(safer);
    }
    match limits.within(Sizes { steps: if sizes.steps > 2 { 2 } else { 1 }, reach: 0.0, ..sizes }) {
        fallback if !has_answer && fallback.steps < sizes.steps => Decision::Refine(fallback),
        _ => Decision::Stop(Outcome::Stalled),
    }
}

/// Every way in which the sizes may grow.
fn candidates<'a>(
    sizes: &'a Sizes,
    judged: &'a Judged,
    limits: &'a Limits,
) -> impl Iterator<Item = Sizes> + 'a {
    // These mend their own part of the bar outright, so they change as soon as that part matters.
    let (value, matters) =
        (judged.excess.value, |part: f64| part > (1.0 - AIM) / 2.0 * judged.excess.value.total.max(1.0));
    let rules = sizes.rules.times(if matters(value.quadrature) { 2 } else { 1 });
    let precision = if matters(value.rounding) { Precision::Double } else { sizes.precision };

    let networks = STEPS.into_iter().flat_map(|steps| {
        WIDTHS.into_iter().flat_map(move |width| COUNTS.map(|samples| (steps, width, samples)))
    });
    networks.flat_map(move |(steps, width, samples)| {
        let mut next = limits.within(Sizes {
            steps: grown(sizes.steps, steps),
            samples: grown(sizes.samples, samples.max(width.powf(0.75))),
            width: grown(sizes.width, width),
            iterations: grown(sizes.iterations, width.powf(0.4)),
            rules,
            precision,
            ..*sizes
        });
        if next.trains_as(sizes) {
            next.paths *= 2;
        } else {
            next.inputs = grown(sizes.inputs, width);
            next.neglect = limits.neglect(sizes.neglect / width.powf(4.0));
            next.reach = if judged.z < STEERS {
                (sizes.reach / 16.0).max(sizes.reach.min(limits.least_reach))
            } else {
                sizes.reach
            };
            (next.paths, next.draws) = (Limits::first_paths(next.samples), sizes.draws.div_ceil(4));
            // Probing should not cost far less than training, or its noise would decide the plan.
            next.probes = if limits.settings.value_tolerance.is_some() {
                next.probes
            } else {
                next.probes.max(next.samples)
            };
        }
        COUNTS.map(|probes| limits.within(Sizes { probes: grown(next.probes, probes), ..next }))
    })
}

fn after_estimate(rounds: &[Round], judged: &Judged, limits: &Limits) -> Decision {
    let (last, earlier) = (rounds[rounds.len() - 1], || rounds.iter().rev());
    let mut of_kind = earlier()
        .filter_map(Round::judged)
        .filter(|(sizes, own)| sizes.network == last.sizes.network && !own.is_improving);
    let before = of_kind.find(|(sizes, _)| !sizes.trains_as(&last.sizes));
    let training = earlier().map(|round| round.work.training).find(|&work| work > 0.0).unwrap_or(0.0);
    let work = Work { training, ..last.work };
    let forecast = Forecast::new((last.sizes, *judged), before, work, limits.order);

    let (left, stake) = (limits.budget() - spent(rounds), stake(rounds));
    let mut helpful: Vec<_> =
        candidates(&last.sizes, judged, limits).map(|sizes| (sizes, forecast.of(&sizes))).collect();
    // More probes or paths improve no network. They only show that one is good enough.
    helpful.retain(|(sizes, outlook)| {
        let probes_more = sizes.probes > last.sizes.probes.max(sizes.samples) || sizes.trains_as(&last.sizes);
        outlook.excess < if probes_more { 1.0 } else { (USEFUL * judged.excess.worst()).max(1.0) }
    });
    // A round that should end the solve may cost twice the stake, and so may the smallest step up.
    let smallest = helpful.iter().map(|(_, outlook)| outlook.least_work).fold(f64::INFINITY, f64::min);
    helpful.retain(|(_, outlook)| {
        let is_next_step = outlook.least_work <= smallest && useful(rounds) == rounds.len();
        outlook.least_work <= stake * if outlook.excess <= 1.0 || is_next_step { 2.0 } else { 1.0 }
    });
    let price = |excess: f64, work: f64| f64::from(URGENCY) * excess.max(AIM).ln() + work.ln();
    let reserve = if limits.settings.budget.is_none() { RESERVED * limits.budget() } else { 0.0 };
    let affordable = helpful.iter().filter(|(_, outlook)| {
        outlook.least_work <= left - if outlook.excess <= NEAR { 0.0 } else { reserve }
    });
    match affordable.min_by(|(_, a), (_, b)| price(a.excess, a.work).total_cmp(&price(b.excess, b.work))) {
        Some((sizes, _)) => Decision::Refine(*sizes),
        None if helpful.is_empty() && left > work.total() => Decision::Stop(Outcome::Stalled),
        None => Decision::Stop(Outcome::OutOfBudget),
    }
}
