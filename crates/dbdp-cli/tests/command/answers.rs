use std::fs;

use dbdp_problems::Entry;

use crate::shell::{ROD, Shell, assert_near, number, root};

#[test]
fn the_cases_that_solvers_get_wrong() {
    let cases: toml::Table = fs::read_to_string(root().join("bench/cases.toml")).unwrap().parse().unwrap();
    let shell = Shell::new();
    for (name, case) in cases {
        shell.write(&name, case["problem"].as_str().unwrap());
        let line = format!("dbdp solve {name}");
        let Some(value) = case.get("value").and_then(toml::Value::as_float) else {
            shell.fails(&line, case["status"].as_integer().unwrap() as i32, case["names"].as_str().unwrap());
            continue;
        };
        let within = case.get("within").and_then(toml::Value::as_float).unwrap_or(0.005 * value.abs());
        // Most are right long before the default budget is spent.
        let mut found = ["--budget 2", ""]
            .into_iter()
            .map(|budget| number(&shell.json(&format!("{line} {budget}"))["value"]));
        assert!(found.any(|found| (found - value).abs() <= within), "{name} does not give {value}");
    }
}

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
