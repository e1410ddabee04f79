//! The `dbdp` command.

mod commands;
mod console;
mod failure;
mod grid;
mod moments;
mod options;
mod paths;
mod records;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{catalogue, completions, simulate};
use crate::console::Console;

/// Solves nonlinear Kolmogorov equations on a Hilbert space: expected costs, optimal controls and
/// prices for systems whose state is a function
#[derive(Parser)]
#[command(name = "dbdp", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    console: Console,
}

const EXAMPLES: &str = "\
Examples:
  dbdp solve heat-control              Solve a problem of the catalogue
  dbdp show heat-control > rod.toml    Start a problem of your own
  dbdp solve rod.toml --out rod        Save its solution, and rod/report.html
  dbdp simulate rod --controlled       Try the feedback

Exit status: 0 done, 1 the run failed, 2 bad input, 3 solved but the tolerance was not reached";

#[derive(Subcommand)]
enum Command {
    Simulate(simulate::Simulate),
    List(catalogue::List),
    Show(catalogue::Show),
    Completions(completions::Completions),
}

fn main() -> ExitCode {
    let Cli { command, console } = Cli::parse();
    let outcome = match command {
        Command::Simulate(command) => command.run(console),
        Command::List(command) => command.run(console),
        Command::Show(command) => command.run(console),
        Command::Completions(command) => command.run(),
    };
    outcome.map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
