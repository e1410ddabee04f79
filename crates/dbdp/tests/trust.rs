//! Everything but the value that prints a number or a flag, against closed forms.

use std::ops::ControlFlow;

use dbdp::hilbert::Row;
use dbdp::hilbert_expr::BlockMap;
use dbdp::*;

fn line() -> Spde {
    Spde::new(&Basis::euclidean(1).unwrap())
}

fn brownian(start: f64) -> Kolmogorov {
    Kolmogorov::new(line(), Gaussian::at(&[start]), 1.0)
}

fn solved(problem: &Kolmogorov) -> Solution {
    Dbdp::new().budget(1.0).solve(problem).unwrap()
}

#[test]
fn u_tends_to_the_terminal_value() {
    // At the money, Bachelier's call is worth √(τ / 2π), and far from it nothing.
    let call = solved(&brownian(0.0).terminal(|x| x.sum().max(0.0)));
    for left in [1e-3, 1e-4, 1e-6] {
        let (u, truth) =
            (call.evaluate(1.0 - left, &[0.0, -0.3, 0.3]).unwrap().u, (left / std::f64::consts::TAU).sqrt());
        assert!(
            u.iter().zip([truth, 0.0, 0.3]).all(|(u, known)| (u - known).abs() < 0.15 * truth),
            "{u:?} at {left}"
        );
    }
}

#[test]
fn states_are_outside_where_u_is_a_guess_and_seldom_elsewhere() {
    let solution = solved(&brownian(0.0).terminal(|x| (2.0 * x.sum()).cos()));
    let states: Vec<_> = (-60..=60).map(|j| f64::from(j) / 10.0).collect();
    let at = solution.evaluate(0.55, &states).unwrap();
    for ((x, u), is_outside) in states.iter().zip(at.u).zip(at.outside) {
        assert!(is_outside || (u - (2.0 * x).cos() * (-0.9f64).exp()).abs() < 0.05, "{u} at {x}");
        assert!(!is_outside || x.abs() > 2.0, "{x} is within three deviations");
    }
}

#[test]
fn a_worthless_option_is_not_exercised() {
    let (stock, payoff) =
        (line().drift(|_, x| 0.06 * x).diffusion(|_, x| 0.2 * x), |x: &Term| (40.0 - x.sum()).max(0.0));
    let put =
        Kolmogorov::new(stock, Gaussian::at(&[36.0]), 1.0).terminal(payoff).driver(|_, _, y, _| -0.06 * y);
    let (solution, states) =
        (solved(&put.obstacle(|_, x| payoff(x))), Vec::from_iter((40..120).map(f64::from)));
    for t in [0.1, 0.5, 0.9, 0.999] {
        assert!(!solution.evaluate(t, &states).unwrap().stop.contains(&true), "at {t}");
        assert!(solution.evaluate(t, &[30.0]).unwrap().stop[0], "at {t}");
    }
}

#[test]
fn the_error_of_a_cost_covers_the_time_step() {
    // y′ = 200 (y − 1 − t), and the control a = −z/100 changes nothing, since u does not depend on x.
    let stiff = brownian(0.0).driver(|t, _, y, z| 200.0 * (1.0 + t - y) - z.norm_squared() / 200.0);
    let Cost { cost, error } = solved(&stiff).uncontrolled_cost(1000, 0).unwrap().unwrap();
    assert!((cost - 1.005).abs() <= 3.0 * error && error < 1e-3, "{cost} ± {error}");

    // With almost no noise the cost is all time step. Its optimum is tanh 1, which this û misses by far less.
    let quiet = Kolmogorov::new(line().diffusion(|_, _| 1e-3), Gaussian::at(&[1.0]), 1.0);
    let quiet = quiet.driver(|_, x, _, z| x.norm_squared() - z.norm_squared() / 4e-6);
    let solution = Dbdp::new().solve(&quiet).unwrap();
    let Cost { cost, error } = solution.controlled_cost(1000, 0).unwrap();
    assert!((cost - 1f64.tanh()).abs() <= 3.0 * error + 1e-5 && error < 1e-3, "{cost} ± {error}");
}

#[test]
fn forcing_too_fast_for_any_grid_has_no_bias() {
    // The forcing is 1 for a tenth of each of 5,000 periods, and at every time that halving reaches.
    let comb =
        |t: &Term| ((std::f64::consts::TAU * 5000.0 * t).cos() - (0.1 * std::f64::consts::PI).cos()).step();
    let solution = solved(&brownian(0.0).driver(|t, _, _, _| comb(t)));
    assert!(
        (solution.value() - 0.1).abs() < 2.0 * solution.error() && solution.error() < 0.01,
        "{:?}",
        solution.estimate()
    );
}

#[test]
fn only_an_infinite_solution_is_said_to_diverge() {
    // y′ = −y² from 2 is infinite at t = ½, and y′ = y² stays finite.
    let solve = |sign: f64| {
        Dbdp::new().budget(1.0).solve(&brownian(0.0).terminal(|_| 2.0).driver(|_, _, y, _| sign * y.powi(2)))
    };
    assert!(matches!(solve(1.0), Err(Error::Infinite { time }) if (time - 0.5).abs() < 0.01));
    assert!((solve(-1.0).unwrap().value() - 2.0 / 3.0).abs() < 2e-3);
}

#[test]
fn algorithm_1_reports_its_own_value_beside_the_corrected_one() {
    let paper = Dbdp::new().method(Method::Paper).steps(4).iterations(20).budget(0.0);
    let solution = paper.solve(&brownian(0.0).terminal(|x| x.norm_squared())).unwrap();
    let own = solution.network_value().unwrap();
    assert!((own - solution.evaluate(0.0, &[0.0]).unwrap().u[0]).abs() < 1e-5);
    assert!(
        (solution.value() - 1.0).abs() < 2.0 * solution.error() && own != solution.value(),
        "{own}, {:?}",
        solution.estimate()
    );
}

/// x ↦ `factor` × x², whose pull-back is written for another factor.
#[derive(Debug)]
struct Square {
    factor: f64,
    pulled: f64,
}

impl BlockMap for Square {
    fn output(&self, input: usize) -> usize {
        input
    }

    fn evaluate(&self, x: &[Row<f64>], out: &mut [Row<f64>]) {
        out[0] = Row::from_fn(|i| self.factor * x[0][i].powi(2));
    }

    fn pull_back(&self, x: &[Row<f64>], cotangent: &[Row<f64>], out: &mut [Row<f64>]) {
        out[0] = Row::from_fn(|i| 2.0 * self.pulled * x[0][i] * cotangent[0][i]);
    }
}

fn mapped(factor: f64, pulled: f64) -> Kolmogorov {
    brownian(0.0).terminal(|x| x.map(Square { factor, pulled }).sum())
}

#[test]
fn a_wrong_pull_back_is_refused() {
    assert!((solved(&mapped(3.0, 3.0)).value() - 3.0).abs() < 0.01);
    let error = Dbdp::new().solve(&mapped(3.0, 2.0)).unwrap_err();
    assert!(matches!(error, Error::Term { part: "terminal", .. }) && error.is_bad_input(), "{error}");
}

#[test]
fn a_checkpoint_tells_maps_apart() {
    let mut last = None;
    let stopped = Dbdp::new().solve_with(&mapped(1.0, 1.0), None, |event| {
        let Event::Trained { checkpoint, .. } = event else { return ControlFlow::Continue(()) };
        last = Some(checkpoint.clone());
        ControlFlow::Break(())
    });
    assert_eq!(stopped.unwrap_err(), Error::Stopped);
    let resume =
        |factor| Dbdp::new().solve_with(&mapped(factor, factor), last.clone(), |_| ControlFlow::Continue(()));
    assert!(resume(1.0).is_ok());
    assert_eq!(resume(2.0).unwrap_err(), Error::OtherProblem);
}
