//! Where the trapezoidal rule reads the start of a step, if A is diagonal and stiff.
//!
//! A stiff mode forgets its start long before the rule does: the gradient of its cost would be h / 2 where
//! the truth is 1 / 2λ. So the start is replaced by a pair of states, whose mean and spread make the rule exact
//! for a quadratic cost of a mode that decays and is shaken.

use hilbert_expr::Expr;

use crate::problem::Context;

/// The decay within one step, as an exponent, from which on a mode is stiff.
const STIFF: f64 = 0.5;

/// Below this exponent a mode does not decay, to within rounding.
const STILL: f64 = 1e-4;

/// What the start must weigh, for the rule to integrate a decay by e^z exactly.
fn weight(z: f64) -> f64 {
    2.0 * z.exp_m1() / z - z.exp()
}

/// The pair for a step of length `h` from `x`, which opposite noises take to these `ends`.
pub(super) fn starts(context: &Context, h: f64, x: &Expr, [plus, minus]: [&Expr; 2]) -> Option<[Expr; 2]> {
    let rates = context.equation.model.generator.as_diagonal()?;
    if rates.iter().all(|rate| rate * h > -STIFF) {
        return None;
    }
    let each = |factor: fn(f64) -> f64| {
        Expr::constant(&Vec::from_iter(
            rates.iter().map(|rate| if rate * h < -STILL { factor(rate * h) } else { 0.0 }),
        ))
    };
    let (change, noise) = ((plus + minus) / 2.0 - x, (plus - minus) / 2.0);
    let mean = x + each(|z| (weight(z) - 1.0) / z.exp_m1()) * &change;
    let spread = each(|z| (weight(2.0 * z) - weight(z).powi(2)).max(0.0).sqrt() / z.exp_m1()) * change
        + each(|z| ((weight(2.0 * z).max(weight(z).powi(2)) - 1.0) / (2.0 * z).exp_m1()).max(0.0).sqrt())
            * noise;
    Some([&mean + &spread, mean - spread])
}
