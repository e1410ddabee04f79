//! The ways to start a solve.

use std::ops::ControlFlow;
use std::time::Instant;

use super::checkpoint::{Checkpoint, Event};
use super::run::{self, RunOptions};
use super::{endless, instant};
use crate::error::{Error, Result};
use crate::problem::{INSTANT, Kolmogorov};
use crate::settings::{Dbdp, Method};
use crate::solution::Solution;

impl Dbdp {
    /// Solves the problem, on the threads of the current rayon pool.
    pub fn solve(&self, problem: &Kolmogorov) -> Result<Solution> {
        self.solve_with(problem, None, |_| ControlFlow::Continue(()))
    }

    /// The same, starting from the sizes, the feedback and the networks of an earlier solution, of this
    /// problem or a nearby one. The error is estimated afresh, so a poor start costs only time.
    pub fn solve_from(&self, problem: &Kolmogorov, earlier: &Solution) -> Result<Solution> {
        let options = RunOptions { from: Some(earlier), ..RunOptions::default() };
        self.run(problem, options, |_| ControlFlow::Continue(()))
    }

    /// Solves the problem from a checkpoint if there is one, and telling `observer` of its progress. If
    /// that breaks, the result is [`Error::Stopped`]. In a [`Team`](crate::Team), only the lead's
    /// checkpoint is read, and any rank can stop all.
    pub fn solve_with(
        &self,
        problem: &Kolmogorov,
        resume: Option<Checkpoint>,
        observer: impl FnMut(Event) -> ControlFlow<()> + Send,
    ) -> Result<Solution> {
        self.run(problem, RunOptions { resume, ..RunOptions::default() }, observer)
    }

    /// The same with any [`RunOptions`]. In a team, either every rank has an `interrupt` or none has.
    pub fn run(
        &self,
        problem: &Kolmogorov,
        options: RunOptions,
        mut observer: impl FnMut(Event) -> ControlFlow<()> + Send,
    ) -> Result<Solution> {
        self.check()?;
        let is_endless = problem.horizon == f64::INFINITY || problem.is_endless;
        let beyond_paper = [
            (!problem.spde.controls.is_empty(), "controls"),
            (is_endless, "an infinite horizon"),
            (problem.exit.is_some(), "an exit"),
        ];
        match beyond_paper.into_iter().find(|&(has, _)| has && self.method == Method::Paper) {
            Some((_, what)) => Err(Error::NotInPaper { what }),
            None if is_endless => endless::solve(
                self,
                &Kolmogorov { horizon: f64::INFINITY, ..problem.clone() },
                options,
                &mut observer,
            ),
            None if (0.0..=INSTANT).contains(&problem.horizon) => instant::solve(self, problem),
            None => run::solve(self, problem, options, Instant::now(), &mut observer),
        }
    }
}
