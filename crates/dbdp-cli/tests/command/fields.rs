//! Values that are no function of a few numbers.

use crate::shell::{Shell, number};

/// u(0, x) = Σ exp(−x_k² / 4) / √2.
const BUMPS: &str = r#"
space = { basis = "euclidean", modes = 64 }
dynamics = { horizon = 1 }
start = { state = "k / 64", spread = 0.3 }
equation = { terminal = "sum(exp(-xk^2 / 2))" }
"#;

#[test]
fn a_sum_of_local_terms_gets_a_field_network() {
    let truth = (1..=64).map(|k| (-(f64::from(k) / 128.0).powi(2)).exp()).sum::<f64>() / 2f64.sqrt();
    let answer = Shell::new().solves(BUMPS, "", truth, 3e-3);
    assert!(answer["outcome"] == "reached" && answer["sizes"]["network"] == "field", "{answer}");
    let ridge = Shell::new().solves(BUMPS, "--network ridge --budget 0", truth, 1.0);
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

#[test]
fn a_longer_domain_needs_no_more_steps() {
    let steps = |modes: usize| {
        let size = format!("--set space.modes={modes} --set space.length={}", 10 * (modes / 16));
        let noise = "--set dynamics.noise=0.25 --set start.spread=0.1";
        number(
            &Shell::new()
                .json(&format!("dbdp solve domains {size} {noise} --network ridge --samples 256 --budget 0"))
                ["sizes"]["steps"],
        )
    };
    assert_eq!(steps(17), steps(129));
}

#[test]
fn a_fast_drift_gets_substeps_and_no_more_nodes() {
    // By then the law is the stationary one, ∝ exp(−5 cosh 2x), whose E x² is by quadrature.
    let fast = r#"
        space = { basis = "euclidean", modes = 1 }
        dynamics = { horizon = 3, drift = "-5 * sinh(2 * xk)" }
        equation = { terminal = "xk[1]^2" }
    "#;
    let sizes = &Shell::new().solves(fast, "--value-tolerance 1e-2", 0.04583, 1e-2)["sizes"];
    assert!(number(&sizes["substeps"]) > 1.0 && number(&sizes["steps"]) <= 40.0, "{sizes}");
}
