//! The libraries' side of the rows of `bench/compare.py` that leave out start-up. Each prints JSON.

mod growth;

use std::fmt::Display;
use std::hint::black_box;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use dbdp::{Dbdp, Event, Kolmogorov, Method, Solution};
use dbdp_problems::{Entry, Problem};
use hilbert::kernel::View;
use hilbert::{LANES, block};
use serde_json::{Value, json};
use stochastic::Simulation;

#[derive(clap::Subcommand)]
pub enum Job {
    /// One step of Adam in the paper's method, on two-wells
    Step { batch: usize, modes: usize, width: usize, iterations: usize },
    /// Paths of a problem of the catalogue
    Simulate { name: String, modes: String, paths: usize, steps: usize },
    /// u and z of a saved solution at time 0
    Eval { solution: PathBuf, states: usize },
    /// Its feedback there, in double precision
    Control { solution: PathBuf, states: usize },
    /// The arithmetic limit: matrix products that stay in the cache, on all threads
    Peak,
    /// Each feature at two sizes
    Growth,
}

impl Job {
    pub fn run(self) -> Result<()> {
        let answer = match self {
            Self::Step { batch, modes, width, iterations } => {
                step(Dbdp::new().samples(batch).width(width).inputs(modes), modes, iterations)
            }
            Self::Simulate { name, modes, paths, steps } => simulate(&name, &modes, paths, steps),
            Self::Eval { solution, states } => eval(&solution, states),
            Self::Control { solution, states } => control(&solution, states),
            Self::Peak => peak(),
            Self::Growth => growth::run(),
        };
        println!("{}", answer?);
        Ok(())
    }
}

fn problem(name: &str, modes: impl Display, change: Option<&str>) -> Result<Kolmogorov> {
    let changes: Vec<_> =
        change.map(String::from).into_iter().chain([format!("space.modes={modes}")]).collect();
    Ok(Problem::parse(&Entry::named(name)?.into(), &changes)?.equation)
}

/// The least seconds of three runs, and the first result. The rivals are timed in the same way.
fn best_of_three<T>(job: impl Fn() -> Result<T>) -> Result<(f64, T)> {
    let timed = || {
        let began = Instant::now();
        job().map(|result| (began.elapsed().as_secs_f64(), black_box(result)))
    };
    let (first, result) = timed()?;
    // A run of many seconds needs no second look.
    Ok((if first > 5.0 { first } else { first.min(timed()?.0).min(timed()?.0) }, result))
}

fn step(solver: Dbdp, modes: usize, iterations: usize) -> Result<Value> {
    // The node at T is φ itself and the next trains for longer, so the clock starts after both.
    const TIMED: usize = 3;
    let (solver, mut ends) =
        (solver.method(Method::Paper).steps(TIMED + 1).iterations(iterations), Vec::new());
    let outcome = solver.solve_with(&problem("two-wells", modes, None)?, None, |event| {
        ends.extend(matches!(event, Event::Trained { .. }).then(Instant::now));
        if ends.len() < TIMED + 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    match outcome {
        Ok(_) | Err(dbdp::Error::Stopped) => {
            Ok(json!({"seconds": (ends[TIMED + 1] - ends[1]).as_secs_f64() / (TIMED * iterations) as f64}))
        }
        Err(error) => Err(error.into()),
    }
}

fn peak() -> Result<Value> {
    const REPEATS: usize = 20_000;
    let (matrix, x) = ([0.5f32; 96 * 96], block::zeros(96));
    let products = |_: rayon::BroadcastContext| {
        let mut out = block::zeros(96);
        (0..REPEATS).for_each(|_| View::new(&matrix, 96, 96).apply(&x, black_box(&mut out)));
    };
    let (seconds, threads) = best_of_three(|| Ok(rayon::broadcast(products).len()))?;
    Ok(json!({"seconds": seconds, "flops": (2 * matrix.len() * LANES * REPEATS * threads) as f64 / seconds}))
}

fn simulate(name: &str, modes: &str, paths: usize, steps: usize) -> Result<Value> {
    let Kolmogorov { spde, start, horizon, .. } = problem(name, modes, None)?;
    let (seconds, ends) =
        best_of_three(|| Ok(Simulation::new(&spde, &start, horizon).steps(steps).paths()?.ends(paths)?))?;
    Ok(json!({"seconds": seconds, "energy": ends.iter().map(|x| x * x).sum::<f64>() / paths as f64}))
}

/// A saved solution, and states near its start.
fn with_states(folder: &Path, count: usize) -> Result<(Solution, Vec<f64>)> {
    let solution = Solution::load(folder)?;
    let Kolmogorov { spde, start, .. } = solution.problem();
    let states = Simulation::new(spde, start, 0.01).steps(1).paths()?.ends(count)?;
    Ok((solution, states))
}

fn control(folder: &Path, count: usize) -> Result<Value> {
    let (solution, states) = with_states(folder, count)?;
    Ok(json!({"seconds": best_of_three(|| Ok(solution.control(0.0)?.at(&states)?))?.0}))
}

fn eval(folder: &Path, count: usize) -> Result<Value> {
    let (solution, states) = with_states(folder, count)?;
    let states: Vec<_> = states.into_iter().map(|x| x as f32).collect();
    Ok(json!({"seconds": best_of_three(|| Ok(solution.evaluate_f32(0.0, &states)?))?.0}))
}
