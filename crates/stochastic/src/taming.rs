//! The two stages of the default step's drift, slowed where they would be unstable.
//!
//! The change of F from the state to the predictor measures h × its rate of contraction. Where that
//! is above 1 the move is divided by it, which makes it a secant step towards the drift's zero.
//! Elsewhere, and wherever F drives states apart, the move is untouched, so a blow-up shows.

use hilbert_expr::{Expr, Function};

use crate::semigroup::Flow;

/// Towards 0, the predictor goes at most this share of the way, so that F is measured near the state.
const INWARD_REACH: f64 = 0.75;

/// Moves below this share of the state's size are too near the rounding of `f32` to give a rate.
const RESOLUTION: f64 = 1e-5;

/// Keeps 0 / 0 out of ratios of sizes.
const TINY: f64 = 1e-30;

/// How a drift's rate of contraction is measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Taming {
    /// In each coordinate by itself, since neither F nor A couples them.
    Coordinatewise,
    /// In the whole state, for an F that acts on each point of a field by itself.
    Field,
    /// In the whole state, and only for moves as large as the state. Coupled coordinates may have
    /// different units, so that a large change in F need not be a fast one.
    Coupled,
}

/// The drift over one step.
pub(crate) struct Stages<'a> {
    pub drift: &'a Function<2>,
    pub flow: &'a Flow,
    pub h: f64,
    /// The time of the first stage.
    pub early: Expr,
    /// The time of the second.
    pub late: Expr,
}

impl Taming {
    fn total(self, v: Expr) -> Expr {
        if self == Self::Coordinatewise { v } else { v.sum() }
    }

    /// The 1-norm, since squares of a cubic drift overflow.
    fn size(self, v: &Expr) -> Expr {
        self.total(v.abs())
    }

    /// The share of the first stage's move at which the predictor is put.
    fn reach(self, x: &Expr, first: &Expr) -> Expr {
        // Away from 0 the state's size is no bound: a state at 0 must still move.
        let (size, is_outward) = (self.size(x), self.total(x * first).step());
        let radius = INWARD_REACH * &size + is_outward * (size + 1.0);
        (radius / (self.size(first) + TINY)).min(1.0).frozen()
    }

    /// The share of the move that is taken, if the change `secant` in the state gives this second stage.
    fn share(self, x: &Expr, secant: &Expr, second: &Expr) -> Expr {
        let least = if self == Self::Coupled { INWARD_REACH } else { RESOLUTION };
        let stable =
            (self.size(secant).max(least * self.size(x)) / (2.0 * self.size(second) + TINY)).min(1.0);
        // F drives states apart if coordinates that agree with the secant outweigh the others three to one.
        let agreement = second * secant;
        let votes =
            if self == Self::Coordinatewise { agreement } else { agreement.min(3.0 * &agreement).sum() };
        stable.max(votes.step()).frozen()
    }

    /// The state at the end of the step. `noise` gives the noise there, from the drift at the start.
    pub fn step(self, stages: &Stages, x: &Expr, noise: impl FnOnce(&Expr) -> Expr) -> Expr {
        let Stages { drift, flow, h, early, late } = stages;
        let [t_input, x_input] = &drift.inputs;
        let at = |t: &Expr, x: &Expr| drift.call([t, x])[0].clone();
        let second_stage = |change: Expr| (*h * change).apply(&flow.phi_2);
        let (f, free) = (at(early, x), x.apply(&flow.whole));
        let first = (*h * &f).apply(&flow.phi_1);
        if !drift.outputs[0].depends_on(x_input) {
            let second = if drift.outputs[0].depends_on(t_input) {
                second_stage(at(late, x) - &f)
            } else {
                0.0.into()
            };
            return free + first + noise(&f) + second;
        }
        let reach = self.reach(x, &first);
        let undriven = free + noise(&(&reach * &f));
        let predictor = &undriven + reach * &first;
        let predicted = at(late, &predictor);
        let second = second_stage(&predicted - f);
        // What F does in t says nothing of its stability.
        let by_state = if drift.outputs[0].depends_on(t_input) {
            second_stage(predicted - at(late, x))
        } else {
            second.clone()
        };
        let share = self.share(x, &(predictor - x), &by_state);
        // A and the noise are slowed with F, so that a balance between them stays where it is.
        (1.0 - &share) * x + &share * (undriven + first + &share * second)
    }
}
