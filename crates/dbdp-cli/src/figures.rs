//! Numbers, with no more digits than mean something.

/// Three significant digits.
pub fn short(value: f64) -> String {
    let rounded: f64 = format!("{value:.2e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-2..1e5).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// An error, to two digits.
pub fn brief(error: f64) -> String {
    if error == 0.0 { "0".into() } else { format!("{error:.1e}") }
}

/// A value and its error, down to the error's second digit.
pub fn with_error(value: f64, error: f64) -> String {
    let magnitude = |number: f64| number.abs().log10().floor();
    let last = magnitude(error.max(1e-9 * value.abs())) - 1.0;
    match value.abs().max(error) {
        0.0 => "0 ± 0".into(),
        1e-3..1e7 => format!("{value:.0$} ± {error:.0$}", (-last) as usize),
        _ => format!("{value:.*e} ± {error:.1e}", (magnitude(value) - last) as usize),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[test]
fn digits_follow_the_error() {
    assert_eq!(with_error(0.544_580_3, 0.000_312), "0.54458 ± 0.00031");
    assert_eq!(with_error(10_000.549_3, 0.02), "10000.549 ± 0.020");
    assert_eq!(with_error(-3.001_2e-6, 4e-9), "-3.0012e-6 ± 4.0e-9");
    assert_eq!(with_error(2.0, 0.0), "2.0000000000 ± 0.0000000000");
    assert_eq!([short(6.274_18), short(-0.001_234), short(0.0)], ["6.27", "-1.23e-3", "0"]);
}
