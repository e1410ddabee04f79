//! The `dbdp` command.

mod columns;
mod commands;
mod console;
mod failure;
mod figures;
mod moments;
mod options;
mod paths;
mod progress;
mod ranks;
mod records;
mod report;
mod states;
mod summary;
mod view;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{catalogue, completions, converge, diagnose, eval, simulate, solve};
use crate::console::Console;
use crate::failure::Failure;

/// Building graphs makes many small allocations, on several threads at once.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    Solve(solve::Solve),
    Eval(eval::Eval),
    Simulate(simulate::Simulate),
    Converge(converge::Converge),
    Diagnose(diagnose::Diagnose),
    List(catalogue::List),
    Show(catalogue::Show),
    Completions(completions::Completions),
}

fn main() -> ExitCode {
    let Cli { command, console } = Cli::parse();
    let is_shared = matches!(command, Command::Solve(_) | Command::Simulate(_));
    let outcome = ranks::run(is_shared, || match command {
        Command::Solve(command) => command.run(console),
        Command::Eval(command) => command.run(console),
        Command::Simulate(command) => command.run(console),
        Command::Converge(command) => command.run(console),
        Command::Diagnose(command) => command.run(console),
        Command::List(command) => command.run(console),
        Command::Show(command) => command.run(console),
        Command::Completions(command) => command.run(),
    });
    outcome.map_or_else(report, |()| ExitCode::SUCCESS)
}

fn report(failure: Failure) -> ExitCode {
    let (status, label) = match failure {
        Failure::ClosedPipe => return ExitCode::SUCCESS,
        Failure::Run(_) => (1, "error"),
        Failure::Input(_) => (2, "error"),
        Failure::Inaccurate(_) => (3, "warning"),
    };
    console::tell(format_args!("{label}: {failure}"));
    ExitCode::from(status)
}
