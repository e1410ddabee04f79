//! Whatever the input, reading it ends in a value or in an error that says where.

use dbdp_problems::{CATALOGUE, Problem, Source};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::rod;
use crate::tables::{npy, read};

const PIECES: &[&str] = &[
    "x",
    "dx",
    "v",
    "s",
    "k",
    "xk",
    "zk",
    "y",
    "t",
    "T",
    "r",
    "w",
    "wk",
    "mark",
    "nonlocal",
    "modes",
    "0",
    "1",
    "0.5",
    "1e308",
    "+",
    "-",
    "*",
    "/",
    "^",
    "**",
    "(",
    ")",
    "[",
    "]",
    ",",
    "sum(",
    "integral(",
    "at(",
    "max(",
    "log(",
    "step(",
    "\"",
    "\\",
    "=",
    "\n",
    "{",
    "é",
    "−",
    "\t",
];

const KEYS: &[&str] = &[
    "define.a",
    "space.length",
    "dynamics.horizon",
    "dynamics.drift",
    "dynamics.diffusion",
    "dynamics.noise",
    "start.state",
    "start.spread",
    "equation.terminal",
    "equation.driver",
    "equation.obstacle",
    "equation.exact",
];

/// Formulas that parse, so that their meaning is put to the test.
fn formula() -> impl Strategy<Value = String> {
    select(&PIECES[..20]).prop_map(String::from).prop_recursive(4, 12, 2, |part| {
        let functions = select(&["-", "sum", "mean", "integral", "log", "sqrt", "abs", "step", "exp"][..]);
        let forms = select(&["(A + B)", "(A * B)", "(A / B)", "(A^B)", "max(A, B)", "at(A, B)", "A[B]"][..]);
        prop_oneof![
            (functions, part.clone()).prop_map(|(f, a)| format!("{f}({a})")),
            (forms, part.clone(), part).prop_map(|(form, a, b)| form.replace('A', &a).replace('B', &b)),
        ]
    })
}

fn soup() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn formulas(key in select(KEYS), text in prop_oneof![formula(), soup()]) {
        if let Err(error) = rod(&[&format!("{key}={text}")]) {
            prop_assert!(error.to_string().contains("-->"), "{error}");
        }
    }

    #[test]
    fn damaged_files(entry in select(&CATALOGUE[..6]), at: Index, cut in 0..6usize, text in soup()) {
        let mut letters: Vec<_> = entry.text.chars().collect();
        let at = at.index(letters.len() - cut);
        letters.splice(at..at + cut, text.chars());
        if let Err(error) = Problem::parse(&Source::new("file", String::from_iter(letters)), &[]) {
            prop_assert!(error.to_string().contains("--> file:"), "{error}");
        }
    }

    #[test]
    fn damaged_tables(text in "[-0-9.,; \t\r\n\"#ex]{0,40}", at: Index, byte: u8) {
        let mut binary = npy("<f4", "True", "(2, 3)", [1; 24]);
        *at.get_mut(&mut binary) = byte;
        for table in [read(text, None), read(binary, None)].into_iter().flatten() {
            prop_assert!(table.rows() > 0 && table.rows() * table.columns == table.values.len());
        }
    }
}
