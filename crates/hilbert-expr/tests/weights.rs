//! Integrals and projections with rough functions of `s`, against closed forms.

use std::f64::consts::{PI, SQRT_2};

use hilbert::{Basis, Family, Grid};
use hilbert_expr::{Error, Expr, Function, Operation, Result, Scope, Variable, parse};

/// A scalar formula at the first mode.
fn at_first_mode(basis: &Basis, text: &str, fineness: usize) -> Result<f64> {
    let x = Expr::from(1.0).embed(0, basis.modes());
    Scope::new(basis).with(Variable::Xk, x).finer(fineness).number(&parse(text, &Default::default())?)
}

#[test]
fn rough_weights_are_integrated() {
    // In these bases the first mode is 1.
    let cases = [
        ("x^2 / sqrt(s)", 2.0),
        ("x^2 / sqrt(1 - s)", 2.0),
        ("x * s^-0.25 * x * s^-0.5", 4.0),
        ("(x - s^-0.25)^2", 1.0 / 3.0),
        ("(x - 2) * log(s) * x", 1.0),
        ("exp(x - 1) / sqrt(1 - s)", 2.0),
        ("1e4 * exp(-(1e4 * (s - 0.3))^2) * x^2", PI.sqrt()),
        ("1e4 * log(x + exp(-(1e4 * (s - 0.3))^2))", PI.sqrt() * 0.765_147_024_625_408),
        ("1e7 * step(s - 0.3) * step(0.3000001 - s) * x^3", 1.0),
        ("step(sin(1000 * pi * s)) * x^2", 0.5),
        ("x^2 * sin(400 * pi * s)^2", 0.5),
        ("exp(-x * (1 / s)) / s^2", (-1f64).exp()),
    ];
    for family in [Family::Cosine, Family::Fourier, Family::Legendre] {
        for (text, truth) in cases {
            for fineness in [1, 16] {
                let basis = Basis::new(family, 5, 1.0).unwrap();
                let ours = at_first_mode(&basis, &format!("integral({text})"), fineness).unwrap();
                assert!((ours / truth - 1.0).abs() < 1e-7, "{family:?}, {text}: {ours} vs {truth}");
            }
        }
    }
}

#[test]
fn rough_fields_are_projected() {
    type Case = (&'static str, fn(f64) -> f64);
    // Each field, and its integral against cos(ws).
    let cases: [Case; 3] = [
        ("1e5 * exp(-(1e5 * (s - 0.3))^2)", |w| PI.sqrt() * (0.3 * w).cos() * (-w * w / 4e10).exp()),
        ("sin(4000 * pi * s)", |w| 4000.0 * PI * (1.0 - w.cos()) / ((4000.0 * PI).powi(2) - w * w)),
        ("1 / sqrt(s)", |w| Grid::gauss(&[0.0, 1.0], |_| 700).integrate(|u| 2.0 * (w * u * u).cos())),
    ];
    for (text, truth) in cases {
        for modes in [3, 200] {
            let term = parse(text, &Default::default()).unwrap();
            let state = Scope::new(&Basis::cosine(modes).unwrap()).state(&term).unwrap();
            for (k, ours) in state.as_constant().unwrap().iter().enumerate().skip(1) {
                assert!((ours - SQRT_2 * truth(PI * k as f64)).abs() < 1e-8, "{text}, mode {k}");
            }
        }
    }
}

#[test]
fn a_weight_is_refused_just_where_it_is_not_integrable() {
    let (sine, cosine) = (Basis::sine(4).unwrap(), Basis::cosine(4).unwrap());
    let refused = [
        (cosine, "1 / s"),
        (cosine, "x^2 / s"),
        (cosine, "(1 / (1 - s)) * x"),
        (cosine, "exp(x) / s"),
        (cosine, "x^2 * sin(1e7 * s)"),
        (sine, "x / s^2"),
        (sine, "x^2 / (s - 0.3)"),
    ];
    for (basis, text) in refused {
        let result = at_first_mode(&basis, &format!("integral({text})"), 1);
        assert!(matches!(result, Err(Error::NotIntegrable { .. })), "{text}: {result:?}");
    }
    type Case = (&'static str, fn(f64, f64) -> f64);
    let tamed: [Case; 3] = [
        ("(1 / s) * x", |s, x| x / s),
        ("x^2 / s^2", |s, x| (x / s).powi(2)),
        ("sin(x) / s", |s, x| x.sin() / s),
    ];
    for (text, f) in tamed {
        let truth = Grid::gauss(&[0.0, 1.0], |_| 50).integrate(|s| f(s, SQRT_2 * (PI * s).sin()));
        let ours = at_first_mode(&sine, &format!("integral({text})"), 1).unwrap();
        assert!((ours / truth - 1.0).abs() < 1e-8, "{text}: {ours} vs {truth}");
    }
}

#[test]
fn smooth_weights_add_few_points() {
    let basis = Basis::cosine(16).unwrap();
    for (weight, most) in [("(1 + s)", 8), ("exp(2 * cos(2 * pi * s))", 32), ("exp(-50 * (s - 0.4)^2)", 32)] {
        let term = parse(&format!("integral({weight} * x^2)"), &Default::default()).unwrap();
        let program =
            Function::new([16], |[x]| [Scope::new(&basis).with(Variable::Xk, x).scalar(&term).unwrap()])
                .compile();
        let synthesis = program.tape().find(|line| matches!(line.operation, Operation::Linear(_))).unwrap();
        assert!(
            synthesis.out.len() <= basis.axes()[0].gauss_points(2, 0.0, 1.0) + most,
            "{weight}: {:?}",
            synthesis.out
        );
    }
}

#[test]
fn a_kernel_is_resolved_wherever_it_is_narrow() {
    let names = [("r".to_string(), Variable::R.into())].into();
    // Each kernel, and its integral over the square.
    let cases = [
        ("min(s, r)", 1.0 / 3.0),
        ("exp(-1000 * abs(s - r))", 0.001998),
        ("1 + 1e8 * exp(-1e8 * ((s - 0.3)^2 + (r - 0.3)^2))", 1.0 + PI),
        ("1 + 1e8 * step(5e-5 - abs(s - 0.3)) * step(5e-5 - abs(r - 0.3))", 2.0),
        ("(s^0.3 + r^0.3 - abs(s - r)^0.3) / 2", 1.0 / 2.3),
    ];
    for (text, truth) in cases {
        let q = Scope::new(&Basis::cosine(4).unwrap()).covariance(&parse(text, &names).unwrap()).unwrap();
        let ours = q.operator().unwrap().to_matrix()[(0, 0)];
        assert!((ours / truth - 1.0).abs() < 1e-6, "{text}: {ours} vs {truth}");
    }
}
