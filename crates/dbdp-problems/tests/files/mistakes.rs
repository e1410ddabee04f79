use dbdp_problems::{Problem, Source};

use crate::{ROD, rod};

fn refusal(text: &str) -> String {
    Problem::parse(&Source::new("rod.toml", text), &[]).unwrap_err().to_string()
}

#[test]
fn a_mistake_in_a_formula_is_underlined() {
    let message = refusal(&ROD.replace("x^2", "x^2 + sinn(s)"));
    let expected = r#"unknown function `sinn`; did you mean `sin`?
 --> rod.toml:9:28
  |
9 | terminal = "integral(x^2 + sinn(s))"
  |                            ^^^^"#;
    assert_eq!(message, expected);
}

#[test]
fn mistakes_in_a_file_name_their_line_and_a_remedy() {
    for (old, new, line, remedy) in [
        ("horizon", "horizn", 6, "did you mean `horizon`?"),
        ("horizon = 1", "", 5, "horizon = 1.0"),
        ("horizon = 1", "horizon = 1,5", 6, "decimal point"),
        ("horizon = 1", "horizon = -1", 6, "positive"),
        ("modes = 4", "modes = 4\nhorizon = 2", 4, "belongs in [dynamics]"),
        ("modes = 4", "modes = 4.5", 3, "whole number"),
        ("modes = 4", "modes = 4000000000", 3, "from 1 to 1048576 modes"),
        ("\"sine\"", "\"sin\"", 2, "\"sine\""),
        ("\"integral(x^2)\"", "integral(x^2)", 9, "in quotes"),
        ("\"integral(x^2)\"", "\"x^2\"", 9, "write integral("),
        ("\"integral(x^2)\"", "\"y\"", 9, "belongs in the driver"),
    ] {
        let message = refusal(&ROD.replace(old, new));
        assert!(message.contains(&format!("rod.toml:{line}:")) && message.contains(remedy), "{message}");
    }
}

#[test]
fn mistakes_in_overrides_name_a_remedy() {
    for (overrides, remedy) in [
        (&["modes=3"][..], "space.modes=64"),
        (&["define.a=b", "define.b=c", "define.c=b"], "b → c → b"),
        (&["define.x=1"], "built-in"),
        (&["dynamics.diffusivity=1"], "generator = \"heat\""),
        (&["dynamics.generator=heat"], "needs `diffusivity`"),
        (&["dynamics.generator=heat", "dynamics.diffusivity=1 + s"], "as a matrix"),
        (&["dynamics.generator=shift", "dynamics.speed=1"], "fourier"),
        (&["dynamics.generator=[[1, 2]]"], "4 rows of 4"),
        (&["dynamics.noise=1 - k / 2"], "in `noise`: the variance of mode 3"),
        (&["dynamics.noise.kernel=s - r"], "symmetric"),
        (&["dynamics.noise.kernel=s * r", "define.r=1"], "rename"),
        (&["start.velocity=1"], "generator = \"wave\""),
        (&["start.state=log(-1 - s)"], "NaN"),
        (&["start.state.values=absent.csv"], "cannot read absent.csv"),
        (&["jumps.rate=1"], "needs `size`"),
        (&["equation.exact=x"], "integral("),
        (&["solver.tolerence=1"], "`tolerance`"),
        (&["solver.tolerance=0"], "must be from"),
        (&["solver.steps=2.5"], "a count"),
        (&["solver.method=fast"], "`paper`"),
    ] {
        let message = rod(overrides).unwrap_err().to_string();
        assert!(message.contains(remedy), "{overrides:?}: {message}");
    }
}

#[test]
fn runaway_formulas_are_refused() {
    let doubling: String = (0..60).map(|i| format!("a{} = 'a{i} * a{i}'\n", i + 1)).collect();
    assert!(refusal(&format!("{ROD}[define]\na0 = 't'\n{doubling}")).contains("expands to more than"));
    let chain: String = (0..999).map(|i| format!("a{i} = 'a{} + 1'\n", i + 1)).collect();
    assert!(refusal(&format!("{ROD}[define]\na999 = 't'\n{chain}")).contains("chains more than"));
    assert!(refusal(&ROD.replace("x^2", &"(".repeat(100_000))).contains("nested more than"));
}

#[test]
fn an_oversized_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(dbdp_problems::MAX_FILE_BYTES + 1).unwrap();
    assert!(Source::read(file.path()).unwrap_err().to_string().contains("limit of 4 MiB"));
}
