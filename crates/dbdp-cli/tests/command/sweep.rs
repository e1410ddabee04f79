//! `sweep`, and solves that start from a solution.

use serde_json::Value;

use crate::shell::{ROD, Shell, number};

/// u(0, 0) = c + d, where d is in a data file.
const SQUARE: &str = r#"
[define]
c = 1
d = { values = "d.csv" }
[space]
basis = "euclidean"
modes = 1
[dynamics]
horizon = 1
[equation]
terminal = "c * sum(xk^2) + sum(d)"
"#;

fn with_square() -> Shell {
    let shell = Shell::new();
    shell.write("square.toml", SQUARE);
    shell.write("d.csv", "0.5");
    shell
}

#[track_caller]
fn assert_covers(answer: &Value, truth: f64) {
    assert!(
        answer["outcome"] == "reached"
            && (number(&answer["value"]) - truth).abs() < 2.0 * number(&answer["error"]) + 1e-6,
        "{answer}"
    );
}

#[test]
fn a_sweep_gives_a_row_a_solution_and_a_bar_for_each_value() {
    let shell = with_square();
    let answer = shell.json("dbdp sweep square.toml --vary define.c=1:2:3 --out all");
    let (rows, table) = (answer["rows"].as_array().unwrap(), shell.read("all/sweep.csv"));
    assert_eq!(Vec::from_iter(rows.iter().map(|row| number(&row["define.c"]))), [1.0, 1.5, 2.0]);
    rows.iter().for_each(|row| assert_covers(row, number(&row["define.c"]) + 0.5));
    assert!(
        table.starts_with(&format!("define.c,value,error,u_error,z_error,outcome\n1,{},", rows[0]["value"]))
    );
    assert_eq!(shell.run("dbdp sweep square.toml --vary define.c=1,1.5,2 --out plot.svg").out, table);
    assert_eq!(shell.read("plot.svg"), shell.read("all/sweep.svg"));
    assert_eq!(shell.read("plot.svg").matches("stroke=\"#D55E00\"").count(), 3);
    assert_covers(&shell.json("dbdp solve all/3"), 2.5);
}

#[test]
fn a_bad_sweep_is_refused_before_any_solve() {
    let shell = with_square();
    shell.write("taken.csv", "mine");
    for (options, words) in [
        ("--vary define.c=1:2", "define.c=0:1:11"),
        ("--vary define.c=1,,2", "define.c=1,2,5"),
        ("--vary space.modes=1,0", "0 modes"),
        ("--vary define.c=1,2 --out taken.csv", "--overwrite"),
        ("--vary define.c=1,2 --out no/such.csv", "cannot write"),
    ] {
        let line = format!("dbdp sweep square.toml {options}");
        shell.fails(&line, 2, words);
        assert!(!shell.run(&line).err.contains("Round"));
    }
}

#[test]
fn a_folder_holds_its_problem_and_its_settings() {
    let shell = with_square();
    shell.json("dbdp solve square.toml --set define.c=2 --seed 5 --value-tolerance 0.01 --out first");
    assert_covers(&shell.json("dbdp solve first --set dynamics.horizon=2"), 4.5);
    assert_eq!(shell.run("rm square.toml d.csv").status, 0);
    let again = shell.json("dbdp solve first --tolerance 2e-3 --out first --overwrite");
    assert_covers(&again, 2.5);
    assert!(again["settings"]["seed"] == 5 && again["settings"]["value-tolerance"].is_null());
    shell.fails("dbdp solve first --set define.c=3", 2, "d.csv");
}

#[test]
fn tightening_takes_less_work_than_solving_afresh_and_any_start_is_safe() {
    let (shell, tight) = (Shell::with_rod(), "--tolerance 1e-4");
    shell.json(&format!("dbdp solve {ROD} --tolerance 1.1e-4 --out nearly"));
    let afresh = shell.json(&format!("dbdp solve {ROD} {tight} --out afresh"));
    let tightened = shell.json(&format!("dbdp solve nearly {tight} --out tightened"));
    let work = |folder| {
        number(
            &serde_json::from_str::<Value>(&shell.read(&format!("{folder}/manifest.json"))).unwrap()["work"],
        )
    };
    assert!(work("tightened") < work("afresh"), "{} and {}", work("tightened"), work("afresh"));
    assert!(tightened["outcome"] == "reached");
    assert!(
        (number(&tightened["value"]) - number(&afresh["value"])).abs()
            < number(&tightened["error"]) + number(&afresh["error"])
    );

    // Networks that are good enough already are only judged again.
    assert_eq!(shell.json("dbdp solve rod --tolerance 1e-3 --out judged")["outcome"], "reached");
    assert!(shell.files("judged").keys().eq(shell.files("rod").keys()));

    shell.write("square.toml", SQUARE);
    shell.write("d.csv", "0.5");
    assert_covers(&shell.json("dbdp solve square.toml --from rod"), 1.5);
    shell.fails("dbdp solve square.toml --from nowhere", 2, "nowhere");
}
