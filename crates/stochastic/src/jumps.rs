//! Compensated compound Poisson jumps, as in equation (6.22).

use std::f64::consts::SQRT_2;

use hilbert_expr::{Expr, Term, Unary};
use serde::{Deserialize, Serialize};

use crate::error::{Result, check_range};

/// The most jumps that a stretch of time may expect. Each possible one is a copy of the size's graph.
const MAX_MEAN: f64 = 200.0;

/// Counts of jumps are left out once they are this rare, as a share of the chance of any jump.
const NEGLECTED: f64 = 1e-6;

/// Jumps that arrive at some rate. Their mean is taken out of the drift.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Jumps {
    /// The mean number of jumps in unit time. With an `intensity`, it is a bound on that.
    pub rate: f64,
    /// The size, a state that may depend on time, the state and a standard normal mark.
    pub size: Term,
    /// The rate, if it depends on time or the state. Paths thin the jumps that come at the bound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub intensity: Option<Term>,
}

/// A jump that a step may take.
#[derive(Clone, Debug)]
pub struct Jump {
    /// 1 if it happens, and 0 if not.
    pub happens: Expr,
    /// Its standard normal mark.
    pub mark: Expr,
    /// The uniform number that decides whether thinning keeps it.
    pub(crate) luck: Expr,
}

/// The jumps in one stretch of time, driven by standard normal numbers: one for how many there
/// are, and a mark for each.
pub(crate) struct Arrivals {
    /// There are more than j jumps when the first number is above entry j.
    thresholds: Vec<f64>,
    /// Whether each has a further number, for thinning.
    is_thinned: bool,
}

impl Arrivals {
    pub fn new(mean: f64, is_thinned: bool) -> Result<Self> {
        check_range(
            "the mean number of jumps in half a time step",
            mean,
            mean <= MAX_MEAN,
            "at most 200; take more steps",
        )?;
        let (mut thresholds, mut mass, mut tail) = (Vec::new(), (-mean).exp(), -(-mean).exp_m1());
        while tail > NEGLECTED * mean.min(1.0) {
            thresholds.push(upper_quantile(tail));
            mass *= mean / thresholds.len() as f64;
            tail -= mass;
        }
        Ok(Self { thresholds, is_thinned })
    }

    pub fn width(&self) -> usize {
        1 + self.thresholds.len() * (1 + usize::from(self.is_thinned))
    }

    /// Each possible jump, when they read `normals` from `offset` on.
    pub fn jumps(&self, normals: &Expr, offset: usize) -> impl Iterator<Item = Jump> {
        let count = normals.select([offset]);
        self.thresholds.iter().enumerate().map(move |(j, &threshold)| Jump {
            happens: (&count - threshold).step(),
            mark: normals.select([offset + 1 + j]),
            luck: match self.is_thinned {
                true => normals.select([offset + 1 + self.thresholds.len() + j]).unary(Unary::NormalCdf),
                false => 0.0.into(),
            },
        })
    }
}

/// The number that a standard normal exceeds with this probability, by bisection in (−20, 20).
pub(crate) fn upper_quantile(probability: f64) -> f64 {
    (1..50).fold(0.0, |x, j| x + (20.0 / 2f64.powi(j)).copysign(libm::erfc(x / SQRT_2) / 2.0 - probability))
}
