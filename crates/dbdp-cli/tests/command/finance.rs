//! Prices, against closed forms and published values.

use crate::shell::{Shell, number};

const CALL: &str = r#"
define = { spot = 100, sigma = 0.2 }
space = { basis = "euclidean", modes = 1 }
dynamics = { horizon = 1, drift = "0.05 * xk", diffusion = "sigma * xk" }
start = { state = "spot" }
equation = { terminal = "max(xk[1] - 100, 0)", discount = 0.05 }
"#;

#[test]
fn a_call_has_the_greeks_of_black_and_scholes() {
    let answer = Shell::new().solves(CALL, "--value-tolerance 2e-3 --sensitivities", 10.450_584, 2e-3);
    for (name, truth) in [("spot", 0.636_831), ("sigma", 37.524_035)] {
        let [value, error] = ["value", "error"].map(|key| number(&answer["sensitivities"][name][key]));
        assert!((value - truth).abs() <= 1.5 * error && error < 0.01 * truth, "{name}: {value} ± {error}");
    }
}

#[test]
fn a_barrier_is_watched_between_the_steps() {
    // Watching only 20 dates would add about 0.7.
    let barrier = format!("{CALL}exit = {{ when = '90 - xk[1]', value = 0 }}");
    Shell::new().solves(&barrier, "--value-tolerance 1e-2", 8.665_472, 1e-2);
}

#[test]
fn a_bermudan_call_on_two_assets_lies_within_its_bounds() {
    // Andersen and Broadie's lattice gives 13.902, and without early exercise it would be 11.196.
    let shell = Shell::new();
    let options = "--set space.modes=2 --value-tolerance 4e-3";
    let answer = shell.solves(&shell.run("dbdp show max-call").out, options, 13.902, 4e-3);
    let [lower, upper] = ["lower", "upper"].map(|key| number(&answer["bounds"][key]));
    assert!(lower < 13.902 && 13.902 < upper && upper - lower < 0.15, "{lower}, {upper}");
}

#[test]
fn prices_and_variances_stay_positive() {
    let wild = "--set define.sigma=1 --set 'equation.terminal=log(xk[1])' --set equation.discount=0";
    Shell::new().solves(CALL, wild, 100f64.ln() + 0.05 - 0.5, 3e-3);
    // The bond of Cox, Ingersoll and Ross, far from Feller's condition.
    let bond = r#"
        space = { basis = "euclidean", modes = 1 }
        dynamics = { horizon = 5, drift = "0.3 * (0.04 - xk)", diffusion = "0.4 * sqrt(xk)" }
        start = { state = 0.03 }
        equation = { terminal = 1, discount = "xk[1]" }
    "#;
    Shell::new().solves(bond, "--value-tolerance 3e-3", 0.866_061, 3e-3);
}

#[test]
fn a_rate_of_jumps_may_depend_on_time() {
    let jumping = r#"
        space = { basis = "euclidean", modes = 1 }
        dynamics = { horizon = 1 }
        jumps = { rate = "3 * t", size = 0.5 }
        equation = { terminal = "sum(xk^2)" }
    "#;
    Shell::new().solves(jumping, "", 1.0 + 0.25 * 1.5, 5e-3);
}

#[test]
fn at_expiry_the_value_is_the_payoff() {
    Shell::new().solves(CALL, "--set dynamics.horizon=0 --set define.spot=110", 10.0, 1e-6);
}

#[test]
fn noises_that_oppose_each_other_keep_their_sum() {
    // The first is an Ornstein-Uhlenbeck process about 100, with the variance 50.
    let species = r#"
        define = { e = [1, -1], flow = "sqrt(0.1 * xk[2]) * wk[2] - sqrt(0.1 * xk[1]) * wk[1]" }
        space = { basis = "euclidean", modes = 2 }
        dynamics = { horizon = 30, generator = [[-0.1, 0.1], [0.1, -0.1]], diffusion = "e * flow" }
        start = { state = 100 }
        equation = { terminal = "(xk[1] - 100)^2" }
    "#;
    Shell::new().solves(species, "--value-tolerance 1e-2", 50.0, 1e-2);
}

#[test]
fn a_spike_that_paths_step_over_is_within_the_bar() {
    // Every path that reaches 1 can take all of it, and by reflection 2Φ(−1) of them do.
    let spike = r#"
        define = { payoff = "exp(-((xk[1] - 1) / 0.002)^2)" }
        space = { basis = "euclidean", modes = 1 }
        dynamics = { horizon = 1 }
        equation = { terminal = "payoff", obstacle = "payoff" }
    "#;
    Shell::new().solves(spike, "--budget 0", 0.317_311, 5.0);
}
