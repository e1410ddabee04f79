//! `dbdp diagnose`.

use crate::shell::{Shell, assert_near, number};

/// X = β, u = x² + 1 − t and Z = 2X. With h = ¼, e(X, X^π) = h/2 and e(Z, Z̄) = 2h.
const SQUARE: &str = r#"
[space]
basis = "euclidean"
modes = 1
[dynamics]
horizon = 1
[equation]
terminal = "sum(xk^2)"
exact = "sum(xk^2) + T - t"
[solver]
method = "paper"
steps = 4
width = 16
budget = 0
"#;

#[test]
fn the_terms_are_the_known_ones_and_show_where_to_spend() {
    let shell = Shell::new();
    shell.write("square.toml", SQUARE);
    shell.json("dbdp solve square.toml --out trained");
    shell.json("dbdp solve square.toml --iterations 1 --out untrained");
    // The folder alone is enough.
    std::fs::remove_file(shell.path("square.toml")).unwrap();
    let [trained, untrained] =
        ["trained", "untrained"].map(|name| shell.json(&format!("dbdp diagnose {name}")));
    assert_near(&trained["right"]["e_x"]["value"], &[0.125], 0.01);
    assert_near(&trained["right"]["e_z"]["value"], &[0.5], 0.04);
    assert_near(&trained["left"]["z"]["value"], &[0.5], 0.05);
    assert!(number(&untrained["left"]["total"]["value"]) > 1.0);
    assert!(shell.run("dbdp diagnose trained").out.contains("raise --steps"));
    assert!(shell.run("dbdp diagnose untrained").out.contains("raise --iterations"));
}

#[test]
fn an_unknown_solution_has_no_left_side_and_bad_input_is_refused() {
    let shell = Shell::with_rod();
    let report = shell.json("dbdp diagnose rod --paths 64");
    assert!(report["left"].is_null() && number(&report["right"]["rho"]["value"]) > 0.0);
    shell.fails("dbdp diagnose rod --paths 0", 2, "paths is 0");
    shell.fails("dbdp diagnose nowhere", 2, "nowhere");
}
