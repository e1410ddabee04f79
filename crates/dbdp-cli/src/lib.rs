//! The `dbdp` command. [`main`] runs it as a process does. [`call`] runs it inside another program, on
//! problems and solutions in memory, so that the Python package has the same options and messages.

mod columns;
mod commands;
mod console;
mod failure;
mod figures;
mod host;
pub mod library;
mod moments;
mod options;
mod paths;
mod progress;
mod ranks;
mod records;
mod report;
mod signals;
mod states;
mod summary;
mod view;

use std::ffi::OsString;
use std::sync::Arc;

use clap::{Parser, Subcommand};

use crate::commands::{catalogue, completions, converge, diagnose, eval, simulate, solve, sweep};
use crate::console::Console;
pub use crate::failure::{Failure, Result};
use crate::host::Hosted;
pub use crate::host::{Given, Host, Listener, Reply};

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
    Sweep(sweep::Sweep),
    Converge(converge::Converge),
    Diagnose(diagnose::Diagnose),
    List(catalogue::List),
    Show(catalogue::Show),
    Completions(completions::Completions),
}

impl Command {
    fn run(self, console: &Console) -> Result {
        match self {
            Self::Solve(command) => command.run(console),
            Self::Eval(command) => command.run(console),
            Self::Simulate(command) => command.run(console),
            Self::Sweep(command) => command.run(console),
            Self::Converge(command) => command.run(console),
            Self::Diagnose(command) => command.run(console),
            Self::List(command) => command.run(console),
            Self::Show(command) => command.run(console),
            Self::Completions(command) => command.run(),
        }
    }
}

/// Runs a command line, which starts with the program's name, and gives its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Cli { command, console } = Cli::parse_from(arguments);
    let is_shared = matches!(command, Command::Solve(_) | Command::Simulate(_));
    let (status, label, failure) = match ranks::run(is_shared, || command.run(&console)) {
        Ok(()) | Err(Failure::ClosedPipe) => return 0,
        Err(failure @ (Failure::Run(_) | Failure::Stopped)) => (1, "error", failure),
        Err(failure @ Failure::Input(_)) => (2, "error", failure),
        Err(failure @ Failure::Inaccurate(_)) => (3, "warning", failure),
    };
    console.tell(format_args!("{label}: {failure}"));
    status
}

/// Runs the command of this `name` with these options, on what the host gives and on the current threads.
pub fn call(name: &str, options: &[String], host: Host) -> Result<Reply> {
    let line = ["dbdp", name, "given", "--json"].into_iter().chain(options.iter().map(String::as_str));
    let Cli { command, mut console } = Cli::try_parse_from(line).map_err(|error| {
        // What follows is the usage of a shell.
        let message = error.to_string();
        let end = ["\n\n  tip: to pass", "\n\nUsage", "\n\nFor more"]
            .iter()
            .filter_map(|words| message.find(words))
            .min();
        Failure::Input(message[..end.unwrap_or(message.len())].trim_start_matches("error: ").into())
    })?;
    let hosted = Arc::new(Hosted::new(host));
    console.hosted = Some(hosted.clone());
    match command.run(&console) {
        Err(Failure::Inaccurate(shortfall)) => hosted.reply().shortfall = Some(shortfall),
        outcome => outcome?,
    }
    Ok(std::mem::take(&mut hosted.reply()))
}
