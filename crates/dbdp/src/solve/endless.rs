//! An infinite horizon: how long paths must be followed, and whether the cost is finite at all.

use std::ops::ControlFlow;
use std::time::Instant;

use super::checkpoint::Event;
use super::run::{self, Observer, RunOptions};
use crate::error::{Error, Result};
use crate::problem::{Horizon, Kolmogorov};
use crate::settings::Dbdp;
use crate::solution::{Outcome, Solution};

/// The tolerance and the budget of each trial of a horizon, and how many are made.
const TRIAL_TOLERANCE: f64 = 2e-2;
const TRIAL_BUDGET: f64 = 2.0;
const TRIALS: usize = 12;

/// Costs have died away if the last third has less than this share of the accuracy.
const SETTLED: f64 = 0.1;

/// They do not die away if the last third keeps this share of them.
const LASTING: f64 = 0.05;

pub(super) fn solve(
    settings: &Dbdp,
    problem: &Kolmogorov,
    options: RunOptions,
    observer: Observer,
) -> Result<Solution> {
    let began = Instant::now();
    // The bar is half the tolerance, and holds twice what is left out.
    let (horizon, trial) = match Horizon::of(problem, SETTLED / 4.0 * settings.accuracy())? {
        Horizon::Discounted(horizon) => {
            return run::solve(settings, &problem.followed_to(horizon), options, began, observer);
        }
        Horizon::Settled(horizon) => (horizon, None),
        Horizon::Guessed(guess) => settled(settings, problem, guess, &options, began, observer)
            .map(|(horizon, trial)| (horizon, Some(trial)))?,
    };
    let options = RunOptions {
        from: options.from.or(trial.as_ref().filter(|_| !problem.spde.controls.is_empty())),
        ..options
    };
    let mut solution = run::solve(settings, &problem.followed_to(horizon), options, began, observer)?;
    // What is left out is less than twice what the last third had, and far less if costs keep falling.
    let [_, middle, last] = solution.running_costs()?;
    let estimate = &mut solution.record.estimate;
    estimate.error.time += last * (2.0 * last / middle).min(2.0);
    estimate.error = estimate.error.added();
    if solution.record.outcome == Outcome::Reached && estimate.excess(settings).value.total > 1.0 + SETTLED {
        solution.record.outcome = Outcome::Stalled;
    }
    Ok(solution)
}

/// A horizon by which the costs have died away under a rough solution, and that solution.
fn settled(
    settings: &Dbdp,
    problem: &Kolmogorov,
    mut horizon: f64,
    options: &RunOptions,
    began: Instant,
    observer: Observer,
) -> Result<(f64, Solution)> {
    let tolerance = settings.tolerance.max(TRIAL_TOLERANCE);
    let rough =
        Dbdp { budget: Some(TRIAL_BUDGET), tolerance, value_tolerance: Some(tolerance), ..settings.clone() };
    // A trial's checkpoints are of no use to the solve itself.
    let mut quiet = |event: Event| {
        if let Event::Estimated { .. } = event { observer(event) } else { ControlFlow::Continue(()) }
    };
    // Without controls a trial is cheap, and the first guess may be far too short.
    let (factor, patience) = if problem.spde.controls.is_empty() { (4.0, TRIALS / 2) } else { (2.0, 2) };
    let (mut before, mut rises, mut earlier, mut longer) = (None, 0, None, None);
    for _ in 0..TRIALS {
        let options = RunOptions { resume: None, from: earlier.as_ref(), ..*options };
        let solution = run::solve(&rough, &problem.followed_to(horizon), options, began, &mut quiet)?;
        let [first, middle, last] = solution.running_costs()?;
        let (total, is_noisy) =
            ((first + middle + last).max(f64::MIN_POSITIVE), solution.has_additive_noise());
        let is_settled = |cost: f64| cost <= SETTLED * settings.accuracy() * total;
        if before.is_none() && first > 0.0 && is_settled(middle + last) {
            horizon /= 2.0;
            if !problem.spde.controls.is_empty() {
                return Ok((horizon, solution));
            }
            longer = Some((2.0 * horizon, solution));
            continue;
        }
        // A rough feedback leaves a small cost running for ever, which no horizon would mend. Noise does so truly.
        if is_settled(last) || (!is_noisy && last < LASTING * total && last > middle / 2.0) {
            return Ok((horizon, solution));
        }
        if let Some(longer) = longer {
            return Ok(longer);
        }
        let lasts = before.is_some_and(|before| last >= before)
            && (last >= LASTING * total || is_noisy)
            && last > middle / 1.1;
        rises = if last.is_nan() || lasts { rises + 1 } else { 0 };
        if rises == patience {
            return Err(Error::InfiniteCost { rate: 3.0 * last / horizon, time: horizon });
        }
        earlier = (!problem.spde.controls.is_empty()).then_some(solution);
        (before, horizon) = (Some(last), horizon * if last < LASTING * total { 2.0 } else { factor });
    }
    Err(Error::InfiniteCost { rate: 3.0 * before.unwrap_or(f64::NAN) / horizon, time: horizon })
}
