//! Rectangles, boxes, components, and the formulas that go with them.

use std::f64::consts::{PI, SQRT_2};

use dbdp::Equation;
use dbdp_problems::{Problem, Source};

use crate::{ROD, assert_near, rod};

const PLATE: [&str; 3] = ["space.basis=['sine', 'legendre']", "space.modes=[3, 4]", "space.length=[2, 1]"];

const MIXED: &str = r#"
space = { basis = "cosine", modes = 3 }
dynamics = { horizon = 1 }
equation = { terminal = "integral(heat^2) + level * sum(pair)", driver = "z(level) + 10 * sum(z(pair))" }

[components.level]
basis = "scalar"
drift = "at(heat, 0) - level"
state = 2

[components.heat]
drift = "level * cos(pi * s)"
diffusion = "w(heat) + w(level)"
state = 1

[components.pair]
basis = "euclidean"
modes = 2
drift = ["pair[2]", "integral(heat)"]
state = [3, 4]
"#;

fn mixed(overrides: &[&str]) -> dbdp_problems::Result<Problem> {
    Problem::parse(
        &Source::new("mixed.toml", MIXED),
        &Vec::from_iter(overrides.iter().map(|&text| text.into())),
    )
}

/// φ at the start of [`ROD`] with these overrides.
fn terminal(overrides: &[&str], formula: &str) -> f64 {
    let formula = format!("equation.terminal={formula}");
    let problem = rod(&[overrides, &[&formula]].concat()).unwrap_or_else(|error| panic!("{error}")).equation;
    Equation::new(&problem).unwrap().terminal.compile().at([&problem.start.mean])[0][0]
}

#[track_caller]
fn assert_values(overrides: &[&str], cases: &[(&str, f64)], tolerance: f64) {
    for (formula, truth) in cases {
        let value = terminal(overrides, formula);
        assert!((value - truth).abs() < tolerance, "{formula} is {truth}, not {value}");
    }
}

#[test]
fn formulas_on_a_rectangle_have_their_closed_forms() {
    let cases = [
        ("integral(x^2)", 0.2),
        ("integral(x^4)", 0.75 / 9.0),
        ("at(x, 0.5, 0.3)", 0.09),
        ("integral(diff(x)^2)", PI * PI / 5.0),
        ("integral(diff(x, 2)^2)", 4.0 / 3.0),
        ("at(diff(diff(exp(x), 2), 2), 0.5, 0)", 2.0),
        ("integral(x * step(0.5 - s1) * step(s2 - 0.5))", 7.0 / 24.0 / PI),
        ("integral(field(project(s2^3 * sin(pi * s1))) * x)", 1.0 / 6.0),
        ("k1[7] + 10 * k2[7] + 100 * k[7] + 1000 * modes", 12_732.0),
        ("wavenumber[7]", PI * 5f64.sqrt()),
        ("sum(xk[j]^2, j, 5, modes)", 0.2),
    ];
    let keys = [&PLATE[..], &["start.state=sin(pi * s1) * s2^2"]].concat();
    assert_values(&keys, &cases, 1e-9);
    assert_values(&keys, &[("max(x) - min(x)", 2.0), ("integral(abs(x))", 4.0 / (3.0 * PI))], 5e-3);
}

#[test]
fn a_box_has_three_coordinates() {
    let keys = ["space.basis=cosine", "space.modes=[2, 3, 4]", "start.state=cos(pi * s1) * cos(3 * pi * s3)"];
    let cases = [("xk[16]", 0.5), ("integral(diff(x, 3)^2)", 2.25 * PI * PI), ("at(x, 1, 0.4, 0)", -1.0)];
    assert_values(&keys, &cases, 1e-9);
}

#[test]
fn formulas_on_sequences_have_their_closed_forms() {
    let keys = [
        "space.basis=euclidean",
        "space.modes=3",
        "start.state=[2, -1, 5]",
        "define.m=[[1, 2, 3], [0, 1, 0]]",
        "define.l=['xk[3]', 'xk[1] * t']",
    ];
    let cases = [
        ("max(xk) - 10 * min(xk)", 15.0),
        ("sum(apply(m, xk))", 14.0),
        ("sum(l * xk)", 8.0),
        ("sum(sum(i * xk[j], j, i, 3), i, 1, 2)", 14.0),
        ("erf(xk[2]) + 2 * normal_cdf(-sqrt(2) * xk[2])", 1.0),
        ("4 * atan(xk[2]) + sign(xk[2]) + cosh(xk[1])^2 - sinh(xk[1])^2", -PI),
    ];
    assert_values(&keys, &cases, 1e-9);
}

#[test]
fn a_kernel_is_applied_as_an_integral() {
    // The Brownian bridge's covariance inverts −∂².
    let keys = ["start.state=sin(2 * pi * s)", "define.green.kernel=min(s, r) - s * r"];
    assert_values(&keys, &[("at(apply(green, x), 0.25)", 0.25 / (PI * PI))], 1e-7);
}

#[test]
fn the_derivative_of_a_flux_counts_its_jumps() {
    let problem = rod(&["space.modes=1", "dynamics.drift=diff(step(s - 0.25) * diff(x))"]).unwrap().equation;
    let [drift] = Equation::new(&problem).unwrap().model.drift.compile().at([&[0.0], &[1.0]]);
    assert_near(&drift, &[-PI * PI * (0.75 - 0.5 / PI)], 1e-9);
}

#[test]
fn measured_values_are_joined_by_straight_lines_in_space_and_time() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        format!("'{}'", folder.path().join(name).display())
    };
    let map = format!("define.g.values={}", file("map.csv", "0,1,4\n2,3,6\n"));
    assert_values(&[&PLATE[..], &[&map]].concat(), &[("at(g, 0.5, 0.75)", 3.0), ("integral(g)", 5.0)], 1e-5);
    let film = format!("define.g.table={}", file("film.csv", "0,5,5\n0.5,0,1\n2.5,4,9\n"));
    let price = format!("define.p.table={}", file("price.csv", "t,price\n0,1.0\n4,9.0\n"));
    assert_values(&[&film, &price], &[("at(g, 0.5)", 2.0), ("integral(g * s)", 7.0 / 6.0), ("p", 3.0)], 1e-5);
}

#[test]
fn fields_vectors_and_numbers_make_one_row_in_the_order_of_the_file() {
    let problem = mixed(&[]).unwrap().equation;
    let (Equation { model, terminal, driver, .. }, x) =
        (Equation::new(&problem).unwrap(), &problem.start.mean);
    assert_near(x, &[2.0, 1.0, 0.0, 0.0, 3.0, 4.0], 1e-12);
    assert_near(&model.drift.compile().at([&[0.0], x])[0], &[-1.0, 0.0, SQRT_2, 0.0, 4.0, 1.0], 1e-12);
    assert_near(&terminal.compile().at([x])[0], &[15.0], 1e-12);
    let row = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0];
    assert_near(&model.diffusion.compile().at([&[0.0], x, &row])[0], &[1.0, 3.0, 3.0, 4.0, 5.0, 6.0], 1e-12);
    assert_near(&driver.compile().at([&[0.0], x, &[0.0], &row, &[0.0]])[0], &[111.0], 1e-12);
}

#[test]
fn mistakes_in_boxes_and_systems_name_a_remedy() {
    let plate = |key| rod(&[&PLATE[..], &[key]].concat());
    for (problem, remedy) in [
        (plate("space.length=[1, 2, 3]"), "3 entries for 2 axes"),
        (plate("space.modes=[2000, 2000]"), "4000000"),
        (plate("equation.terminal=at(x, 0.5)"), "one position for each axis"),
        (plate("dynamics.drift=s3"), "no axis 3"),
        (plate("dynamics.drift=diff(x, 3)"), "no axis 3"),
        (mixed(&["dynamics.drift=1"]), "in the table of each component"),
        (mixed(&["equation.terminal=integral(x^2)"]), "name one of its components"),
        (mixed(&["define.heat=1"]), "already a component"),
        (mixed(&["components.heat.drift=w(heat)"]), "belongs in the diffusion"),
        (mixed(&["components.far.length=2", "components.far.drift=heat"]), "different domains"),
    ] {
        let message = problem.unwrap_err().to_string();
        assert!(message.contains(remedy), "{remedy}: {message}");
    }
    let own = format!("{ROD}[define]\nwavenumber = 2\ns2 = 'wavenumber + 1'\n[start]\nstate = 's2 * k'");
    assert_eq!(Problem::parse(&Source::new("own.toml", own), &[]).unwrap().equation.start.mean[1], 6.0);
}
