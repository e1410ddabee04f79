//! The even part of a softplus unit's noise over a step, which every control variate is made of.

use std::f64::consts::PI;

use hilbert_expr::{Expr, Unary};

/// Units whose arguments move by normal numbers with mean 0.
pub(super) struct Shaken {
    /// The slope of each, averaged over its move.
    pub sigmoid: Expr,
    /// Hermite's terms of degrees 2 and 4 in the move of each, whose mean is exactly 0.
    pub even: Expr,
}

impl Shaken {
    pub fn new(argument: &Expr, moved: &Expr, variance: &Expr) -> Self {
        // A unit that is sharp beside the noise acts through its curvature averaged over that noise.
        let shrink = 1.0 / (1.0 + PI / 8.0 * variance.frozen());
        let blur = shrink.sqrt();
        let sigmoid = (argument * &blur).unary(Unary::Sigmoid);
        let (bend, square) = (&sigmoid - sigmoid.square(), moved.square());
        let fourth = (&square - 6.0 * variance) * &square + 3.0 * variance.square();
        let hermite = (square - variance) + (1.0 / 12.0 - 0.5 * &bend) * (shrink * fourth);
        Self { even: (0.5 * blur) * (bend * hermite), sigmoid }
    }
}
