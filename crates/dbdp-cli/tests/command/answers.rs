use std::fs;

use dbdp_problems::Entry;

use crate::shell::{ROD, Shell, assert_near, number, root};

/// Solves each case of a file on this budget, and checks that its bar holds. `is_sharp` gets the case,
/// the truth, the error and the bar.
fn solve_cases(file: &str, budget: f64, is_sharp: impl Fn(&toml::Value, [f64; 3]) -> bool) {
    let cases: toml::Table =
        fs::read_to_string(root().join("bench/cases").join(file)).unwrap().parse().unwrap();
    let shell = Shell::new();
    for (name, case) in cases {
        shell.write(&name, case["problem"].as_str().unwrap());
        let line = format!("dbdp solve {name} --budget {budget}");
        let Some(truth) = case.get("value").and_then(toml::Value::as_float) else {
            shell.fails(&line, case["status"].as_integer().unwrap() as i32, case["names"].as_str().unwrap());
            continue;
        };
        let doubt = case.get("doubt").and_then(toml::Value::as_float).unwrap_or(2e-6 * truth.abs());
        let answer = shell.json(&line);
        let (error, bar) = ((number(&answer["value"]) - truth).abs(), number(&answer["error"]));
        assert!(
            error <= 3.0 * bar + doubt && is_sharp(&case, [truth, error, bar]),
            "{name} is {truth}: {answer}"
        );
    }
}

#[test]
fn the_cases_that_solvers_get_wrong() {
    solve_cases("basics.toml", 2.0, |case, [_, error, bar]| {
        error.max(bar) <= case["bar"].as_float().unwrap()
    });
}

/// `bench/cases.py` holds them to their own, narrower bars, on the default budget.
#[test]
fn the_cases_that_strain_the_bar() {
    solve_cases("trust.toml", 0.5, |_, [truth, _, bar]| {
        bar <= if truth == 0.0 { 0.01 } else { 2.0 * truth.abs() }
    });
}

#[test]
fn a_value_tolerance_is_relative_to_the_value() {
    // u is of size 100 over the forward law, and 0.01 at the start.
    let shell = Shell::new();
    shell.write("small.toml", SMALL_BESIDE_U);
    let (plain, sharp) =
        (shell.json("dbdp solve small.toml"), shell.json("dbdp solve small.toml --value-tolerance 0.02"));
    assert!(plain["outcome"] == "reached" && number(&plain["error"]) > 2e-4, "{plain}");
    assert!(
        sharp["outcome"] == "reached" && number(&sharp["error"]) <= 0.02 * number(&sharp["value"]),
        "{sharp}"
    );
    assert_near(&sharp["value"], &[0.01], 2.0 * number(&sharp["error"]));
}

const SMALL_BESIDE_U: &str = r#"
space = { basis = "euclidean", modes = 1 }
dynamics = { horizon = 1 }
equation = { terminal = "100 * tanh(xk[1]) + 0.01" }
"#;

#[test]
fn a_starved_run_is_saved_with_status_3_and_a_bar_that_holds() {
    let (shell, truth) = (Shell::new(), Entry::named("two-wells").unwrap().answer().unwrap().value);
    let run = shell.run("dbdp solve two-wells --steps 2 --width 4 --budget 0.2 --out starved --json --quiet");
    assert!(run.status == 3 && run.err.starts_with("warning: the tolerance"), "{}", run.err);
    let answer: serde_json::Value = serde_json::from_str(&run.out).unwrap();
    assert_near(&answer["value"], &[truth], number(&answer["error"]));
    assert!(shell.read("starved/report.html").contains("was not reached"));
}

#[test]
fn threads_change_no_byte() {
    let shell = Shell::new();
    for (name, problem) in [
        ("wells", "two-wells --tolerance 1e-2"),
        ("paper", &format!("{ROD} --method paper --steps 3 --iterations 50 --budget 0")),
    ] {
        let [one, two, eight] = [1, 2, 8].map(|threads| {
            let out = format!("{name}-{threads}");
            let answer = shell.json(&format!("dbdp solve {problem} --threads {threads} --out {out}"));
            shell.json(&format!(
                "dbdp simulate {out} --paths 200 --steps 4 --threads {threads} --out {out}/paths.npy"
            ));
            (answer, shell.files(&out))
        });
        assert!(one == two && one == eight, "{name}");
    }
    assert_ne!(
        shell.json(&format!("dbdp solve {ROD}"))["value"],
        shell.json(&format!("dbdp solve {ROD} --seed 1"))["value"]
    );
}

#[test]
fn exact_is_only_reported_against() {
    let shell = Shell::new();
    shell.run("dbdp show hpw-bounded > with.toml; grep -v ^exact with.toml > without.toml");
    let solve = |file: &str| shell.json(&format!("dbdp solve {file} --set space.modes=2 --tolerance 1e-2"));
    let (with, without, wrong) = (
        solve("with.toml"),
        solve("without.toml"),
        solve("with.toml --set 'equation.exact=2 * growth * cos(total)'"),
    );
    for key in ["value", "error", "errors"] {
        assert!(with[key] == without[key] && with[key] == wrong[key], "{key}");
    }
    assert!(number(&with["true_errors"]["u"]) < 1.5e-2 && without["true_errors"].is_null());
    assert_near(&wrong["true_errors"]["u"], &[0.5], 0.01);
    assert_near(&wrong["true_errors"]["z"], &[0.5], 0.05);
}

/// E‖X₁‖² for white noise, which tends to Σ (1 − exp(−0.2π²k²)) / (0.2π²k²) = 0.7629.
const WHITE: &str = r#"
space = { basis = "sine", modes = 8 }
dynamics = { horizon = 1, generator = "heat", diffusivity = 0.1 }
equation = { terminal = "integral(x^2)" }
solver = { tolerance = 1e-2, budget = 0.5 }
"#;

#[test]
fn converge_bounds_the_limit_or_says_that_there_is_none() {
    let shell = Shell::new();
    shell.write("white.toml", WHITE);
    let answer = shell.json("dbdp converge white.toml");
    assert_near(&answer["limit"]["value"], &[0.7629], 0.02);
    assert_near(&answer["value"], &[0.7629], number(&answer["error"]));
    assert!(number(&answer["error"]) < 0.1);
    let run = shell.run("dbdp converge white.toml --set dynamics.diffusivity=0");
    assert!(run.status == 3 && run.err.contains("not converging"), "{}", run.err);
    assert!(shell.run("dbdp solve white.toml").out.contains("theory does not cover it"));
}

#[test]
fn a_file_stays_text_in_the_report() {
    let shell = Shell::new();
    shell.write("<b>.toml", format!("# </pre><script>alert('&')</script>{WHITE}"));
    shell.json("dbdp solve '<b>.toml' --out white");
    let report = shell.read("white/report.html");
    assert!(
        report.contains("&lt;/pre&gt;&lt;script&gt;alert('&amp;')") && report.contains("<h1>&lt;b&gt;.toml")
    );
    assert!(!report.contains("<script") && !report.contains("is missing"));
    assert_eq!((report.matches("<svg").count(), report.matches("<img").count()), (6, 3));
}
