use dbdp_problems::{Level, Limit, Problem, doubled_modes};
use serde_json::json;

use super::solve::train;
use crate::console::{self, Console};
use crate::failure::{Failure, Result};
use crate::figures::with_error;
use crate::options::{Settings, Target};

/// Solve at doubling numbers of modes, to see how far the value is from that of infinitely many
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dbdp converge rod.toml --tolerance 1e-3")]
pub struct Converge {
    #[command(flatten)]
    target: Target,
    /// How often to double the file's own modes
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(i32).range(0..=14))]
    doublings: i32,
    #[command(flatten)]
    settings: Settings,
}

const NO_LIMIT: &str = "the value is not converging: doubling the modes changes it about as much each time. \
    The noise may be too rough for this equation; if the changes are small, try more --doublings or a tighter --tolerance";

impl Converge {
    pub fn run(self, console: Console) -> Result {
        let (problem, source) = self.target.load(&self.settings)?;
        let (modes, overrides) = (problem.equation.spde.basis.modes(), self.target.overrides(&self.settings));
        let doubled = |power| {
            Problem::parse(
                &source,
                &[&overrides[..], &[format!("space.modes={}", doubled_modes(modes, power))]].concat(),
            )
        };
        // A file may have no meaning on fewer modes than its own, as when it names xk[8].
        let coarser = [-2, -1].into_iter().filter(|power| modes >> -power >= 2);
        let mut problems: Vec<_> = coarser.filter_map(|power| doubled(power).ok()).collect();
        let own = problems.len();
        for power in 0..=self.doublings.max(2 - own as i32) {
            problems.push(doubled(power)?);
        }
        let levels = problems.iter().map(|problem| level(problem, console)).collect::<Result<Vec<_>>>()?;
        let limit = levels.last_chunk().and_then(Limit::of);
        let distance = limit.map(|limit| limit.distance(&levels[own]));

        let json = json!({"levels": levels, "converging": limit.is_some(), "limit": limit, "value": levels[own].value, "error": distance});
        let mut lines = vec![format!("{:>6}  u(0, start)", "modes")];
        lines.extend(
            levels.iter().map(|level| format!("{:6}  {}", level.modes, with_error(level.value, level.error))),
        );
        if let Some((limit, distance)) = limit.zip(distance) {
            lines.push(format!("{:>6}  {}", "∞", with_error(limit.value, limit.error)));
            lines.extend(limit.order.map(|order| format!("The changes fall as modes^-{order:.1}.")));
            lines.push(format!("\nThe value at {modes} modes is within about {distance:.1e} of that of the infinite-dimensional equation."));
        }
        console.answer(&json, || lines.join("\n"))?;
        limit.map(drop).ok_or_else(|| Failure::Inaccurate(NO_LIMIT.into()))
    }
}

fn level(problem: &Problem, console: Console) -> Result<Level> {
    let modes = problem.equation.spde.basis.modes();
    if !console.quiet {
        console::tell(format_args!("Solving at {modes} modes"));
    }
    let solution = train(problem, None, None, console)?;
    Ok(Level { modes, value: solution.value(), error: solution.error() })
}
