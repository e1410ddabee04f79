//! An infinite horizon: how long paths must be followed, and whether the cost is finite at all.

use std::ops::ControlFlow;

use super::checkpoint::{Checkpoint, Event};
use crate::error::{Error, Result};
use crate::problem::{Horizon, Kolmogorov};
use crate::settings::Dbdp;
use crate::solution::{Outcome, Solution};

/// The budget of each trial of a horizon, and how many are made.
const TRIAL_BUDGET: f64 = 2.0;
const TRIALS: usize = 8;

/// Costs have died away if the last third has less than this share of the accuracy.
const SETTLED: f64 = 0.1;

/// They do not die away if the last third keeps this share of them.
const LASTING: f64 = 0.05;

impl Dbdp {
    pub(super) fn solve_endless(
        &self,
        problem: &Kolmogorov,
        resume: Option<Checkpoint>,
        mut observer: impl FnMut(Event) -> ControlFlow<()> + Send,
    ) -> Result<Solution> {
        let horizon = match Horizon::of(problem)? {
            Horizon::Discounted(horizon) => {
                return self.solve_finite(&problem.followed_to(horizon), resume, &mut observer);
            }
            Horizon::Guessed(guess) => self.settled(problem, guess, &mut observer)?,
        };
        let mut solution = self.solve_finite(&problem.followed_to(horizon), resume, &mut observer)?;
        // What is left out is less than what the last third had, if costs keep falling as they did.
        let [_, middle, last] = solution.running_costs()?;
        let estimate = &mut solution.record.estimate;
        estimate.error.time += last * (2.0 * last / middle).min(2.0);
        estimate.error = estimate.error.added();
        if solution.record.outcome == Outcome::Reached && estimate.excess(self).value.total > 1.0 + SETTLED {
            solution.record.outcome = Outcome::Stalled;
        }
        Ok(solution)
    }

    /// A horizon by which the costs have died away under a rough feedback.
    fn settled(
        &self,
        problem: &Kolmogorov,
        mut horizon: f64,
        observer: &mut (impl FnMut(Event) -> ControlFlow<()> + Send),
    ) -> Result<f64> {
        let rough = Self {
            budget: Some(TRIAL_BUDGET),
            tolerance: self.tolerance.max(2e-2),
            value_tolerance: None,
            ..self.clone()
        };
        let (mut before, mut rises) = (f64::INFINITY, 0);
        for _ in 0..TRIALS {
            let mut quiet = |event: Event| {
                if let Event::Estimated { .. } = event { observer(event) } else { ControlFlow::Continue(()) }
            };
            let solution = rough.solve_finite(&problem.followed_to(horizon), None, &mut quiet)?;
            let [first, middle, last] = solution.running_costs()?;
            let share = last / (first + middle + last).max(f64::MIN_POSITIVE);
            // A rough feedback leaves a small cost running for ever, which no horizon would mend. So does noise.
            let is_noisy = solution.has_additive_noise();
            if share <= SETTLED * self.accuracy() || (!is_noisy && share < LASTING && last > middle / 2.0) {
                return Ok(horizon);
            }
            rises =
                if last.is_nan() || last >= before && (share >= LASTING || is_noisy) && last > middle / 1.1 {
                    rises + 1
                } else {
                    0
                };
            if rises == if problem.spde.controls.is_empty() { TRIALS - 2 } else { 2 } {
                return Err(Error::InfiniteCost { rate: 3.0 * last / horizon, time: horizon });
            }
            (before, horizon) = (
                last,
                horizon * if share < LASTING || !problem.spde.controls.is_empty() { 2.0 } else { 4.0 },
            );
        }
        Err(Error::InfiniteCost { rate: 3.0 * before / horizon, time: horizon })
    }
}
