use std::f64::consts::PI;

use crate::shell::{ROD, Shell, assert_near, number, numbers};

fn rows(csv: &str) -> Vec<Vec<f64>> {
    csv.lines().skip(1).map(|line| line.split(',').map(|cell| cell.parse().unwrap()).collect()).collect()
}

#[test]
fn moments_are_those_of_the_ornstein_uhlenbeck_law() {
    let moments = &Shell::new().json(&format!("dbdp simulate {ROD} --paths 20000 --steps 4"))["moments"];
    let rate = 0.02 * PI * PI;
    let decay = (-rate).exp();
    assert_near(&moments["mean"]["x"][4][0], &[0.5 * decay], 0.015);
    let variance = 0.09 * decay * decay + 0.25 * (1.0 - decay * decay) / (2.0 * rate);
    assert_near(&moments["deviation"]["x"][4][0], &[variance.sqrt()], 0.01);
}

#[test]
fn threads_can_be_set_where_reading_the_problem_uses_them() {
    let (shell, line) = (Shell::new(), "dbdp simulate heat-control --steps 1 --set space.modes=200");
    let line = format!("{line} --set 'dynamics.noise.kernel=min(s, r)'");
    assert_eq!(
        shell.json(&format!("{line} --threads 1")),
        shell.json(&format!("{line} --set solver.threads=3"))
    );
}

#[test]
fn npy_and_csv_hold_the_same_paths() {
    let (shell, line) = (Shell::new(), "dbdp simulate wave --paths 70 --steps 5 --every 2 --grid 3 --out");
    shell.json(&format!("{line} paths.csv"));
    shell.json(&format!("{line} paths.npy"));
    let (csv, npy) = (shell.read("paths.csv"), &shell.files(".")["paths.npy"]);
    assert!(csv.starts_with("path,t,x1,x2,x3,v1,v2,v3\n0,0,") && csv.contains("\n69,0.8,"));
    let mut data = &npy[..];
    assert_eq!(npyz::NpyHeader::from_reader(&mut data).unwrap().shape(), [70, 4]);
    assert_eq!(data, rows(&csv).concat().into_iter().flat_map(f64::to_le_bytes).collect::<Vec<_>>());
    shell.fails(&format!("{line} paths.csv"), 2, "--overwrite");
    shell.json(&format!("{line} paths.csv --overwrite --seed 1"));
    assert_ne!(shell.read("paths.csv"), csv);
}

#[test]
fn y_and_z_along_a_path_are_what_eval_gives() {
    let shell = Shell::with_rod();
    shell.json("dbdp simulate rod --paths 1 --steps 4 --out path.csv");
    let row = &rows(&shell.read("path.csv"))[1];
    shell.write("x.csv", format!("{},{},{},{}", row[2], row[3], row[4], row[5]));
    let answer = shell.json("dbdp eval rod --time 0.25 --coefficients x.csv");
    assert_near(&answer["u"], &row[6..7], 1e-6);
    assert_near(&answer["z"], &row[7..], 1e-6);
}

#[test]
fn the_feedback_costs_the_value_and_less_than_no_control() {
    let shell = Shell::with_rod();
    let answer = shell.json("dbdp simulate rod --controlled --paths 4000");
    assert_near(&answer["cost"], &numbers(&shell.json(&format!("dbdp solve {ROD}"))["value"]), 1e-3);
    let idle = shell.json(&format!("dbdp solve {ROD} --set define.theta=0"));
    let uncontrolled = &answer["uncontrolled"];
    assert_near(&uncontrolled["cost"], &numbers(&idle["value"]), 4.0 * number(&uncontrolled["error"]));
    assert!(number(&uncontrolled["cost"]) > 1.3 * number(&answer["cost"]));
}

#[test]
fn what_cannot_be_simulated_is_refused() {
    let shell = Shell::new();
    shell.json(&format!("dbdp solve {ROD} --set 'equation.driver=zk[1]^2 - zk[2]^2' --budget 0 --out game"));
    shell.fails("dbdp simulate game --controlled", 2, "neither concave nor convex");
    shell.fails("dbdp simulate wave --controlled", 2, "needs a solution");
    shell.fails("dbdp simulate heat-control --scheme strong-euler --steps 10", 2, "mild Euler");
    shell.fails("dbdp simulate long-rod --steps 100000", 2, "--every");
    shell.fails("dbdp simulate wave --set 'dynamics.drift=log(x)' --out paths.npy", 1, "NaN");
    assert!(!shell.path("paths.npy").exists());
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    for line in ["dbdp simulate wave --json", "dbdp list", "dbdp completions bash"] {
        let (shell, (reader, writer)) = (Shell::new(), std::io::pipe().unwrap());
        drop(reader);
        let output = shell.command(line).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}");
    }
}
