use std::path::PathBuf;

use dbdp::Method;
use dbdp::diagnostics::{self, Approximators};
use dbdp::store::Saved;

use crate::console::Console;
use crate::failure::Result;
use crate::options::{Threads, saved};

/// Measure each term of the paper's error bound (Theorem 6.1) for a saved solution
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dbdp solve hpw-bounded --method paper --out run && dbdp diagnose run")]
pub struct Diagnose {
    /// A folder that `dbdp solve --out` wrote
    #[arg(value_name = "DIR")]
    solution: PathBuf,
    /// The paths that each term is a mean over
    #[arg(long, value_name = "N", default_value_t = diagnostics::Diagnose::default().paths)]
    paths: usize,
    /// The steps drawn from each state of each path, for the auxiliary scheme
    #[arg(long, value_name = "N", default_value_t = diagnostics::Diagnose::default().inner)]
    inner: usize,
    /// The seed of those random numbers
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    threads: Threads,
}

impl Diagnose {
    pub fn run(self, console: &Console) -> Result {
        self.threads.start()?;
        let Saved { solution, origin } = &*saved(&self.solution, console)?;
        let exact = origin.as_ref().and_then(|origin| origin.exact.clone());
        let settings = diagnostics::Diagnose { exact, paths: self.paths, inner: self.inner, seed: self.seed };
        let report = settings.run(&Approximators::of(solution)?)?;
        let caveat = if solution.settings().method == Method::Default { SECOND_ORDER } else { "" };
        console.answer(&report, || format!("{report}{caveat}"))
    }
}

const SECOND_ORDER: &str = "
The bound is of first order, and does not see that this solution's method is of second order.
Its own error bar is the better guide.";
