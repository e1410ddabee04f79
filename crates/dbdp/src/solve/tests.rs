//! The plan in made-up worlds, where each part of the error is a known function of the sizes.

use super::forecast::{Judged, Work};
use super::limits::{Limits, UNIT};
use super::plan::{CHEAP, Decision, End, Round, decide, spent, useful};
use crate::estimate::{Excess, Parts};
use crate::problem::Resolution;
use crate::settings::{Dbdp, Precision, Rules, Sizes};
use crate::solution::Outcome;

fn limits(settings: Dbdp) -> Limits {
    Limits {
        settings,
        dimension: 8,
        freedom: 32,
        fewest_steps: 1,
        leaps: false,
        least_reach: 1.0,
        order: 2.0,
    }
}

/// A round whose only error is that of u, with these parts from the time step and from training.
fn judged(time: f64, training: f64) -> End {
    let u = Parts { time, training, ..Parts::default() }.in_quadrature();
    End::Judged(Judged {
        excess: Excess { u, ..Excess::default() },
        noise: 0.0,
        z: 0.0,
        is_improving: false,
        is_worse: false,
    })
}

/// Follows the plan to its end. The first round takes a tenth of a unit.
fn play(limits: &Limits, world: impl Fn(&Sizes) -> End) -> (Vec<Round>, Outcome) {
    let resolution = Resolution { rules: Rules::COARSEST, precision: Precision::Single };
    let (mut sizes, mut rounds) = (limits.within(limits.first(10, 0.0, resolution)), Vec::new());
    loop {
        let training = UNIT * (sizes.steps * sizes.samples * sizes.width) as f64 / (100.0 * 2048.0 * 12.0);
        rounds.push(Round {
            sizes,
            work: Work { training, probes: training / 8.0, value: training / 8.0 },
            end: world(&sizes),
        });
        assert!(rounds.len() < 30, "the plan does not end");
        match decide(&rounds, limits) {
            Decision::Refine(next) => sizes = next,
            Decision::Stop(outcome) => return (rounds, outcome),
        }
    }
}

fn last(rounds: &[Round]) -> Sizes {
    rounds[rounds.len() - 1].sizes
}

#[test]
fn only_the_size_that_is_at_fault_grows() {
    let limits = limits(Dbdp::new());
    let (rounds, outcome) = play(&limits, |sizes| judged(1e3 / (sizes.steps as f64).powi(2), 0.0));
    assert_eq!((outcome, rounds.len(), last(&rounds).width), (Outcome::Reached, 2, 12));

    let (rounds, outcome) = play(&limits, |sizes| judged(0.0, 50.0 / sizes.width as f64));
    assert_eq!((outcome, last(&rounds).steps), (Outcome::Reached, 10));
}

#[test]
fn a_run_that_cannot_reach_its_tolerance_ends_within_twice_its_useful_work() {
    for floor in [3.0, 10.0, 100.0] {
        for best_width in [12.0, 40.0, 90.0, 200.0] {
            let world = |sizes: &Sizes| judged(0.0, floor * (best_width / sizes.width as f64).max(1.0));
            let (rounds, outcome) = play(&limits(Dbdp::new().budget(1e4)), world);
            let of_use = spent(&rounds[..useful(&rounds)]);
            assert!(outcome == Outcome::Stalled && last(&rounds).steps == 10, "{rounds:?}");
            assert!(spent(&rounds) <= 2.5 * of_use.max(CHEAP), "{} after {of_use}", spent(&rounds));
        }
    }
}

#[test]
fn the_budget_and_fixed_sizes_are_kept() {
    let world = |sizes: &Sizes| judged(1e5 / (sizes.steps as f64).powi(2), 0.0);
    let (rounds, outcome) = play(&limits(Dbdp::new().budget(2.0)), world);
    assert!(outcome == Outcome::OutOfBudget && spent(&rounds) <= 2.0 * UNIT && rounds.len() > 1);

    let (rounds, outcome) = play(&limits(Dbdp::new().steps(7)), world);
    assert_eq!((outcome, rounds.len(), last(&rounds).steps), (Outcome::Stalled, 1, 7));
}

#[test]
fn a_divergence_gets_shorter_steps_and_in_the_end_a_rough_answer() {
    let limits = limits(Dbdp::new());
    let (rounds, outcome) =
        play(&limits, |sizes| if sizes.steps < 70 { End::Diverged } else { judged(0.5, 0.5) });
    assert_eq!((outcome, last(&rounds).steps), (Outcome::Reached, 80));

    let (rounds, outcome) =
        play(&limits, |sizes| if sizes.steps > 1 { End::Diverged } else { judged(90.0, 90.0) });
    assert!(outcome == Outcome::Stalled && useful(&rounds) > 0);
}

#[test]
fn rounding_and_quadrature_are_refined_like_any_other_size() {
    let (rounds, outcome) = play(&limits(Dbdp::new()), |sizes| {
        let (rounding, quadrature) = (1e8 * sizes.precision.epsilon(), 3.0 / sizes.rules.fineness as f64);
        let value = Parts { rounding, quadrature, ..Parts::default() }.added();
        End::Judged(Judged {
            excess: Excess { value, ..Excess::default() },
            noise: 0.0,
            z: 0.0,
            is_improving: false,
            is_worse: false,
        })
    });
    let Sizes { precision, rules, steps, .. } = last(&rounds);
    assert_eq!((outcome, precision, rules.fineness, steps), (Outcome::Reached, Precision::Double, 4, 10));
}
