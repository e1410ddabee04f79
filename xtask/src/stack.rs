//! The order of the stack: dependencies point one way, and each crate stays out of the others' business.

use anyhow::{Result, ensure};
use serde::Deserialize;

use crate::workspace::{command, output};

/// A crate may use only those before it.
pub const STACK: [&str; 7] =
    ["hilbert", "hilbert-expr", "stochastic", "deeponet", "dbdp", "dbdp-problems", "dbdp-cli"];

/// Prefixes of libraries' names, each with the first crate of the stack that may use them.
const FIRST_USERS: [(&str, &str); 5] = [
    ("rand", "stochastic"),
    ("candle", "deeponet"),
    ("toml", "dbdp-problems"),
    ("clap", "dbdp-cli"),
    ("indicatif", "dbdp-cli"),
];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    /// `dev` or `build`, and nothing for an ordinary dependency.
    kind: Option<String>,
}

fn level(name: &str) -> Option<usize> {
    STACK.iter().position(|member| *member == name)
}

fn may_use(user: &str, dependency: &str) -> bool {
    let Some(own) = level(user) else { return true };
    let first_user = FIRST_USERS.iter().find(|(prefix, _)| dependency.starts_with(prefix));
    level(dependency).is_none_or(|other| other < own)
        && first_user.is_none_or(|(_, first)| level(first) <= Some(own))
}

pub fn run() -> Result<()> {
    let listing = output(command("cargo").args(["metadata", "--no-deps", "--format-version=1"]))?;
    for Package { name: user, dependencies } in serde_json::from_str::<Metadata>(&listing)?.packages {
        for Dependency { name, .. } in dependencies.iter().filter(|dependency| dependency.kind.is_none()) {
            ensure!(may_use(&user, name), "{user} may not depend on {name}; see docs/architecture.md");
        }
    }
    println!("The stack is in order: {}", STACK.join(" < "));
    Ok(())
}

#[test]
fn dependencies_that_point_the_wrong_way_are_refused() {
    assert!(may_use("dbdp", "hilbert") && may_use("deeponet", "rand_chacha") && may_use("xtask", "clap"));
    assert!(!may_use("hilbert", "stochastic"));
    assert!(!may_use("stochastic", "candle-core"));
    assert!(!may_use("dbdp", "toml"));
}
