//! The order of the stack: dependencies point one way, between the crates and inside each.

mod imports;
mod modules;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;

use self::imports::Imports;
use crate::workspace::{command, output, root};

/// A crate may use only those before it.
pub const STACK: [&str; 8] =
    ["hilbert", "hilbert-expr", "stochastic", "deeponet", "dbdp", "dbdp-problems", "dbdp-cli", "dbdp-python"];

/// The top-level modules of `dbdp`. Each may use only those before it.
const SOLVER: [&str; 12] = [
    "error",
    "settings",
    "problem",
    "backend",
    "value",
    "scheme",
    "train",
    "estimate",
    "solution",
    "solve",
    "diagnostics",
    "store",
];

/// Prefixes of libraries' names, each with the first crate of the stack that may use them.
const FIRST_USERS: [(&str, &str); 6] = [
    ("rand", "stochastic"),
    ("candle", "deeponet"),
    ("toml", "dbdp-problems"),
    ("clap", "dbdp-cli"),
    ("indicatif", "dbdp-cli"),
    ("pyo3", "dbdp-python"),
];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    dependencies: Vec<Dependency>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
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

impl Package {
    fn faults(&self) -> Result<Vec<String>> {
        let ordinary = self.dependencies.iter().filter(|dependency| dependency.kind.is_none());
        let barred = ordinary.filter(|dependency| !may_use(&self.name, &dependency.name));
        let mut faults: Vec<_> =
            barred.map(|barred| format!("it may not depend on {}", barred.name)).collect();
        for target in self.targets.iter().filter(|target| target.kind == ["lib"] || target.kind == ["bin"]) {
            let imports = Imports::of(&modules::read(&target.src_path)?, root());
            if self.name == "dbdp" {
                faults.extend(imports.out_of_order(&SOLVER));
            }
            faults.extend(imports.circles());
        }
        Ok(faults)
    }
}

pub fn run() -> Result<()> {
    let listing = output(command("cargo").args(["metadata", "--no-deps", "--format-version=1"]))?;
    let mut faults = Vec::new();
    for package in serde_json::from_str::<Metadata>(&listing)?.packages {
        faults.extend(package.faults()?.iter().map(|fault| format!("{}: {fault}\n", package.name)));
    }
    ensure!(faults.is_empty(), "the stack is out of order; see docs/architecture.md\n{}", faults.concat());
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
