//! What decides the control within a label.

use hilbert_expr::{Expr, Function};

use super::coverage::Coverage;
use super::transition::Transition;
use crate::problem::Unknowns;
use crate::value::Snapshot;

/// A state that leaves late for a well must go this many times as fast as its route does.
const BOLDNESS: f64 = 3.0;

/// What decides the control.
#[derive(Clone, Debug)]
pub(crate) enum Policy {
    /// ẑ.
    Feedback,
    /// ẑ, or another z that does better over this step: 0, or ẑ from a little way towards a distant well.
    Boldest,
    /// This value of z. The label is then the cost of one step under the control that it gives.
    Given(Vec<f64>),
    /// The controls of an earlier feedback, at the start and at the end of the step. Its cost is linear in û, so
    /// errors cannot feed on themselves.
    Kept([Function<1>; 2]),
    /// Nothing is done.
    Idle,
}

impl Policy {
    /// The z that it has in place of ẑ.
    pub(super) fn z(&self) -> Option<Expr> {
        match self {
            Self::Feedback | Self::Boldest | Self::Kept(_) => None,
            Self::Given(z) => Some(Expr::constant(z)),
            Self::Idle => Some(0.0.into()),
        }
    }
}

/// The z that does best over one step without noise, among that of the guess and its rivals.
///
/// Between two wells u has a kink, and a feedback on one side knows nothing of the other. With the
/// rivals the kink moves at its true speed, and a wild guess does no worse than no control.
pub(super) fn best_z(
    transition: &Transition,
    later: &Snapshot,
    coverage: &Coverage,
    x: &Expr,
    guess: &Unknowns,
) -> Expr {
    let (driver, t, still) = (&later.context.driver, transition.t.into(), Expr::zeros(transition.normals()));
    // The cost of one step, and ẑ at its end.
    let attempt = |z: &Expr| {
        let unknowns = Unknowns { z: z.clone(), ..guess.clone() };
        let a = driver.slopes(&t, x, &unknowns).z;
        let end = later.at(&transition.landing(x, &still, &a));
        (coverage.sign_of_cost * (end.u + transition.h * (driver.at(&t, x, &unknowns) - a.dot(z))), end.z)
    };
    let rivals: Vec<_> = coverage
        .distant_wells()
        .map(|well| attempt(&(BOLDNESS * Expr::constant(well.strongest()))).1)
        .collect();
    if rivals.is_empty() {
        return guess.z.clone();
    }
    let first = (attempt(&guess.z).0, guess.z.clone());
    let best = rivals.into_iter().chain([driver.zero().z]).fold(first, |(lowest, best), z| {
        let cost = attempt(&z).0;
        (cost.min(&lowest), &best + (1.0 - (&cost - lowest).step()) * (z - &best))
    });
    best.1
}
