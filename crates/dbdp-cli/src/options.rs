//! The options that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use dbdp::store::Saved;
use dbdp_problems::{Entry, MAX_THREADS, Source, Stated, solver_assignments};
use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};
use serde::Serialize;
use serde_json::json;

use crate::console::Console;
use crate::failure::{Failure, Result, refuse};
use crate::host::Given;

/// A problem, and changes to it.
#[derive(clap::Args)]
pub struct Target {
    /// A problem file, a name from `dbdp list`, or a solution's folder
    #[arg(value_name = "FILE|NAME|DIR")]
    pub problem: PathBuf,
    /// Override a key of the file, as in space.modes=64 or define.lambda=40
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    #[command(flatten)]
    pub threads: Threads,
}

impl Target {
    pub fn is_solution(&self, console: &Console) -> bool {
        console.host().map_or_else(|| self.problem.is_dir(), |host| matches!(host.given, Given::Solution(_)))
    }

    /// Reads the problem, with `settings` laid over its `[solver]`, and starts its threads. If it is that
    /// of a solution, this gives the solution too.
    pub fn load(&self, settings: &Settings, console: &Console) -> Result<(Stated, Option<Arc<Saved>>)> {
        let mut settings = json!(settings);
        settings["threads"] = json!(self.threads.count);
        let options = solver_assignments(&settings);
        let read = || {
            // A folder may well be named after the problem of the catalogue whose solution it holds.
            let is_name = Entry::named(&self.problem.to_string_lossy()).is_ok();
            let saved =
                (!is_name && self.is_solution(console)).then(|| saved(&self.problem, console)).transpose()?;
            let stated = match (&saved, console.host().map(|host| &host.given)) {
                (Some(saved), _) => Stated::of(saved).with(&self.set, &options)?,
                (_, Some(Given::Problem(stated))) => stated.with(&self.set, &options)?,
                _ => Stated::new(Source::find(&self.problem)?, self.set.clone(), options.clone())?,
            };
            Ok::<_, Failure>((stated, saved))
        };
        if console.host().is_some() {
            return read();
        }
        // Reading uses threads too, and must not start the global pool before the file says how many.
        let (stated, saved) = self.threads.pool().build().map_err(no_threads)?.install(read)?;
        Threads { count: stated.problem.threads }.start()?;
        Ok((stated, saved))
    }
}

/// The solution in this folder, or the one that the host gives in its place.
pub fn saved(folder: &Path, console: &Console) -> Result<Arc<Saved>> {
    match console.host().map(|host| &host.given) {
        Some(Given::Solution(saved)) => Ok(saved.clone()),
        Some(Given::Problem(_)) => refuse("this needs a solution; solve the problem first"),
        None => Ok(Saved::read(folder)?.into()),
    }
}

#[derive(clap::Args)]
pub struct Threads {
    /// The number of threads, which changes no result [default: all cores]
    #[arg(long = "threads", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_THREADS)))]
    count: Option<u16>,
}

impl Threads {
    fn pool(&self) -> ThreadPoolBuilder {
        ThreadPoolBuilder::new().num_threads(self.count.map_or(0, usize::from))
    }

    pub fn start(&self) -> Result {
        if self.count.is_some() { self.pool().build_global().map_err(no_threads) } else { Ok(()) }
    }
}

fn no_threads(error: ThreadPoolBuildError) -> Failure {
    Failure::Run(format!("cannot start the threads: {error}; ask for fewer with --threads"))
}

/// The keys of `[solver]`, which checks their values.
#[derive(Default, Serialize, clap::Args)]
#[serde(rename_all = "kebab-case")]
#[command(next_help_heading = "Solver (it chooses what you leave out)")]
pub struct Settings {
    /// The relative L² error in u to aim for [default: 3e-3]
    #[arg(long, value_name = "E", value_parser = finite)]
    tolerance: Option<f64>,
    /// Only the value matters: stop when its error is at most this share of it
    #[arg(long, value_name = "E", value_parser = finite)]
    value_tolerance: Option<f64>,
    /// The seed of every random number [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How a time step is trained: `paper` is Algorithm 1
    #[arg(long, value_parser = ["default", "paper"])]
    method: Option<String>,
    /// The networks of `--method paper`
    #[arg(long, value_parser = ["silu", "relu", "clipped"])]
    approximator: Option<String>,
    /// The networks of `--method default`: `field` shares its weights along the field
    #[arg(long, value_parser = ["ridge", "field"])]
    network: Option<String>,
    /// The number of time steps
    #[arg(long, value_name = "N")]
    steps: Option<usize>,
    /// The training states for each time step; with `--method paper`, the size of a batch
    #[arg(long, value_name = "N")]
    samples: Option<usize>,
    /// The units in a hidden layer
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// The steps of the optimiser for each time step
    #[arg(long, value_name = "N")]
    iterations: Option<usize>,
    /// The most coefficients of a state that the networks read
    #[arg(long, value_name = "N")]
    inputs: Option<usize>,
    /// The most counted work, in units of up to a second on two cores [default: 60, more at tight tolerances]
    #[arg(long, value_name = "WORK", value_parser = finite)]
    budget: Option<f64>,
    /// Stop refining after this long; a run that is cut short is not repeatable
    #[arg(long, value_name = "SECONDS", value_parser = finite)]
    max_time: Option<f64>,
    /// Where the work is done
    #[arg(long, value_parser = ["cpu", "cuda"])]
    device: Option<String>,
}

pub fn finite(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or("write a number such as 0.5 or 1e-3")
}
