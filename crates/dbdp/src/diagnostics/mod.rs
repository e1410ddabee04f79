//! Both sides of Theorem 6.1, measured term by term.
//!
//! The theorem bounds the error of û and ẑ by C [h + terminal error + Nε^v + ε^z + ρ(h)], with a
//! constant C that is not known. The terms still say where to spend: Nε^v and ε^z fall with
//! training, and the others with the time step.

mod approximators;
mod auxiliary;
mod lanes;
mod report;
mod sweep;

use hilbert::LANES;
use hilbert_expr::Term;
use rayon::prelude::*;

pub use approximators::Approximators;
pub use report::{Diagnostics, Estimate, Left, Right};

use crate::Result;
use crate::error::check_range;
use approximators::formula;
use sweep::Sweep;

/// How to measure.
#[derive(Clone, Debug)]
pub struct Diagnose {
    /// The true u(t, x), if it is known. Without it there is no left side, and ρ(h) reads Y and Z
    /// from the approximators themselves.
    pub exact: Option<Term>,
    /// The number of paths, rounded up to whole blocks of 64.
    pub paths: usize,
    /// The steps drawn from each state of each path for the conditional expectations of the
    /// auxiliary scheme, rounded up to a multiple of 4.
    pub inner: usize,
    /// The seed. No stream is one that training uses.
    pub seed: u64,
}

impl Default for Diagnose {
    fn default() -> Self {
        Self { exact: None, paths: 2048, inner: 64, seed: 0 }
    }
}

impl Diagnose {
    /// Measures every term, with the same bits on any number of threads.
    pub fn run(&self, approximators: &Approximators) -> Result<Diagnostics> {
        check_range("paths", self.paths as f64, 1.0, 1e6)?;
        check_range("inner", self.inner as f64, 1.0, 1e6)?;
        let exact = self.exact.as_ref().map(|u| formula(&approximators.equation, u)).transpose()?;
        let sweep = Sweep::new(approximators, exact.as_ref().unwrap_or(&approximators.map), self)?;
        // The first error in order, and not the first to happen, so that it does not depend on threads.
        let blocks: Vec<_> =
            (0..self.paths.div_ceil(LANES)).into_par_iter().map(|k| sweep.block(k)).collect();
        let blocks = blocks.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(Diagnostics::of(&blocks, approximators.lengths().fold(0.0, f64::max), exact.is_some()))
    }
}
