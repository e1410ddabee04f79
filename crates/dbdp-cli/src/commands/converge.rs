use dbdp::RunOptions;
use dbdp_problems::{Convergence, Level, Problem};
use serde_json::json;

use super::solve::train;
use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::figures::with_error;
use crate::options::{Settings, Target};

/// Solve at doubling numbers of modes, to see how far the value is from that of infinitely many
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dbdp converge rod.toml --tolerance 1e-3")]
pub struct Converge {
    #[command(flatten)]
    target: Target,
    /// How often to double the file's own modes on every axis; it goes further by itself where that matters
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(0..=14))]
    doublings: u16,
    #[command(flatten)]
    settings: Settings,
}

impl Converge {
    pub fn run(self, console: &Console) -> Result {
        let (stated, _) = self.target.load(&self.settings, console)?;
        let overrides = [&stated.overrides[..], &stated.options].concat();
        let found =
            Convergence::of(stated.text()?, &overrides, self.doublings, |problem| level(problem, console))?;
        let (Convergence { levels, own, reach, .. }, limit, distance) =
            (&found, found.limit.ok(), found.error());

        let json = json!({
            "levels": levels, "converging": limit.is_some(), "limit": limit, "value": own.value, "error": distance, "reach": reach,
        });
        let mut lines = vec![format!("{:>6}  u(0, start)", "modes")];
        lines.extend(
            levels.iter().map(|level| format!("{:6}  {}", level.modes, with_error(level.value, level.error))),
        );
        if let Some((limit, distance)) = limit.zip(distance) {
            lines.push(format!("{:>6}  {}", "∞", with_error(limit.value, limit.error)));
            lines.extend(limit.order.map(|order| format!("The changes fall as modes^-{order:.1}.")));
            lines.push(format!("\nThe value at {} modes is within about {distance:.1e} of that of the infinite-dimensional equation.", own.modes));
            lines.push(format!("That counts what the formulas hold up to {reach} modes."));
        }
        console.answer(&json, || lines.join("\n"))?;
        found.limit.map(drop).map_err(|why| Failure::Inaccurate(why.to_string()))
    }
}

fn level(problem: &Problem, console: &Console) -> Result<Level> {
    let modes = problem.equation.spde.noise_dimension();
    console.progress(format_args!("Solving at {modes} modes"));
    let solution = train(problem, RunOptions::default(), None, console)?;
    Ok(Level { modes, value: solution.value(), error: solution.error() })
}
