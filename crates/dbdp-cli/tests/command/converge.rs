//! `converge` on problems whose first modes say little of the rest, against closed forms.

use std::f64::consts::PI;

use crate::shell::{Shell, assert_near, number};

/// E‖X₁‖² for a Brownian motion on 8 modes. It tends to 0.01 π²/6.
const PLAIN: &str = r#"
space = { basis = "sine", modes = 8 }
dynamics = { horizon = 1, noise = "0.01 / k^2" }
equation = { terminal = "integral(x^2)" }
solver = { tolerance = 1e-2, budget = 0.5 }
"#;

const OF_NOISE: f64 = 0.01 * PI * PI / 6.0;

fn with_changes(changes: &[&str]) -> (Shell, String) {
    let shell = Shell::new();
    shell.write("plain.toml", PLAIN);
    let options: String = changes.iter().map(|change| format!(" --set '{change}'")).collect();
    (shell, format!("dbdp converge plain.toml{options}"))
}

/// Checks that both bars hold the truth and that the limit's is at most `widest`. Gives the most modes solved.
#[track_caller]
fn assert_limit(changes: &[&str], truth: f64, widest: f64) -> u64 {
    let (shell, line) = with_changes(changes);
    let answer = shell.json(&line);
    assert!(answer["converging"] == true && number(&answer["limit"]["error"]) <= widest, "{answer}");
    assert_near(&answer["limit"]["value"], &[truth], number(&answer["limit"]["error"]));
    assert_near(&answer["value"], &[truth], number(&answer["error"]));
    answer["levels"].as_array().unwrap().last().unwrap()["modes"].as_u64().unwrap()
}

#[track_caller]
fn assert_no_limit(changes: &[&str], cause: &str) {
    let (shell, line) = with_changes(changes);
    let run = shell.run(&line);
    assert!(run.status == 3 && !run.out.contains('∞') && run.err.contains(cause), "{}{}", run.out, run.err);
}

#[test]
fn a_regular_tail_costs_no_further_solve() {
    assert_eq!(assert_limit(&[], OF_NOISE, 1e-3), 16);
    let kernel = r#"dynamics.noise={ kernel = "min(s, r) - s * r" }"#;
    assert_eq!(assert_limit(&[kernel], 1.0 / 6.0, 0.015), 16);
    // The value is u at the mean of the start, whatever the spread is.
    assert_eq!(assert_limit(&["start.spread=1"], OF_NOISE, 5e-3), 16);
}

#[test]
fn a_start_a_forcing_and_jumps_beyond_the_modes_are_solved() {
    assert_limit(&["start.state=sin(40 * pi * s)"], OF_NOISE + 0.5, 0.02);
    assert_limit(&["dynamics.drift=t * sin(40 * pi * s)"], OF_NOISE + 0.125, 0.01);
    assert_limit(&["jumps.rate=2", "jumps.size=0.5 * mark * sin(40 * pi * s)"], OF_NOISE + 0.25, 0.03);
}

#[test]
fn a_short_pulse_beyond_the_modes_is_solved() {
    let pulse = "100 * step(t - 0.5) * step(0.51 - t)";
    for change in [
        format!("dynamics.drift={pulse} * sin(40 * pi * s)"),
        format!("equation.driver={pulse} * 1e4 * integral(x * sin(40 * pi * s))^2"),
    ] {
        let (shell, line) = with_changes(&[&change]);
        let answer = shell.json(&line);
        assert!(answer["levels"].as_array().unwrap().iter().any(|level| level["modes"] == 64), "{answer}");
    }
}

#[test]
fn a_weight_and_a_velocity_beyond_the_modes_are_solved() {
    // The 50th coefficient has variance 0.01 t / 50², and the cost is its integral over time.
    assert_limit(
        &["equation.terminal=1", "equation.driver=1e6 * integral(x * sin(50 * pi * s))^2"],
        2.0,
        0.1,
    );
    // The wave makes a quarter turn, which takes its velocity to a height of 2/π.
    let wave = ["dynamics.generator=wave", "dynamics.speed=1 / 80", "dynamics.noise=0"];
    assert_limit(&[&wave[..], &["start.velocity=sin(40 * pi * s)"]].concat(), 2.0 / (PI * PI), 0.01);
}

#[test]
fn a_target_that_only_a_control_can_use_is_solved() {
    // With no control the mean cost is 0 at any modes. With it, the value is −½ the cost's variance.
    let control =
        ["equation.terminal=400 * integral(x * sin(40 * pi * s))", "equation.driver=-sum(zk^2) / 2"];
    assert_limit(&control, -0.25, 0.02);
}

#[test]
fn what_is_too_far_to_solve_widens_the_bar() {
    let bump: f64 = (-5..=5).map(|j| 0.01 * f64::from(-2 * j * j).exp()).sum();
    assert_eq!(assert_limit(&["start.state=0.1 * exp(-(k - 3000)^2)"], OF_NOISE + bump, 2.5 * bump), 16);
}

#[test]
fn damping_that_begins_beyond_the_modes_gives_a_limit() {
    // Σ (1 − exp(−ak²)) / (ak²) = √(π/a) − ½, up to exp(−π²/a).
    let white = ["dynamics.noise=1", "dynamics.generator=heat", "dynamics.diffusivity=1e-4"];
    assert_limit(&white, (PI / (2e-4 * PI * PI)).sqrt() - 0.5, 5.0);
}

#[test]
fn a_sum_that_diverges_far_beyond_the_modes_has_no_limit_and_a_cause() {
    assert_no_limit(&["dynamics.noise=1 / k^2 + 0.001"], "The noise");
    assert_no_limit(&["start.state=1 / k^2 + 0.001"], "The start");
    assert_no_limit(&["dynamics.drift=1 / k^2 + 0.01 / sqrt(k)"], "The drift");
}

#[test]
fn rare_jumps_and_costs_can_be_the_cause_too() {
    assert_no_limit(&["jumps.rate=0.01", "jumps.size=mark * (1 / k^2 + 0.01)"], "The jumps");
    assert_no_limit(&["equation.terminal=sum((xk - 1 / k^2 - 0.001)^2)"], "The costs");
}
