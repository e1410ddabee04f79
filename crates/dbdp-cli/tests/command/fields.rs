//! Values that are no function of a few numbers.

use crate::shell::{Shell, number};

/// u(t, x) = e^{(t − T) / 2} Σ cos x_k.
const COSINES: &str = r#"
space = { basis = "euclidean", modes = 64 }
dynamics = { horizon = 1 }
start = { state = "k / 64", spread = 0.3 }
equation = { terminal = "sum(cos(xk))" }
"#;

#[test]
fn a_sum_of_local_terms_gets_a_field_network() {
    let truth = (1..=64).map(|k| (f64::from(k) / 64.0).cos()).sum::<f64>() * (-0.5f64).exp();
    let answer = Shell::new().solves(COSINES, "", truth, 3e-3);
    assert!(answer["outcome"] == "reached" && answer["sizes"]["network"] == "field", "{answer}");
    let ridge = Shell::new().solves(COSINES, "--network ridge --budget 0", truth, 1.0);
    assert!(
        number(&ridge["errors"]["z"]["total"]) > 3.0 * number(&answer["errors"]["z"]["total"]),
        "{ridge}"
    );
}

#[test]
fn a_steep_function_is_treated_as_the_step_that_it_is() {
    // Φ(0.3), to within 1e-6.
    let digital = r#"
        space = { basis = "euclidean", modes = 1 }
        dynamics = { horizon = 1 }
        start = { state = 0.3 }
        equation = { terminal = "(1 + tanh(1000 * xk[1])) / 2" }
    "#;
    Shell::new().solves(digital, "--value-tolerance 5e-3", 0.617_911, 5e-3);
}
