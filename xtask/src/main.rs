//! The project's own tools: `cargo xtask --help` lists them.

mod convergence;
mod fixture;
mod gpu;
mod install;
mod python;
mod release;
mod stack;
mod timing;
mod workspace;

use clap::Parser;

/// Checks, convergence studies and benchmarks
#[derive(Parser)]
enum Task {
    /// Check that each crate depends only on those before it in the stack, and that its imports run one way
    CheckStack,
    /// Measure the rates and limits that the theory predicts
    VerifyConvergence(convergence::Options),
    /// Check the error bars on the catalogue, or with `--random N` on random problems
    Calibrate(python::Script),
    /// Race tuned JAX programs, side by side; `bench --help` lists the rows
    Bench(python::Script),
    /// Test the GPU's kernels, solve the catalogue on it, and race JAX on the same card
    Gpu(python::Script),
    /// Time one job through the libraries, for `bench`
    #[command(subcommand, hide = true)]
    Time(timing::Job),
    /// Write the saved solution that every later release must open
    Fixture,
    /// Pack the command and its manual for this machine
    Release,
    /// Install the last commit in each documented way, outside the checkout
    CheckInstall,
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::CheckStack => stack::run(),
        Task::VerifyConvergence(options) => convergence::run(&options),
        Task::Calibrate(script) => script.run("calibrate"),
        Task::Bench(script) => script.run("compare"),
        Task::Gpu(script) => gpu::run(&script),
        Task::Time(job) => job.run(),
        Task::Fixture => fixture::write(),
        Task::Release => release::archive().map(|archive| println!("{}", archive.display())),
        Task::CheckInstall => install::check(),
    }
}
