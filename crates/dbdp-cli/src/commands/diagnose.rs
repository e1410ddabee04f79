use std::path::PathBuf;

use dbdp::Method;
use dbdp::diagnostics::{self, Approximators, Diagnostics, Mean};
use dbdp::store::Saved;

use crate::console::Console;
use crate::failure::Result;
use crate::figures::short;
use crate::options::Threads;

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
    pub fn run(self, console: Console) -> Result {
        self.threads.start()?;
        let Saved { solution, origin } = Saved::read(&self.solution)?;
        let exact = origin.and_then(|origin| origin.exact);
        let settings = diagnostics::Diagnose { exact, paths: self.paths, inner: self.inner, seed: self.seed };
        let report = settings.run(&Approximators::of(&solution)?)?;
        console.answer(&report, || text(&report, solution.settings().method))
    }
}

fn text(Diagnostics { steps, left, right }: &Diagnostics, method: Method) -> String {
    let row = |name: &str, mean: Mean, meaning: &str| {
        let (value, error) = (short(mean.value), short(mean.standard_error));
        format!("  {name:<10}{value:>10} ± {error:<11}{meaning}").trim_end().to_owned()
    };
    let mut lines = vec![format!(
        "Theorem 6.1 with N = {steps} steps: left ≤ C × right. Each ± is one standard error.\n"
    )];
    lines.extend(match left {
        Some(left) => vec![
            "Left side".into(),
            row("Y", left.y, "max E|Y − û|²"),
            row("Z", left.z, "Σ E∫‖Z − ẑ‖² dt"),
            row("total", left.total, ""),
        ],
        None => vec![
            "The left side needs `exact` in the problem file. Below, û and ẑ stand in for Y and Z.".into(),
        ],
    });
    lines.extend([
        "\nRight side".into(),
        format!("  {:<10}{:>10}{:14}the longest step", "h", short(right.h), ""),
        row("terminal", right.terminal, "E|φ(X_T) − φ(X^π_T)|²"),
        row("training", right.training, "Nε^v + ε^z, at most"),
        row("  ε^v", right.epsilon_v, "at most"),
        row("  ε^z", right.epsilon_z, "at most"),
        row("ρ(h)", right.rho, "how far the paths move within a step"),
        row("  X", right.e_x, "e(X, X^π)"),
        row("  Y", right.e_y, "e(Y, Y_t)"),
        row("  Z", right.e_z, "e(Z, Z̄_t)"),
        row("total", right.total, ""),
        String::new(),
    ]);
    // h and e(X, X^π) do not scale with u, so they cannot be weighed against training.
    let (training, time_step) =
        (right.training.value, right.terminal.value + right.e_y.value + right.e_z.value);
    lines.push(if training > time_step {
        "Training outweighs the time step's terms in u: raise --iterations, --samples or --width.".into()
    } else {
        "The time step's terms in u outweigh training: raise --steps.".into()
    });
    if method == Method::Default {
        lines.push(
            "The bound is of first order, and does not see that this solution's method is of second order.\n\
             Its own error bar is the better guide."
                .into(),
        );
    }
    lines.join("\n")
}
