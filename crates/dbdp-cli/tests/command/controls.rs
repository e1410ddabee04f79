//! Problems that are stated with `[controls]`, against Riccati's equation and other closed forms.

use crate::shell::{Shell, assert_near, number};

/// u(t, x) = tanh(T − t) x².
const CART: &str = r#"
space = { basis = "euclidean", modes = 1 }
dynamics = { horizon = 1, drift = "push", noise = 0 }
start = { state = 1, spread = 0.1 }
controls = { push = {} }
equation = { cost = "xk[1]^2 + push^2", terminal = 0 }
"#;

#[test]
fn a_plant_without_noise_gets_its_feedback_by_name() {
    let shell = Shell::new();
    assert_eq!(shell.solves(CART, "--out cart", 1f64.tanh(), 5e-3)["outcome"], "reached");
    shell.write("x.csv", "0.8");
    let at = shell.json("dbdp eval cart --time 0.5 --coefficients x.csv --control");
    assert_near(&at["push"], &[-0.8 * 0.5f64.tanh()], 3e-3);

    let closed = shell.json("dbdp simulate cart --controlled --paths 1 --out paths.csv");
    assert_near(&closed["cost"], &[1f64.tanh()], 1e-3);
    assert_near(&closed["uncontrolled"]["cost"], &[1.0], 1e-4);
    assert!(shell.read("paths.csv").starts_with("path,t,x1,push,"));
    let elsewhere = shell.json("dbdp simulate cart --controlled --set start.state=0.5");
    assert_near(&elsewhere["cost"], &[1f64.tanh() / 4.0], 1e-3);
    assert!(shell.read("cart/report.html").contains("Cost without control"));
}

#[test]
fn a_bound_holds_with_a_price_and_without() {
    // The state cannot reach 0, so the best push is the strongest throughout.
    let bounded = "--set controls.push.min=-0.5 --set controls.push.max=0.5 --value-tolerance 3e-3";
    let free = format!("{bounded} --set 'equation.cost=xk[1]^2'");
    Shell::new().solves(CART, &free, 7.0 / 12.0, 5e-3);
    let priced = format!("{bounded} --set 'equation.terminal=4 * xk[1]^2'");
    Shell::new().solves(CART, &priced, 7.0 / 12.0 + 0.25 + 1.0, 5e-3);
}

#[test]
fn a_price_need_not_be_quadratic() {
    // A constant push is best, and 4 push³ + 4 = 0.
    let options = "--set 'equation.cost=push^4' --set 'equation.terminal=4 * xk[1]' --value-tolerance 1e-2";
    Shell::new().solves(CART, options, 1.0, 1e-2);
    // Doing nothing is the top of a hump, and both dips are equally good.
    let tie = "--set 'equation.cost=(push^2 - 1)^2' --set equation.terminal=1 --set dynamics.noise=1";
    Shell::new().solves(CART, tie, 1.0, 1e-3);
    // A narrow dip lies beside a wide one. The least price is at −2.9712.
    let narrow = "--set 'equation.cost=push^2 / 2 - 6.5 * exp(-8 * (push + 3)^2)' --set equation.terminal=0";
    Shell::new().solves(CART, narrow, -2.04300, 1e-3);
    // The dip at push = 1 is worse than doing nothing.
    let dips = "--set 'equation.cost=push^2 + 2 * tanh(10 * push)' --set 'equation.terminal=3 - 2 * xk[1]'";
    Shell::new().solves(
        CART,
        &format!("{dips} --set controls.push.min=0 --set controls.push.max=2 --budget 0"),
        1.0,
        1e-2,
    );
}

#[test]
fn an_unstable_plant_is_held_for_ever() {
    let (shell, endless) =
        (Shell::new(), CART.replace("horizon = 1", "horizon = inf").replace(", terminal = 0", ""));
    // p = 1 + √2 solves 2p + 1 = p².
    let p = 1.0 + 2f64.sqrt();
    shell.solves(&endless, "--set 'dynamics.drift=xk + push' --value-tolerance 5e-3 --out held", p, 5e-3);
    shell.write("x.csv", "0.5");
    assert_near(&shell.json("dbdp eval held --coefficients x.csv --control")["push"], &[-0.5 * p], 0.02);
    shell.fails("dbdp solve problem.toml --set dynamics.noise=1", 2, "the cost is infinite");
}

#[test]
fn controls_act_on_a_boundary_and_in_the_noise() {
    for (name, truth) in [("boundary-heat", 0.479274), ("merton", -0.915029)] {
        let shell = Shell::new();
        let answer = shell.solves(&shell.run(&format!("dbdp show {name}")).out, "", truth, 5e-3);
        assert_eq!(answer["outcome"], "reached", "{name}");
    }
}

#[test]
fn a_field_of_controls_gives_the_value_of_the_driver() {
    let rod = |equation: &str| {
        format!(
            r#"
            space = {{ basis = "sine", modes = 6 }}
            start = {{ state = "sin(pi * s)" }}
            [dynamics]
            horizon = 1
            generator = "heat"
            diffusivity = 0.05
            diffusion = 0.2
            {equation}
            terminal = "integral(x^2)"
            "#
        )
    };
    let shell = Shell::new();
    shell.write("driver.toml", rod("[equation]\ndriver = 'integral(x^2) - sum(zk^2) / 0.16'"));
    let truth = number(&shell.json("dbdp solve driver.toml --tolerance 1e-3")["value"]);
    let stated =
        rod("drift = 'heat'\n[controls.heat]\nkind = 'field'\n[equation]\ncost = 'integral(x^2 + heat^2)'");
    shell.solves(&stated, "", truth, 5e-3);
}

#[test]
fn mistakes_with_controls_are_named() {
    let shell = Shell::new();
    shell.write("cart.toml", CART);
    shell.fails("dbdp solve cart.toml --set 'equation.cost=xk[1]^2'", 2, "`push` has no price");
    shell.fails("dbdp solve cart.toml --set 'equation.cost=1 - push^2'", 2, "`push` has no price");
    shell.fails("dbdp solve cart.toml --set 'equation.driver=sum(zk^2)'", 2, "cannot read z");
    shell.fails("dbdp solve cart.toml --method paper", 2, "controls");
    let silent = shell.json("dbdp solve heat-control --set space.modes=2 --set dynamics.noise=0");
    assert!(silent["notes"].to_string().contains("[controls]"), "{silent}");
}

#[test]
fn a_plant_with_two_unstable_modes_gets_a_feedback_that_can_be_saved() {
    // The linear regulator costs 9.4, and the state stays at 1 for ever without control.
    let shell = Shell::new();
    shell.json("dbdp solve allen-cahn-actuator --set space.modes=8 --width 8 --budget 0 --out held");
    let cost = number(&shell.json("dbdp simulate held --controlled --paths 1")["cost"]);
    assert!((5.8..6.5).contains(&cost), "{cost}");
}

#[test]
fn the_report_has_the_cost_of_the_linear_regulator() {
    // At 0 the plant is x′ = push, whose regulator is −x. Under that x′ = −x − x³, and the cost is log 2.
    let (shell, endless) =
        (Shell::new(), CART.replace("horizon = 1", "horizon = inf").replace(", terminal = 0", ""));
    shell.write("bent.toml", endless);
    let best = number(
        &shell.json(
            "dbdp solve bent.toml --set 'dynamics.drift=push - xk^3' --value-tolerance 1e-2 --out bent",
        )["value"],
    );
    let report = shell.read("bent/report.html");
    let (_, rest) = report.split_once("Cost with the linear regulator").unwrap();
    let cost: f64 = rest.split(['>', ' ']).find_map(|word| word.parse().ok()).unwrap();
    assert!((cost - 2f64.ln()).abs() < 0.01 && best < cost - 0.02, "{best}, {cost}");
}

#[test]
fn a_quadratic_value_is_exact_far_from_the_training_states() {
    // The double integrator, whose Riccati matrix is [[√3, 1], [1, √3]] long before T.
    let cart = r#"
        space = { basis = "euclidean", modes = 2 }
        dynamics = { horizon = 8, generator = [[0, 1], [0, 0]], drift = "(k - 1) * push", noise = 0 }
        start = { state = [1, 0], spread = 0.01 }
        controls = { push = {} }
        equation = { cost = "sum(xk^2) + push^2", terminal = 0 }
    "#;
    let shell = Shell::new();
    shell.solves(cart, "--out cart", 3f64.sqrt(), 3e-3);
    shell.write("x.csv", "-30,50");
    let at = shell.json("dbdp eval cart --time 1 --coefficients x.csv --control");
    assert_near(&at["push"], &[30.0 - 50.0 * 3f64.sqrt()], 0.5);
}

#[test]
fn a_better_well_is_found_beyond_a_ridge() {
    // A constant push to x costs x² / 10, so the far well gives 25 / 11 − 8, and the near one 0.
    let wells = "--set 'equation.cost=push^2 / 10' --set 'equation.terminal=min(xk[1]^2, (xk[1] - 5)^2 - 8)'";
    Shell::new().solves(
        CART,
        &format!("{wells} --set start.state=0 --value-tolerance 1e-2"),
        25.0 / 11.0 - 8.0,
        1e-2,
    );
}
