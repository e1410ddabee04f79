//! Every way to install the project, tried outside the checkout.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use dbdp_problems::Entry;

use crate::release;
use crate::stack::STACK;
use crate::workspace::{self, output, root, target};

/// What an example may use beside its own crate, and a user would add too.
const OTHERS: [&str; 3] = ["rand", "rand_chacha", "rayon"];

pub fn check() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (outside, url) = (scratch.path(), format!("file://{}", root().display()));
    let commit = output(workspace::command("git").args(["rev-parse", "HEAD"]))?;
    let from_git = ["--git", &url, "--rev", commit.trim()];

    let unpack = ["--strip-components=1", "-xzf"];
    workspace::run(Command::new("tar").args(unpack).arg(release::archive()?).current_dir(outside))?;
    solves(&outside.join("dbdp"), outside)?;

    // `cargo install` and the checkout would each take the other's build of our crates for their own.
    let forget = || {
        workspace::run(
            cargo(root()).args(["clean", "--release"]).args(STACK.map(|name| format!("--package={name}"))),
        )
    };
    forget()?;
    let installed = workspace::run(
        cargo(outside).args(["install", "--locked", "--root", ".", "dbdp-cli"]).args(from_git),
    );
    forget().and(installed)?;
    solves(&outside.join("bin/dbdp"), outside)?;

    // The package, from a wheel that pip builds from the plain URL.
    let python = |arguments: &[&str]| {
        let mut python = Command::new(outside.join("venv/bin/python"));
        workspace::run(python.args(arguments).current_dir(outside).env("CARGO_TARGET_DIR", target()))
    };
    workspace::run(Command::new("python3").args(["-m", "venv", "venv"]).current_dir(outside))?;
    let wheel =
        ["-m", "pip", "wheel", "--quiet", "--wheel-dir=wheels", &format!("git+{url}@{}", commit.trim())];
    let built = python(&wheel);
    forget().and(built)?;
    python(&["-m", "pip", "install", "--quiet", "--no-index", "--find-links=wheels", "dbdp"])?;
    python(&["-c", "import dbdp; assert dbdp.solve('heat-control').outcome == 'reached'"])?;
    solves(&outside.join("venv/bin/dbdp"), outside)?;

    for library in STACK.iter().filter(|name| !["dbdp-cli", "dbdp-python"].contains(name)) {
        let project = outside.join(format!("uses-{library}"));
        workspace::run(cargo(outside).args(["new", "--quiet", "--vcs=none"]).arg(&project))?;
        workspace::run(cargo(&project).args(["add", "--quiet", library]).args(from_git))?;
        fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock"))?;
        fs::create_dir(project.join("examples"))?;
        let examples = root().join("crates").join(library).join("examples");
        for example in fs::read_dir(examples).with_context(|| format!("{library} has no example"))? {
            let example = example?;
            let text = fs::read_to_string(example.path())?;
            for other in OTHERS.iter().filter(|other| text.contains(&format!("{other}::"))) {
                workspace::run(cargo(&project).args(["add", "--quiet", "--no-default-features", other]))?;
            }
            fs::write(project.join("examples").join(example.file_name()), text)?;
        }
        workspace::run(cargo(&project).args(["build", "--release", "--examples"]))?;
        println!("A new project builds the examples of {library}");
    }
    Ok(())
}

/// Cargo in this folder. It shares the checkout's build of other people's crates.
fn cargo(folder: &Path) -> Command {
    let mut cargo = Command::new("cargo");
    cargo.current_dir(folder).env("CARGO_TARGET_DIR", target());
    cargo
}

fn solves(program: &Path, folder: &Path) -> Result<()> {
    let answer = output(
        Command::new(program).args(["solve", "heat-control", "--json", "--quiet"]).current_dir(folder),
    )?;
    let value = serde_json::from_str::<serde_json::Value>(&answer)?["value"].as_f64().context("no value")?;
    let truth = Entry::named("heat-control")?.answer().context("no known answer")?.value;
    ensure!((value / truth - 1.0).abs() < 3e-3, "{} gives {value}, not {truth}", program.display());
    println!("{} solves heat-control: {value:.5}", program.display());
    Ok(())
}
