use std::f64::consts::{PI, SQRT_2};

use dbdp::Solution;
use serde_json::json;

use crate::shell::{Shell, assert_near, numbers};

const STATE: [f64; 4] = [0.5, -0.25, 0.1, 0.0];

fn function(coefficients: &[f64], points: usize) -> Vec<f64> {
    let at =
        |s: f64| coefficients.iter().zip(1..).map(|(c, k)| c * SQRT_2 * (f64::from(k) * PI * s).sin()).sum();
    (0..points).map(|j| at(j as f64 / (points - 1) as f64)).collect()
}

fn column(values: &[f64]) -> String {
    values.iter().map(|value| format!("{value:e}\n")).collect()
}

#[test]
fn results_written_in_slabs_are_those_of_one_answer() {
    let shell = Shell::with_rod();
    shell.write(
        "x.csv",
        String::from_iter((0..1200).map(|i| format!("{},0.5,0.1,0.0\n", f64::from(i) / 2e3))),
    );
    let line = "dbdp eval rod --time 0.5 --coefficients x.csv --grid 1025 --threads 1";
    shell.json(&format!("{line} --out y.csv"));
    let first = |row: &str| row.split(',').next().unwrap().parse::<f64>().unwrap();
    let written: Vec<_> = shell.read("y.csv").lines().skip(1).map(first).collect();
    assert_eq!(written, numbers(&shell.json(line)["u"]));
}

#[test]
fn a_new_process_and_the_library_give_the_same_bits() {
    let shell = Shell::with_rod();
    shell.write("x.csv", column(&STATE));
    let answer = shell.json("dbdp eval rod --time 0.37 --coefficients x.csv");
    let problem = dbdp_problems::Entry::named("heat-control").unwrap().into();
    let problem = dbdp_problems::Problem::parse(&problem, &["space.modes=4".into()]).unwrap();
    for solution in
        [problem.solver.solve(&problem.equation).unwrap(), Solution::load(shell.path("rod")).unwrap()]
    {
        let ours = solution.evaluate(0.37, &STATE).unwrap();
        assert_eq!((numbers(&answer["u"]), numbers(&answer["z"])), (ours.u, ours.z));
    }
}

#[test]
fn z_the_gradient_and_the_control_are_told_apart() {
    let shell = Shell::with_rod();
    shell.write("x.csv", column(&STATE));
    // At T, u is ‖x‖², and √λ_k is 1 / 2k.
    let scaled = |factor: fn(f64) -> f64| {
        STATE.iter().zip(1..).map(|(x, k)| x * factor(f64::from(k))).collect::<Vec<_>>()
    };
    let expected = [
        ("gradient", scaled(|_| 2.0)),
        ("z", scaled(|k| 1.0 / k)),
        ("control", scaled(|k| -2.0 / k)),
        ("forcing", scaled(|k| -1.0 / (k * k))),
    ];
    let line = "dbdp eval rod --time 1 --coefficients x.csv --gradient --control";
    let (plain, on_grid) = (shell.json(line), shell.json(&format!("{line} --grid 5")));
    for (name, coefficients) in expected {
        assert_near(&plain[name], &coefficients, 1e-2);
        assert_near(&on_grid[name], &function(&numbers(&plain[name]), 5), 1e-9);
    }
    assert_near(&on_grid["s"], &[0.0, 0.25, 0.5, 0.75, 1.0], 0.0);
}

#[test]
fn values_on_any_grid_give_what_their_coefficients_give() {
    let shell = Shell::with_rod();
    shell.write("x.csv", column(&STATE));
    let expected = numbers(&shell.json("dbdp eval rod --time 0.5 --coefficients x.csv")["u"]);
    for points in [6, 101] {
        shell.write("values.csv", column(&function(&STATE, points)));
        assert_near(&shell.json("dbdp eval rod --time 0.5 --values values.csv")["u"], &expected, 1e-6);
    }
}

#[test]
fn far_states_are_flagged_and_bad_ones_refused() {
    let shell = Shell::with_rod();
    shell.write("x.csv", "0.5,0.25,0,0\n0.5,30,0,0\n");
    assert_eq!(shell.json("dbdp eval rod --time 0 --coefficients x.csv")["outside"], json!([false, true]));
    let run = shell.run("dbdp eval rod --time 0 --coefficients x.csv");
    assert!(run.out.starts_with("u,outside,z1,z2,z3,z4\n") && run.err.contains("1 of 2 states"));
    shell.fails("dbdp eval rod --time 1.5 --coefficients x.csv", 2, "from 0 to 1");
    shell.fails("dbdp eval absent --time 0 --coefficients x.csv", 2, "absent/manifest.json");
    shell.write("short.csv", "0.5,0.25\n");
    shell.fails("dbdp eval rod --time 0 --coefficients short.csv", 2, "needs 4 numbers");
}

#[test]
fn a_put_is_exercised_only_deep_in_the_money() {
    let shell = Shell::new();
    shell.json("dbdp solve american-put --set space.modes=1 --budget 0.5 --out put");
    shell.write("x.csv", "0.6\n1.0\n1.3\n");
    assert_eq!(
        shell.json("dbdp eval put --time 0.5 --coefficients x.csv")["stop"],
        json!([true, false, false])
    );
}
