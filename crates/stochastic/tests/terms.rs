//! What a model makes of drifts, diffusions and jumps, against closed forms.

use std::collections::BTreeMap;
use std::f64::consts::{PI, SQRT_2};

use stochastic::hilbert_expr::{Expr, Function, parse};
use stochastic::*;

fn term(text: &str) -> Term {
    parse(text, &BTreeMap::new()).unwrap()
}

/// dx = drift dt, on a line.
fn quiet(drift: &str) -> Spde {
    Spde::new(&Basis::euclidean(1).unwrap()).diffusion(|_, _| 0.0).drift(|_, _| term(drift))
}

fn end(spde: &Spde, start: f64, steps: usize) -> Result<f64> {
    Ok(Simulation::new(spde, &Gaussian::at(&[start]), 1.0).steps(steps).paths()?.ends(1)?[0])
}

/// The probability that a standard normal number is above `a`.
fn tail(a: f64) -> f64 {
    libm::erfc(a / SQRT_2) / 2.0
}

#[test]
fn only_sums_and_multiples_are_affine() {
    let (x, t) = (&Expr::input(2), &Expr::input(1));
    assert!([t.sin() * x + t.step(), x.sum() / t - x, t.clone()].iter().all(|f| f.is_affine_in(x)));
    assert!(![x.step(), x.abs(), x.max(0.0), x * x, t / x, x.frozen()].iter().any(|f| f.is_affine_in(x)));
}

#[test]
fn a_step_in_an_affine_drift_is_kept() {
    let spde = quiet("1 - xk - 2 * step(xk)");
    for side in [-1.0, 1.0] {
        assert!((end(&spde, 5.0 * side, 100).unwrap() - side * (6.0 / 1f64.exp() - 1.0)).abs() < 1e-3);
    }
}

#[test]
fn a_diffusion_must_be_linear_in_the_noise() {
    let wrong: [fn(&Term, &Term) -> Term; 5] =
        [|_, w| w + 1.0, |_, w| w * w, |_, w| w.abs(), |x, w| w + x, |x, _| x.clone()];
    for action in wrong {
        let refusal = quiet("0").diffusion_operator(|_, x, w| action(x, w)).model(1.0).unwrap_err();
        assert!(matches!(refusal, Error::Term { part: "diffusion", .. }));
    }
}

#[test]
fn a_switch_on_a_node_is_exact() {
    assert!((end(&quiet("step(t - 0.5) + 2 * step(0.25 - t)"), 0.0, 4).unwrap() - 1.0).abs() < 1e-6);
}

#[test]
fn a_uniform_inset_averages_fast_forcing() {
    let step = quiet("cos(20 * pi * t) + t^2").model(1.0).unwrap().inset_step(1.0).unwrap().compile();
    let end = |v: f64| step.at([&[0.0], &[0.0], &[0.0], &[v]])[0][0];
    let mean = (-100..100).map(|j| end((f64::from(j) + 0.5) / 100.0)).sum::<f64>() / 200.0;
    assert!((mean - 1.0 / 3.0).abs() < 1e-5 && (end(0.0) - 1.5).abs() < 1e-9);
}

#[test]
fn the_mean_jump_is_exact_for_any_size() {
    let x = 0.3;
    for (size, truth) in [
        ("100 * step(mark - 4)", 100.0 * tail(4.0)),
        ("xk * exp(3 * mark) * step(mark) - xk", x * 4.5f64.exp() * tail(-3.0) - x),
        ("sin(xk) * (t + abs(mark))", x.sin() * (1.0 + (2.0 / PI).sqrt())),
        ("exp(-(1000 * mark)^2 / 2)", 1.0 / (1e6 + 1f64).sqrt()),
        ("(xk + mark)^2 + step(mark - 1)", x * x + 1.0 + tail(1.0)),
    ] {
        let model = quiet("0").jumps(2.0, |_, _, _| term(size)).model(1.0).unwrap();
        let at = |f: &Function<2>| f.compile().at([&[1.0], &[x]])[0][0];
        let mean = at(model.jump_mean.as_ref().unwrap());
        assert!((mean / truth - 1.0).abs() < 1e-8, "{size}: {mean} for {truth}");
        assert!((at(&model.drift) / truth + 2.0).abs() < 1e-7);
    }
    assert!(quiet("0").jumps(1.0, |_, _, _| term("1 / mark^2")).model(1.0).is_err());
}

#[test]
fn jumps_that_tie_the_mark_to_the_state_have_no_bias() {
    // The size is a step in the mark at 0.06, between two marks of the drift's own sum.
    let spde = quiet("0").jumps(1.0, |_, _, _| term("step(mark - 0.06 - 1e-6 * xk)"));
    let sum = spde.model(1.0).unwrap().jump_mean.unwrap().compile().at([&[0.0], &[0.0]])[0][0];
    let (paths, start) = (100_000, Gaussian::at(&[0.0]));
    let bound = 4.0 * (tail(0.06) / paths as f64).sqrt();
    assert!((sum - tail(0.06)).abs() > 2.0 * bound, "the plain sum must fail");
    for scheme in [Scheme::SecondOrder, Scheme::MildEuler] {
        let ends = Simulation::new(&spde, &start, 1.0).steps(2).scheme(scheme).paths().unwrap().ends(paths);
        assert!((ends.unwrap().iter().sum::<f64>() / paths as f64).abs() < bound);
    }
}

#[test]
fn a_simulation_refines_its_rule_in_s() {
    // For x = √2 sin(πs), the first mode of sin(100x) is √2 J₁(100√2). The second mode sums it.
    let spde = Spde::new(&Basis::sine(2).unwrap()).diffusion(|_, _| 0.0);
    let spde = spde.drift(|_, x| Term::list(&[0.0, 1e-3]) * (100.0 * x).sin().coefficients().element(1.0));
    let truth = 1e-3 * SQRT_2 * libm::j1(100.0 * SQRT_2);
    let plain = spde.model(1.0).unwrap().drift.compile().at([&[0.0], &[1.0, 0.0]])[0][1];
    let ends = Simulation::new(&spde, &Gaussian::at(&[1.0, 0.0]), 1.0).paths().unwrap().ends(1).unwrap();
    assert!((ends[1] / truth - 1.0).abs() < 2e-3 && (plain / truth - 1.0).abs() > 0.1, "{ends:?} {plain}");
}
