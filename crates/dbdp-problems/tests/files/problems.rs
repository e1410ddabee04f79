use std::f64::consts::{PI, SQRT_2};

use dbdp::{Equation, Method};
use dbdp_problems::{CATALOGUE, Problem, Source};

use crate::{ROD, assert_near, rod};

#[test]
fn every_problem_of_the_catalogue_is_valid_and_has_an_answer() {
    for entry in CATALOGUE {
        Problem::named(entry.name).unwrap_or_else(|error| panic!("{error}"));
        assert!(entry.answer().is_some() && !entry.summary().is_empty(), "{}", entry.name);
    }
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/catalogue")).unwrap().count();
    assert_eq!(files, CATALOGUE.len() + 1, "a file is missing from CATALOGUE");
}

#[test]
fn definitions_come_in_any_order_and_reach_numeric_keys() {
    let problem = rod(&[
        "define.a=b * c",
        "define.b=c + 1",
        "define.c=2",
        "space.modes=a",
        "dynamics.horizon=modes / 4",
        "start.state=T * k",
    ]);
    assert_eq!(problem.unwrap().equation.start.mean, [1.5, 3.0, 4.5, 6.0, 7.5, 9.0]);
}

#[test]
fn a_file_may_name_its_own_r_and_w() {
    let problem = rod(&["define.w=2 * r", "define.r=0.25", "dynamics.horizon=w"]).unwrap();
    assert_eq!(problem.equation.horizon, 0.5);
}

#[test]
fn a_start_is_a_field_a_constant_or_a_list() {
    let mean = |state: &str| rod(&[&format!("start.state={state}")]).unwrap().equation.start.mean;
    assert_near(&mean("sqrt(2) * sin(2 * pi * s)"), &[0.0, 1.0, 0.0, 0.0], 1e-12);
    assert_near(&mean("1"), &[2.0 * SQRT_2 / PI, 0.0, 2.0 * SQRT_2 / (3.0 * PI), 0.0], 1e-12);
    assert_eq!(mean("[3, '1 / 2']"), [3.0, 0.5, 0.0, 0.0]);
}

#[test]
fn a_wave_has_a_velocity() {
    let keys = ["dynamics.generator=wave", "dynamics.speed=1", "start.velocity=k", "start.velocity_spread=4"];
    let start = rod(&keys).unwrap().equation.start;
    assert_eq!(start.mean, [0.0, 0.0, 0.0, 0.0, 1.0, 2.0, 3.0, 4.0]);
    assert_near(start.covariance.unwrap().eigenvalues(), &[0.0, 0.0, 0.0, 0.0, 4.0, 4.0, 4.0, 4.0], 1e-12);
}

#[test]
fn the_kernel_of_the_brownian_bridge_has_its_eigenvalues() {
    let problem = rod(&["dynamics.noise.kernel=min(s, r) - s * r"]).unwrap();
    let expected = [1.0, 2.0, 3.0, 4.0].map(|k| (PI * k).powi(-2));
    assert_near(problem.equation.spde.noise.unwrap().eigenvalues(), &expected, 1e-7);
}

#[test]
fn matrices_are_read_row_by_row() {
    let keys =
        ["space.modes=2", "dynamics.generator=[[-1, 2], [0, '-pi']]", "dynamics.diffusion=[[1, 3], [0, 2]]"];
    let model = Equation::new(&rod(&keys).unwrap().equation).unwrap().model;
    assert_eq!(model.generator.apply(&[0.0, 1.0]).unwrap(), [2.0, -PI]);
    assert_eq!(model.diffusion.compile().at([&[0.0], &[0.0, 0.0], &[0.0, 1.0]]), [[3.0, 2.0]]);
}

#[test]
fn a_diffusion_can_act_on_the_noise_as_a_formula() {
    let keys = ["space.modes=2", "dynamics.diffusion=xk * sum(wk)", "dynamics.generator.diagonal=-k^4"];
    let model = Equation::new(&rod(&keys).unwrap().equation).unwrap().model;
    assert_eq!(model.generator.as_diagonal().unwrap(), [-1.0, -16.0]);
    assert_eq!(model.diffusion.compile().at([&[0.0], &[1.0, 2.0], &[3.0, 4.0]]), [[7.0, 14.0]]);
}

#[test]
fn a_start_is_read_from_measurements_beside_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("rod.toml");
    std::fs::write(
        &file,
        format!("\u{feff}{ROD}[start]\nstate = {{ values = 'start.csv' }}").replace('\n', "\r\n"),
    )
    .unwrap();
    let mean = |line: &dyn Fn(f64) -> String| {
        let lines: String = (0..=200).map(|j| line(f64::from(j) / 200.0) + "\n").collect();
        std::fs::write(folder.path().join("start.csv"), lines).unwrap();
        Problem::parse(&Source::find(&file).unwrap(), &[]).unwrap().equation.start.mean
    };
    let profile = |s: f64| SQRT_2 * (3.0 * PI * s).sin();
    assert_near(&mean(&|s| format!("{:?}", profile(s))), &[0.0, 0.0, 1.0, 0.0], 1e-12);
    assert_near(&mean(&|s| format!("{s},{}", profile(s))), &[0.0, 0.0, 1.0, 0.0], 1e-12);
    assert_near(&mean(&|s| format!("{},{}", s * s, profile(s * s))), &[0.0, 0.0, 1.0, 0.0], 1e-3);
}

#[test]
fn later_settings_override_earlier_ones() {
    let keys = [
        "solver.steps=4",
        "solver.steps=2 * modes",
        "solver.method=paper",
        "solver.threads=3",
        "solver.max-time=0.5",
        "solver.seed=18446744073709551615",
    ];
    let Problem { solver, threads, .. } = rod(&keys).unwrap();
    assert_eq!(solver, dbdp::Dbdp::new().steps(8).method(Method::Paper).max_time(0.5).seed(u64::MAX));
    assert_eq!(threads, Some(3));
}
