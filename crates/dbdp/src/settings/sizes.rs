//! The sizes of one round.

use serde::{Deserialize, Serialize};

use super::Architecture;

/// A step's graph holds every substep.
pub(crate) const MOST_SUBSTEPS: usize = 16;

/// The numbers that samples are held in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Precision {
    #[default]
    Single,
    Double,
}

impl Precision {
    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Single => f32::EPSILON.into(),
            Self::Double => f64::EPSILON,
        }
    }
}

/// The quadrature rules that are not exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Rules {
    /// What the points in s are multiplied by, for integrands that are not polynomials in the state.
    pub fineness: usize,
    /// The marks in a mean over a jump.
    pub marks: usize,
}

impl Rules {
    /// Twelve marks integrate a smooth function of the mark to seven digits.
    pub const COARSEST: Self = Self { fineness: 1, marks: 12 };

    /// Beyond these, one sample costs more than a whole solve should.
    pub const FINEST: Self = Self { fineness: 64, marks: 96 };

    /// Rules with this many times the points.
    pub fn times(self, factor: usize) -> Self {
        Self { fineness: factor * self.fineness, marks: factor * self.marks }
    }

    /// The same, but nowhere coarser than `other`.
    pub fn at_least(self, other: Self) -> Self {
        Self { fineness: self.fineness.max(other.fineness), marks: self.marks.max(other.marks) }
    }

    /// The same, but nowhere finer than `other`.
    pub fn at_most(self, other: Self) -> Self {
        Self { fineness: self.fineness.min(other.fineness), marks: self.marks.min(other.marks) }
    }
}

/// The sizes of one round of training and estimating.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sizes {
    /// The kind of network.
    #[serde(default)]
    pub network: Architecture,
    /// The time steps.
    pub steps: usize,
    /// The forward steps within each of those. Stiff dynamics need more of them, but no more networks.
    #[serde(default = "one")]
    pub substeps: usize,
    /// The training states at each node, or in each batch of Adam.
    pub samples: usize,
    /// The units in a hidden layer.
    pub width: usize,
    /// The optimiser's steps at each node.
    pub iterations: usize,
    /// The most coordinates that a network reads.
    pub inputs: usize,
    /// The paths that estimate the value.
    pub paths: usize,
    /// The labels at each state of those paths, where u has a kink.
    #[serde(default = "one")]
    pub draws: usize,
    /// The paths that estimate the errors of u and z.
    pub probes: usize,
    /// The share of the gradient's mean square that the coordinates left out may carry.
    pub(crate) neglect: f64,
    /// About the most that a training path's noise is multiplied by. At 0, the training states are
    /// from the forward law alone.
    pub(crate) reach: f64,
    /// Whether labels are costs under the last feedback, and not under the best controls.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) keeps_policy: bool,
    pub(crate) rules: Rules,
    pub(crate) precision: Precision,
}

fn one() -> usize {
    1
}

impl Sizes {
    /// Whether a round with these sizes would train the same networks.
    pub(crate) fn trains_as(&self, other: &Self) -> bool {
        *self == Self { paths: self.paths, draws: self.draws, probes: self.probes, ..*other }
    }
}
