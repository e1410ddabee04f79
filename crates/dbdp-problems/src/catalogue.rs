//! The built-in problems, and what is known of their answers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Error, Hint, Result};

/// A problem of the catalogue.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// Its name.
    pub name: &'static str,
    /// Its problem file.
    pub text: &'static str,
}

/// The true u(0, start) of a problem of the catalogue.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    /// The value.
    pub value: f64,
    /// How far it may be off.
    pub accuracy: f64,
    /// How it is known.
    pub source: String,
}

macro_rules! entries {
    ($($name:literal),* $(,)?) => {
        &[$(Entry { name: $name, text: include_str!(concat!("../catalogue/", $name, ".toml")) }),*]
    };
}

/// The built-in problems.
pub const CATALOGUE: &[Entry] = entries![
    "allen-cahn",
    "allen-cahn-actuator",
    "american-curve",
    "american-put",
    "anderson",
    "boundary-heat",
    "burgers",
    "burgers-actuator",
    "domains",
    "double-wells",
    "fitzhugh-nagumo",
    "forward-curve",
    "galerkin-heat",
    "heat-control",
    "heat-jumps",
    "heston-put",
    "hjb-100",
    "hpw-bounded",
    "hpw-unbounded",
    "kuramoto",
    "long-domains",
    "long-rod",
    "max-call",
    "merton",
    "nagumo",
    "patches",
    "plate",
    "two-wells",
    "two-wells-cube",
    "two-wells-square",
    "vortices",
    "wave",
];

impl Entry {
    /// The problem of the catalogue with this name.
    pub fn named(name: &str) -> Result<Self> {
        CATALOGUE.iter().find(|entry| entry.name == name).copied().ok_or_else(|| {
            let names: Vec<_> = CATALOGUE.iter().map(|entry| entry.name).collect();
            Error::Unknown { name: name.into(), hint: Hint::among(name, &names) }
        })
    }

    /// The first sentence of the comment that opens its file.
    pub fn summary(&self) -> String {
        let comment: Vec<_> = self.text.lines().map_while(|line| line.strip_prefix("# ")).collect();
        let comment = comment.join(" ");
        comment.split(". ").next().unwrap_or_default().trim_end_matches('.').into()
    }

    /// Its known answer. The problem file does not hold it, so no solver can see it.
    pub fn answer(&self) -> Option<Answer> {
        toml::from_str::<BTreeMap<String, Answer>>(include_str!("../catalogue/answers.toml"))
            .ok()?
            .remove(self.name)
    }
}
