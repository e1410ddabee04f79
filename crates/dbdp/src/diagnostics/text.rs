//! The measured terms as a table, with what to do about them.

use std::fmt;

use super::report::{Diagnostics, Mean};

/// Three significant digits, and the standard error.
impl fmt::Display for Mean {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:>10.2e} ± {:<11.1e}", self.value, self.standard_error)
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { steps, left, right } = self;
        let rows = |f: &mut fmt::Formatter<'_>, rows: &[(&str, Mean, &str)]| {
            let line = |(name, mean, meaning): &(&str, Mean, &str)| format!("  {name:<10}{mean}{meaning}");
            rows.iter().try_for_each(|row| writeln!(f, "{}", line(row).trim_end()))
        };
        writeln!(f, "Theorem 6.1 with N = {steps} steps: left ≤ C × right. Each ± is one standard error.\n")?;
        if let Some(left) = left {
            writeln!(f, "Left side")?;
            rows(
                f,
                &[
                    ("Y", left.y, "max E|Y − û|²"),
                    ("Z", left.z, "Σ E∫‖Z − ẑ‖² dt"),
                    ("total", left.total, ""),
                ],
            )?;
        } else {
            writeln!(f, "The left side needs `exact`, a known u. Below, û and ẑ stand in for Y and Z.")?;
        }
        writeln!(f, "\nRight side\n  {:<10}{:>10.2e}{:14}the longest step", "h", right.h, "")?;
        rows(
            f,
            &[
                ("terminal", right.terminal, "E|φ(X_T) − φ(X^π_T)|²"),
                ("training", right.training, "Nε^v + ε^z, at most"),
                ("  ε^v", right.epsilon_v, "at most"),
                ("  ε^z", right.epsilon_z, "at most"),
                ("ρ(h)", right.rho, "how far the paths move within a step"),
                ("  X", right.e_x, "e(X, X^π)"),
                ("  Y", right.e_y, "e(Y, Y_t)"),
                ("  Z", right.e_z, "e(Z, Z̄_t)"),
                ("total", right.total, ""),
            ],
        )?;
        // h and e(X, X^π) do not scale with u, so they cannot be weighed against training.
        f.write_str(if right.training.value > right.terminal.value + right.e_y.value + right.e_z.value {
            "\nTraining outweighs the time step's terms in u: raise --iterations, --samples or --width."
        } else {
            "\nThe time step's terms in u outweigh training: raise --steps."
        })
    }
}
