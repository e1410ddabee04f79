//! The solver against closed forms: its answers, its error bars and its feedback.

use std::ops::ControlFlow;

use dbdp::*;

fn line() -> Spde {
    Spde::new(&Basis::euclidean(1).unwrap())
}

/// u(t, x) = −log E exp(−cos(x + W(T − t))), by Cole and Hopf.
fn cosine_control() -> (Kolmogorov, impl Fn(f64, f64) -> f64) {
    let problem = Kolmogorov::new(line(), Gaussian::at(&[0.5]), 1.0)
        .terminal(|x| x.cos().sum())
        .driver(|_, _, _, z| -z.norm_squared() / 2.0);
    let u = |t: f64, x: f64| {
        let terms = (-80..=80)
            .map(|j| f64::from(j) / 10.0)
            .map(|g| (-g * g / 2.0 - (x + (1.0 - t).sqrt() * g).cos()).exp());
        -(terms.sum::<f64>() / 10.0 / std::f64::consts::TAU.sqrt()).ln()
    };
    (problem, u)
}

fn covers(solution: &Solution, truth: f64) -> bool {
    (solution.value() - truth).abs() <= solution.error()
}

#[test]
fn the_bar_covers_the_truth_and_is_not_idle() {
    let (problem, u) = cosine_control();
    let solutions: Vec<_> = (0..10).map(|seed| Dbdp::new().seed(seed).solve(&problem).unwrap()).collect();
    assert!(solutions.iter().all(|solution| solution.outcome() == Outcome::Reached));
    assert!(solutions.iter().filter(|solution| covers(solution, u(0.0, 0.5))).count() >= 9);
    assert!(
        !solutions.iter().any(|solution| covers(solution, 1.01 * u(0.0, 0.5))),
        "a value 1% off must be rejected"
    );
}

#[test]
fn u_and_the_feedback_are_right_between_the_nodes() {
    let (problem, u) = cosine_control();
    let solution = Dbdp::new().tolerance(1e-3).solve(&problem).unwrap();
    for (t, x) in [(0.37, 0.1), (0.81, 1.6), (1.0, -0.4)] {
        let (found, slope) = (solution.evaluate(t, &[x]).unwrap(), (u(t, x + 1e-4) - u(t, x - 1e-4)) / 2e-4);
        assert!(
            (found.u[0] - u(t, x)).abs() < 2e-3 && (found.z[0] - slope).abs() < 5e-3 && !found.outside[0]
        );
        assert!((solution.control(t).unwrap().at(&[x]).unwrap()[0] + slope).abs() < 5e-3);
    }
    assert!(solution.evaluate(0.5, &[30.0]).unwrap().outside[0]);
    assert!((solution.controlled_cost(10_000, 0).unwrap().cost - u(0.0, 0.5)).abs() < 5e-4);
    let idle = solution.uncontrolled_cost(40_000, 0).unwrap().unwrap();
    assert!((idle.cost - 0.5f64.cos() * (-0.5f64).exp()).abs() < 4.0 * idle.error);
}

#[test]
fn starved_runs_still_hold_the_truth() {
    let (problem, u) = cosine_control();
    for settings in [
        Dbdp::new().steps(2),
        Dbdp::new().width(1),
        Dbdp::new().iterations(1),
        Dbdp::new().samples(64).max_time(0.0),
    ] {
        assert!(covers(&settings.clone().budget(0.3).solve(&problem).unwrap(), u(0.0, 0.5)), "{settings:?}");
    }
}

#[test]
fn fixed_settings_stay_fixed() {
    let solution =
        Dbdp::new().steps(3).width(5).tolerance(1e-5).budget(0.5).solve(&cosine_control().0).unwrap();
    assert_eq!((solution.sizes().steps, solution.sizes().width), (3, 5));
    assert_ne!(solution.outcome(), Outcome::Reached);
}

#[test]
fn a_driver_in_the_nonlocal_term_changes_the_rate_of_jumps() {
    let problem = Kolmogorov::new(line().jumps(1.0, |_, _, mark| 0.5 * mark), Gaussian::at(&[0.0]), 1.0)
        .terminal(|x| x.cos().sum())
        .driver(|_, _, _, _| Term::from(Variable::Nonlocal));
    let (solution, u) =
        (Dbdp::new().solve(&problem).unwrap(), |rate: f64| (rate * (-0.125f64).exp_m1() - 0.5).exp());
    assert!((solution.value() - u(2.0)).abs() < 2.0 * solution.error() && !covers(&solution, u(1.0)));
}

#[test]
fn an_american_put_has_the_price_of_a_binomial_tree() {
    // A binomial tree of 4,000 steps gives 4.4867.
    let stock = line().drift(|_, x| 0.06 * x).diffusion(|_, x| 0.2 * x);
    let payoff = |x: &Term| (40.0 - x.sum()).max(0.0);
    let problem = Kolmogorov::new(stock, Gaussian::at(&[36.0]), 1.0)
        .terminal(payoff)
        .driver(|_, _, y, _| -0.06 * y)
        .obstacle(|_, x| payoff(x));
    let solution = Dbdp::new().budget(5.0).solve(&problem).unwrap();
    assert!(
        covers(&solution, 4.4867) && solution.error() < 0.02,
        "{} ± {}",
        solution.value(),
        solution.error()
    );
    assert_eq!(solution.evaluate(0.5, &[30.0, 40.0]).unwrap().stop, [true, false]);
}

#[test]
fn a_resumed_solve_has_the_same_bits() {
    let (problem, settings) = (cosine_control().0, Dbdp::new().tolerance(5e-4));
    let mut checkpoints = Vec::new();
    let unbroken = settings.solve_with(&problem, None, |event| {
        if let Event::Trained { checkpoint, .. } = event {
            checkpoints.push(checkpoint.clone());
        }
        ControlFlow::Continue(())
    });
    for checkpoint in checkpoints.into_iter().step_by(12) {
        let resumed = settings.solve_with(&problem, Some(checkpoint), |_| ControlFlow::Continue(())).unwrap();
        assert_eq!(resumed.estimate(), unbroken.as_ref().unwrap().estimate());
    }
}

#[test]
fn a_long_horizon_forgets_the_terminal_cost() {
    // With τ = T − t, u = p x² + ∫p dτ, where p′ = 1 − 2p − 2p² = −2 (p − rest) (p − other) and p(0) = 3.
    let (rest, other) = ((3f64.sqrt() - 1.0) / 2.0, -(3f64.sqrt() + 1.0) / 2.0);
    let (truth, damping) = (
        31.0 * rest + ((3.0 - other) / (rest - other)).ln() / 2.0,
        Generator::Matrix(Operator::diagonal(&[-1.0])),
    );
    let problem = Kolmogorov::new(line().generator(damping), Gaussian::at(&[1.0]), 30.0)
        .terminal(|x| 3.0 * x.norm_squared())
        .driver(|_, x, _, z| x.norm_squared() - z.norm_squared() / 2.0);
    let solution = Dbdp::new().steps(400).samples(512).budget(0.0).solve(&problem).unwrap();
    assert_eq!(solution.sizes().steps, 400);
    assert!((solution.value() / truth - 1.0).abs() < 2e-3, "{}, not {truth}", solution.value());
    assert!((solution.evaluate(5.0, &[1.0]).unwrap().z[0] / (2.0 * rest) - 1.0).abs() < 1e-2);
}

#[test]
fn a_digital_payoff_gives_the_normal_distribution() {
    let problem = Kolmogorov::new(line(), Gaussian::at(&[0.0]), 1.0).terminal(|x| x.sum().step());
    for seed in 0..3 {
        let solution = Dbdp::new().seed(seed).steps(30).samples(8192).budget(0.0).solve(&problem).unwrap();
        // At t = 0.75, u is Φ(2x).
        let found = solution.evaluate(0.75, &[-0.5, 0.0, 0.25]).unwrap().u;
        for (found, truth) in found.iter().zip([0.158655, 0.5, 0.691462]) {
            assert!((found - truth).abs() < 0.015, "seed {seed}: {found}, not {truth}");
        }
    }
}

#[test]
fn the_bar_covers_a_lognormal_mean() {
    let problem = Kolmogorov::new(line(), Gaussian::at(&[0.0]), 1.0).terminal(|x| (2.0 * x.sum()).exp());
    let solutions: Vec<_> =
        (0..20).map(|seed| Dbdp::new().seed(seed).budget(1.0).solve(&problem).unwrap()).collect();
    let covering = |truth: f64| solutions.iter().filter(|solution| covers(solution, truth)).count();
    assert!(covering(2f64.exp()) >= 17);
    assert!(covering(1.02 * 2f64.exp()) < 10, "a value 2% off must be rejected");
}

#[test]
fn field_networks_start_from_a_nearby_solution_and_give_up_a_distant_one() {
    let wavy = |frequency: f64| {
        Kolmogorov::new(Spde::new(&Basis::euclidean(4).unwrap()), Gaussian::at(&[0.5; 4]), 0.5)
            .terminal(|x| (frequency * x).cos().sum())
    };
    let solver = Dbdp::new().network(Architecture::Field).steps(4).samples(256).tolerance(0.02);
    let earlier = solver.solve(&wavy(1.0)).unwrap();
    for frequency in [1.02, 2.0] {
        let solution = solver.solve_from(&wavy(frequency), &earlier).unwrap();
        let truth = 4.0 * (0.5 * frequency).cos() * (-0.25 * frequency * frequency).exp();
        assert!(solution.outcome() == Outcome::Reached && covers(&solution, truth), "{frequency}");
    }
}

#[test]
fn an_interrupt_keeps_the_best_answer_if_there_is_one() {
    use std::sync::atomic::{AtomicBool, Ordering};

    let ((problem, u), flag) = (cosine_control(), AtomicBool::new(false));
    let run = || {
        let options = RunOptions { interrupt: Some(&flag), ..RunOptions::default() };
        Dbdp::new().tolerance(1e-5).run(&problem, options, |event| {
            flag.fetch_or(matches!(event, Event::Trained { round: 1, .. }), Ordering::Relaxed);
            ControlFlow::Continue(())
        })
    };
    let solution = run().unwrap();
    assert!(solution.outcome() == Outcome::Interrupted && covers(&solution, u(0.0, 0.5)));
    assert_eq!(run().unwrap_err(), Error::Stopped);
}

#[test]
fn a_feedback_follows_the_map_of_each_time_up_to_a_switch() {
    let problem = cosine_control().0.driver(|t, _, _, z| -(1.0 + (t - 0.4).step()) * z.norm_squared() / 2.0);
    let solution = Dbdp::new().solve(&problem).unwrap();
    let mut feedback = Feedback::new(solution.clone(), Solution::control);
    for t in (0..=37).map(|j| f64::from(j) / 37.0).chain([0.3999, 0.4001]) {
        let (found, exact) =
            (feedback.at(t, &[0.9]).unwrap(), solution.control(t).unwrap().at(&[0.9]).unwrap());
        assert!((found[0] - exact[0]).abs() < 1e-4, "{t}: {found:?} is not {exact:?}");
    }
    assert!(feedback.at(1.0 + 1e-15, &[0.9]).is_ok() && feedback.at(1.001, &[0.9]).is_err());
    assert!(feedback.at(0.5, &[0.9, 0.9]).is_err() && feedback.at(0.5, &[f64::NAN]).is_err());
}
