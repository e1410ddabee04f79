//! The project's own tools: `cargo xtask --help` lists them.

mod convergence;
mod stack;
mod workspace;

use clap::Parser;

/// Checks, convergence studies and benchmarks
#[derive(Parser)]
enum Task {
    /// Check that each crate depends only on those before it in the stack
    CheckStack,
    /// Measure the rates and limits that the theory predicts
    VerifyConvergence(convergence::Options),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::CheckStack => stack::run(),
        Task::VerifyConvergence(options) => convergence::run(&options),
    }
}
