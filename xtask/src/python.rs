//! The scripts of `bench/`, in an environment of their own.

use std::process::Command;

use anyhow::Result;

use crate::workspace::{self, command, target};

/// The arguments of a script.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Script {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Script {
    /// Installs what the scripts need, builds `dbdp`, and runs the script of this name.
    pub fn run(&self, name: &str) -> Result<()> {
        let programs = [("DBDP", workspace::dbdp()?), ("XTASK", std::env::current_exe()?)];
        workspace::run(self.command(name, &[])?.envs(programs))
    }

    /// The command for the script of this name, with what the scripts need and these packages.
    pub fn command(&self, name: &str, packages: &[&str]) -> Result<Command> {
        let environment = target().join("bench-python");
        let python = environment.join("bin/python");
        if !python.exists() {
            workspace::run(command("python3").args(["-m", "venv"]).arg(&environment))?;
        }
        let install = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement"];
        workspace::run(command(&python).args(install).arg("bench/requirements.txt").args(packages))?;
        let mut script = command(python);
        script.arg(format!("bench/{name}.py")).args(&self.arguments);
        Ok(script)
    }
}
