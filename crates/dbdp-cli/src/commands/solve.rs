use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dbdp::store::{Folder, Saved};
use dbdp::{Checkpoint, Event, RunOptions, Solution, Team};
use dbdp_problems::Problem;

use crate::console::Console;
use crate::failure::{Failure, Result};
use crate::options::{Settings, Target};
use crate::progress::Progress;
use crate::summary::Summary;
use crate::{ranks, report};

/// Solve a problem, and print u(0, start) with a bound on its error
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Solve {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    start: Start,
    /// Save the solution and report.html in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Go on from where an interrupted run in that folder stopped
    #[arg(long, requires = "out")]
    resume: bool,
    /// Replace a solution that is in that folder, once the new one is ready
    #[arg(long, requires = "out")]
    overwrite: bool,
    #[arg(long, help = "Also give the derivative of the value in each plain number of [define]")]
    sensitivities: bool,
    #[command(flatten)]
    settings: Settings,
}

const EXAMPLES: &str = "\
Examples:
  dbdp solve heat-control
  dbdp solve rod.toml --out rod --tolerance 1e-3
  dbdp solve rod --tolerance 3e-4 --out rod --overwrite
  dbdp solve hjb-100 --set define.lambda=40 --json";

pub const REPORT: &str = "report.html";

#[derive(clap::Args)]
pub struct Start {
    /// Start from a saved solution, of this problem or a nearby one
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
}

impl Start {
    pub fn solution(&self, console: &Console) -> Result<Option<Arc<Saved>>> {
        let read = self.from.as_deref().map(Saved::read).transpose()?;
        Ok(read.map(Arc::new).or_else(|| console.host()?.from.clone()))
    }
}

/// How much of a run is there to begin with.
enum Earlier {
    Unfinished(Option<Box<Checkpoint>>),
    Finished(Box<Solution>),
}

impl Solve {
    pub fn run(self, console: &Console) -> Result {
        let (stated, own) = self.target.load(&self.settings, console)?;
        let (problem, team) = (&stated.problem, Team::current());
        if !team.is_lead() {
            // The lead says whether anything is left to train, and sends its checkpoint or its start.
            let solution = team.any(false).then(|| problem.solver.solve(&problem.equation)).transpose()?;
            if let Some(solution) = solution.filter(|_| self.sensitivities) {
                Summary::new(&solution, None).with_sensitivities(&stated)?;
            }
            ranks::part();
            return Ok(());
        }
        let from = self.start.solution(console)?.or(own);
        let (mut folder, earlier) = match &self.out {
            Some(path) => self.claim(path, problem).map(|(folder, earlier)| (Some(folder), earlier))?,
            None => (None, Earlier::Unfinished(None)),
        };
        if !team.any(matches!(earlier, Earlier::Unfinished(_))) {
            ranks::part();
        }
        let solution = match earlier {
            Earlier::Finished(solution) => *solution,
            Earlier::Unfinished(checkpoint) => {
                let (resume, from) =
                    (checkpoint.map(|boxed| *boxed), from.as_ref().map(|from| &from.solution));
                train(
                    problem,
                    RunOptions { resume, from, ..RunOptions::default() },
                    folder.as_mut(),
                    console,
                )?
            }
        };
        let solved = Arc::new(Saved { solution, origin: stated.origin() });
        let (solution, origin) = (&solved.solution, solved.origin.as_ref());
        console.keep(&solved);
        if let Some(folder) = &folder {
            folder.save(solution, origin)?;
        }
        let summary = Summary::new(solution, None);
        let summary = if self.sensitivities { summary.with_sensitivities(&stated)? } else { summary };
        ranks::part();
        let summary = summary.with_truth(problem.exact.as_ref());
        let mut saved = String::new();
        if let Some((folder, path)) = folder.zip(self.out) {
            folder.write(REPORT, report::page(&summary, origin, problem.exact.as_ref()).as_bytes())?;
            saved = format!("\nSaved, with the report {}", path.join(REPORT).display());
        }
        console.answer(&summary.to_json(), || summary.to_text() + &saved)?;
        summary.verdict()
    }

    fn claim(&self, path: &Path, problem: &Problem) -> Result<(Folder, Earlier)> {
        // Nothing is trained yet, so a folder that cannot be written is bad input.
        let folder = Folder::claim(path).map_err(|error| Failure::Input(error.to_string()))?;
        if self.resume {
            if let Some(checkpoint) = folder.checkpoint()? {
                return Ok((folder, Earlier::Unfinished(Some(checkpoint.into()))));
            }
            match folder.solution(&problem.equation, &problem.solver) {
                Ok(Some(solution)) => return Ok((folder, Earlier::Finished(solution.into()))),
                Err(error) if !self.overwrite => return Err(error.into()),
                _ => {}
            }
        }
        if self.overwrite { folder.drop_checkpoint() } else { folder.check_vacant(&[REPORT]) }?;
        Ok((folder, Earlier::Unfinished(None)))
    }
}

/// Solves the problem, showing progress and keeping checkpoints in the folder.
pub fn train(
    problem: &Problem,
    options: RunOptions,
    mut folder: Option<&mut Folder>,
    console: &Console,
) -> Result<Solution> {
    let (mut progress, mut written) = (Progress::new(console), Ok(()));
    let options = RunOptions { interrupt: console.host().map(|host| &*host.interrupt), ..options };
    let outcome = problem.solver.run(&problem.equation, options, |event| {
        progress.show(&event);
        if let (Event::Trained { checkpoint, .. }, Some(folder)) = (event, &mut folder) {
            written = folder.offer_checkpoint(checkpoint);
        }
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    written?;
    if let Some(folder) = folder.filter(|_| outcome.as_ref().is_err_and(dbdp::Error::is_numerical)) {
        // Resuming would fail in the same way, and the checkpoint would bar the mended problem.
        folder.drop_checkpoint()?;
    }
    Ok(outcome?)
}
