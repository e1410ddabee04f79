//! Partitions against closed forms.

use std::f64::consts::PI;

use hilbert::{Basis, Grid};
use hilbert_expr::{Function, Partition, Scope, Variable, parse};

/// A formula in `t`, on three modes.
fn function(text: &str) -> Function<1> {
    let term = parse(text, &Default::default()).unwrap();
    Function::new([1], |[t]| {
        [Scope::new(&Basis::sine(3).unwrap()).with(Variable::Time, t).sequence(&term).unwrap()]
    })
}

fn partition(text: &str) -> Partition {
    let partition = Partition::new(&function(text), [0.0, 1.0]);
    let Partition { switches, ends, .. } = &partition;
    assert!(ends.is_sorted_by(|a, b| a < b) && ends[0] == 0.0 && ends[ends.len() - 1] == 1.0, "{text}");
    assert!(switches.iter().all(|switch| ends.contains(switch)), "{text}");
    assert!(ends.len() <= Partition::MAX_PIECES + 1, "{text}");
    partition
}

#[test]
fn the_rule_on_the_pieces_gives_the_integral() {
    let cases = [
        ("exp(t)", 1f64.exp() - 1.0, 1),
        ("t^9", 0.1, 1),
        ("sin(t)^2 + cos(t)^2", 1.0, 1),
        ("sin(2 * pi * t)^2", 0.5, 4),
        ("1 + sin(401 * pi * t)", 1.0 + 2.0 / (401.0 * PI), 512),
        ("1e4 * exp(-(1e4 * (t - 0.3))^2)", PI.sqrt(), 40),
        ("100 * t + exp(-(1e4 * (t - 0.3))^2)", 50.0 + 1e-4 * PI.sqrt(), 40),
        ("exp(-1e8 * (t - 0.3) * (t - 0.3))", 1e-4 * PI.sqrt(), 40),
        ("1 / (1 + (1e5 * (t - 0.3))^2)", 1e-5 * (7e4f64.atan() + 3e4f64.atan()), 60),
        ("tanh(1e5 * (t - 0.3)) + 100 * t - tanh(1e5 * (t - 0.3001))", 50.0002, 40),
        ("1 / (1 + exp(-1e4 * (t - 0.3)))", 0.7, 40),
        ("(1 - (t - 0.3)^2)^1e6", 1e-3 * PI.sqrt() * (1.0 - 3.75e-7), 40),
        ("1 / sqrt(t)", 2.0, 80),
        ("1 / sqrt(abs(t - 0.5))", 8f64.sqrt(), 100),
        ("t^-0.9", 10.0, 340),
        ("log(t)", -1.0, 40),
        ("(t - 0.4) / abs(t - 0.4)", 0.2, 2),
        ("sqrt(max(t - 0.75, 0))", 1.0 / 12.0, 30),
    ];
    for (text, truth, most) in cases {
        let (Partition { ends, error, .. }, f) = (partition(text), function(text).compile());
        let ours = Grid::gauss(&ends, |_| Partition::POINTS).integrate(|t| f.at([&[t]])[0][0]);
        assert!((ours / truth - 1.0).abs() < 1e-7 && error < 1e-7, "{text}: {ours} vs {truth}, {error}");
        assert!(ends.len() <= most + 1, "{text}: {} ends", ends.len());
    }
}

#[test]
fn switches_are_found_to_rounding() {
    let cases = [
        ("step(t - 0.43) + abs(0.43 - t) + step(t) + step(t - 1)", vec![0.43]),
        ("step(t - 0.3) * step(0.3 + 1e-13 - t)", vec![0.3, 0.3 + 1e-13]),
        ("step(1e-20 - (t - 0.3)^2)", vec![0.3 - 1e-10, 0.3 + 1e-10]),
        ("max(t, k / 4)", vec![0.25, 0.5, 0.75]),
        ("step(t - 0.2 - 0.5 * step(t - 0.4))", vec![0.2, 0.4, 0.7]),
        ("min(1 / (t - 0.3), 5)", vec![0.3, 0.5]),
        ("step(1 - 2 * sqrt(t - 0.5))", vec![0.5, 0.75]),
        ("abs(t - t) + abs(t^2)", vec![]),
        ("step(sin(1000 * pi * t))", (1..1000).map(|j| f64::from(j) / 1000.0).collect()),
    ];
    for (text, truth) in cases {
        let switches = partition(text).switches;
        assert_eq!(switches.len(), truth.len(), "{text}: {switches:?}");
        assert!(switches.iter().zip(truth).all(|(ours, truth)| (ours - truth).abs() < 1e-15), "{text}");
    }
}

#[test]
fn what_cannot_be_resolved_ends_and_says_so() {
    for text in
        ["1 / t", "1 / (t - 0.3)", "1 / (1 - t)^2", "sin(1e9 * t)", "step(sin(1e7 * t))", "sin(1 / t) / t"]
    {
        assert!(partition(text).error > 1e-4, "{text}");
    }
    for text in ["sqrt(t - 0.3)", "log(-1 - t)", "step(sin(t)^2 + cos(t)^2 - 1)", "exp(1e4 * t)"] {
        assert!(partition(text).error.is_finite(), "{text}");
    }
}
