use dbdp::stochastic::{Scheme, Simulation};
use dbdp::{Cost, Kolmogorov, Spde};
use dbdp_problems::Stated;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::console::Console;
use crate::failure::{Result, refuse};
use crate::figures::{counted, with_error};
use crate::options::{Settings, Target, finite, saved};
use crate::paths::{Paths, Recording};
use crate::ranks;
use crate::records::{Destination, Field};
use crate::view::View;

/// Draw paths of a problem or of a saved solution, or run its feedback
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_arg("problem", |problem| problem.help(TARGET)))]
pub struct Simulate {
    #[command(flatten)]
    target: Target,
    /// Start without spread, follow the feedback of a saved solution, and print its cost
    #[arg(long)]
    controlled: bool,
    /// The number of paths [default: 100, or 10000 for a cost]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    paths: Option<u32>,
    /// The time steps of a path; a cost takes its own
    #[arg(long, value_name = "N", default_value_t = 100)]
    steps: usize,
    /// Where paths end, if the horizon is infinite [default: when the cost that is left is negligible]
    #[arg(long, value_name = "T", value_parser = finite)]
    until: Option<f64>,
    /// Keep every N-th step, and the last
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    every: u32,
    /// Give functions by their values at N even points on each axis, and not by their coefficients
    #[arg(long, value_name = "N")]
    grid: Option<usize>,
    /// For a problem: second-order [default], mild-euler, strong-euler, or exact if it is linear
    #[arg(long, value_parser = |name: &str| Scheme::deserialize(json!(name)))]
    scheme: Option<Scheme>,
    /// For a problem: compute in single precision, which is about twice as fast
    #[arg(long)]
    single: bool,
    /// The seed of every random number
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    destination: Destination,
}

const TARGET: &str = "A problem file, a name from `dbdp list`, or a solution's folder, which adds Y and Z";

const EXAMPLES: &str = "\
Examples:
  dbdp simulate allen-cahn --paths 1000 --grid 65 --out fields.npy
  dbdp simulate rod --out paths.csv
  dbdp simulate rod --controlled";

/// What to print: as JSON, and as text.
type Answer = (Value, String);

impl Simulate {
    pub fn run(mut self, console: &Console) -> Result {
        self.destination.hosted = console.hosted.clone();
        let (json, text) =
            if self.target.is_solution(console) { self.solved(console)? } else { self.forward(console)? };
        if ranks::part() { console.answer(&json, || text) } else { Ok(()) }
    }

    /// The time that `--until` gives.
    fn end(&self, is_endless: bool) -> Result<Option<f64>> {
        match self.until {
            Some(_) if !is_endless => refuse("--until is for an infinite horizon; remove it"),
            end => Ok(end),
        }
    }

    fn forward(&self, console: &Console) -> Result<Answer> {
        if self.controlled {
            return refuse("--controlled needs a solution; run `dbdp solve FILE --out DIR`, and give DIR");
        }
        let Kolmogorov { spde, start, horizon, .. } =
            self.target.load(&Settings::default(), console)?.0.problem.equation;
        let Some(horizon) =
            self.end(horizon == f64::INFINITY)?.or(Some(horizon).filter(|end| end.is_finite()))
        else {
            return refuse(
                "the horizon is infinite; give --until, or solve the problem and simulate its solution",
            );
        };
        let simulation = Simulation::new(&spde, &start, horizon).steps(self.steps).seed(self.seed);
        let paths = simulation.scheme(self.scheme.unwrap_or_default()).paths()?;
        self.record(Paths::Forward(paths.into(), self.single), &spde, console)
    }

    fn solved(&self, console: &Console) -> Result<Answer> {
        if (!self.target.set.is_empty() && !self.controlled) || self.scheme.is_some() || self.single {
            return refuse(
                "--scheme and --single are for a problem file, and so is --set without --controlled; remove them",
            );
        }
        self.target.threads.start()?;
        let saved = saved(&self.target.problem, console)?;
        let solution = match &self.target.set[..] {
            [] => &saved.solution,
            set => &saved.solution.on_plant(&Stated::of(&saved).with(set, &[])?.problem.equation)?,
        };
        let end = self.end(solution.problem().is_endless)?.unwrap_or(solution.problem().horizon);
        let paths = || {
            let paths = solution.trajectories_until(end, self.steps, self.seed, self.controlled)?;
            self.record(
                Paths::Solved(paths.into(), solution.noise_basis()?),
                &solution.problem().spde,
                console,
            )
        };
        if !self.controlled {
            return paths();
        }
        let count = self.paths.unwrap_or(10_000) as usize;
        let Cost { cost, error } = solution.controlled_cost(count, self.seed)?;
        let (mut json, mut text) =
            if self.destination.is_given() { paths()? } else { (json!({}), String::new()) };
        (json["cost"], json["error"]) = (json!(cost), json!(error));
        text += &format!("\nCost with the feedback  {}", with_error(cost, error));
        if let Some(Cost { cost, error }) = solution.uncontrolled_cost(count, self.seed)? {
            json["uncontrolled"] = json!({"cost": cost, "error": error});
            text += &format!("\nCost without control    {}", with_error(cost, error));
        }
        Ok((
            json,
            format!(
                "{}\n(± one standard error over {count} paths, plus the time step's error)",
                text.trim_start()
            ),
        ))
    }

    fn record(&self, paths: Paths, spde: &Spde, console: &Console) -> Result<Answer> {
        let (view, count) = (View::new(spde, self.grid)?, self.paths.unwrap_or(100) as usize);
        let recording = Recording { paths, view: &view, count, every: self.every as usize };
        let (fields, times) = (recording.fields(), recording.times());
        // A path may be too long for a list of its times, unless that is asked for.
        let answer = || json!({"paths": count, "t": console.json.then(|| Vec::from_iter(recording.times()))});
        let columns = [&[Field::number("path"), Field::number("t")][..], &fields].concat();
        let Some((encoding, mut sink)) = self.destination.create(&columns, &[count, times.len()])? else {
            let (moments, mut json) = (recording.moments()?, view.with_points(answer()));
            json["moments"] = console.json.then(|| moments.to_json(&fields)).into();
            let table = moments.to_table(&fields, &Vec::from_iter(times));
            return Ok((
                json,
                format!("Mean ± standard deviation over {count} paths; --out saves them\n{table}"),
            ));
        };
        recording.write(&encoding, &mut sink)?;
        Ok((
            view.with_points(answer()),
            format!(
                "Wrote {} at {} times to {}",
                counted(count, "path"),
                times.len(),
                sink.finish()?.display()
            ),
        ))
    }
}
