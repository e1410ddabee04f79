//! All that changes when u has a kink or a jump at T.

use hilbert_expr::Variable;

use super::Equation;

/// The most draws of the noise in one label.
const MOST_DRAWS: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Roughness {
    Smooth,
    /// φ has a kink or a jump.
    Terminal,
    /// An obstacle makes a new kink on each of some dates.
    Dates,
    /// An obstacle or an exit makes one at every node.
    Everywhere,
}

impl Roughness {
    pub fn of(Equation { problem, is_steep, .. }: &Equation) -> Self {
        match problem.obstacle {
            _ if problem.exit.is_some() => Self::Everywhere,
            Some(_) if problem.exercise.is_some() => Self::Dates,
            Some(_) => Self::Everywhere,
            None if *is_steep || problem.terminal.is_rough(Variable::STATE) => Self::Terminal,
            None => Self::Smooth,
        }
    }

    /// Whether φ has a gradient that a network can learn, and that ψ can read in the last step.
    pub fn is_smooth(self) -> bool {
        self == Self::Smooth
    }

    /// The evenness of the time grid. A kink spreads like √(T − t), but stopping needs short steps everywhere.
    pub fn evenness(self) -> f64 {
        match self {
            Self::Smooth => 0.5,
            Self::Terminal => 0.0,
            Self::Dates => 1.0,
            Self::Everywhere => 0.3,
        }
    }

    /// The order of the error in the time step.
    pub fn order(self) -> f64 {
        if self == Self::Everywhere { 1.0 } else { 2.0 }
    }

    /// The draws for a label that has `later` of all the `steps` between it and T. No control variate follows a kink,
    /// so labels that land on one are far noisier. The extra draws add at most about a third to the labels' work.
    pub fn draws(self, steps: usize, later: usize) -> usize {
        let most = match self {
            Self::Smooth => 1,
            Self::Dates => MOST_DRAWS,
            Self::Terminal | Self::Everywhere => (steps / 3).clamp(2, MOST_DRAWS),
        };
        // The kink has spread over the root of the steps that come later.
        (most / (1 + later).pow(2)).max(1)
    }
}
