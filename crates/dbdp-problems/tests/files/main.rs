//! Problem files and tables, as people write them and as they get them wrong.

mod fuzz;
mod mistakes;
mod problems;
mod systems;
mod tables;

use dbdp_problems::{Problem, Result, Source};

const ROD: &str = r#"[space]
basis = "sine"
modes = 4

[dynamics]
horizon = 1

[equation]
terminal = "integral(x^2)"
"#;

/// [`ROD`] with these overrides.
fn rod(overrides: &[&str]) -> Result<Problem> {
    Problem::parse(
        &Source::new("rod.toml", ROD),
        &overrides.iter().map(|&text| text.into()).collect::<Vec<_>>(),
    )
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    assert!(
        found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance),
        "{found:?} is not {expected:?}"
    );
}
