//! Both sides of Theorem 6.1, measured term by term.
//!
//! The theorem bounds the error of û and ẑ by C [h + terminal error + Nε^v + ε^z + ρ(h)], with a
//! constant C that is not known. The terms still say where to spend: Nε^v and ε^z fall with
//! training, and the others with the time step.
//!
//! ```
//! use dbdp::diagnostics::{Approximators, Diagnose};
//! use dbdp::{Basis, Dbdp, Gaussian, Kolmogorov, Spde, Term};
//!
//! let basis = Basis::euclidean(1)?;
//! let problem = Kolmogorov::new(Spde::new(&basis), Gaussian::at(&[0.0]), 1.0).terminal(|x| x.sum().cos());
//! let solution = Dbdp::new().steps(10).solve(&problem)?;
//!
//! let exact = ((Term::t() - 1.0) / 2.0).exp() * Term::state(&basis).sum().cos();
//! let report = Diagnose { exact: Some(exact), ..Diagnose::default() }.run(&Approximators::of(&solution)?)?;
//! assert!(report.right.training.value < report.right.rho.value);
//! assert!(report.left.is_some_and(|left| left.total.value < report.right.total.value));
//! # Ok::<(), dbdp::Error>(())
//! ```

mod approximators;
mod auxiliary;
mod lanes;
mod report;
mod sweep;
mod text;

use hilbert::{Block, LANES, block};
use hilbert_expr::Term;
use rayon::prelude::*;
use stochastic::{Gaussian, Stream};

pub use approximators::Approximators;
pub use report::{Diagnostics, Left, Mean, Right};

use crate::Result;
use crate::error::check_range;
use approximators::formula;
use auxiliary::Auxiliary;
use lanes::squared_gap;
use sweep::{Paths, Step};

/// The purposes of this module's streams, far from those of the solver's.
const START: u64 = 600;
const STEP: u64 = 601;

/// The most numbers that all paths together may hold.
const HELD: usize = 1 << 27;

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
        let (equation, steps) = (&approximators.equation, approximators.steps());
        let most = HELD / (2 * equation.model.dimension() + steps + 8);
        check_range("paths", self.paths as f64, 1.0, most as f64)?;
        check_range("inner", self.inner as f64, 1.0, 1e6)?;
        let exact = self.exact.as_ref().map(|u| formula(equation, u)).transpose()?;
        let start =
            |k| equation.problem.start.sample(&mut Stream::new(self.seed, START, 0, k)).map(Paths::new);
        let mut blocks =
            (0..self.paths.div_ceil(LANES)).map(start).collect::<stochastic::Result<Vec<_>>>()?;

        for i in 0..steps {
            let step = Step::new(approximators, exact.as_ref().unwrap_or(&approximators.graphs), i)?;
            let advance =
                |(k, paths)| step.advance(paths, self.inner, &mut Stream::new(self.seed, STEP, i, k));
            // The first error in order, and not the first to happen, so that it does not depend on threads.
            blocks.par_iter_mut().enumerate().map(advance).find_first(Result::is_err).transpose()?;
        }
        let (phi, scratch) = (equation.terminal.compile(), &mut Block::new());
        for paths in &mut blocks {
            let [fine, coarse] = [&paths.x, &paths.x_pi].map(|x| phi.run([x], scratch)[0].to_vec());
            paths.terminal = squared_gap(&fine, &coarse);
        }
        let h = (0..steps).map(|i| approximators.span(i).1).fold(0.0, f64::max);
        Ok(Diagnostics::of(&blocks, h, exact.is_some()))
    }

    /// v_i(x) and z_i(x) of the auxiliary scheme, at one state and one step `i`, counted from 0:
    ///
    /// v = E û_{i+1}(X^π_{i+1}) + hψ(t_i, x, v, z), and z_k = E[û_{i+1}(X^π_{i+1}) Δβ_k] / h.
    ///
    /// Each is the mean of 64 estimates from [`inner`](Self::inner) steps.
    pub fn auxiliary(
        &self,
        approximators: &Approximators,
        i: usize,
        state: &[f64],
    ) -> Result<(Mean, Vec<Mean>)> {
        check_range("inner", self.inner as f64, 1.0, 1e6)?;
        check_range("the step", i as f64, 0.0, (approximators.steps() - 1) as f64)?;
        Gaussian::at(state).check(approximators.equation.model.dimension())?;
        let (auxiliary, x) = (Auxiliary::new(approximators, i)?, block::repeated(state));
        let (own, stream) =
            (auxiliary.own.at(&x, &mut Block::new())?, &mut Stream::new(self.seed, STEP, i, 0));
        let found = auxiliary.at(&x, &own.z, self.inner.div_ceil(2), stream)?;
        Ok((Mean::of(&found.u), found.z.iter().map(|&z| Mean::of(&[z])).collect()))
    }
}
