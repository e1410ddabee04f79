//! Jumps at random times inside a step, for modes that decay within it.
//!
//! The default step puts its jumps at its two ends, where a stiff mode would keep all of a jump or
//! none of it. If the size does not read the state, the difference is linear and can be added after.

use hilbert_expr::{Expr, Function};

use crate::error::Result;
use crate::jumps::{Jump, upper_quantile};
use crate::model::Model;
use crate::transport::{MILD, rule};

/// A variance that decays by more than e to this power in the second half of a step does not
/// depend on when it came in the first half.
const FORGOTTEN: f64 = 7.0;

/// What moves the jumps of a default step from its ends to the random times that `clocks` give,
/// one standard normal number for each jump. It is 0 where that is not needed or not possible.
pub(crate) fn correction(model: &Model, h: f64, t: &Expr, jumps: &[Jump], clocks: &Expr) -> Result<Expr> {
    let reads_state = |(_, size): &(f64, Function<3>)| size.outputs[0].depends_on(&size.inputs[1]);
    let zero = Expr::zeros(model.dimension());
    if model.jumps.as_ref().is_none_or(reads_state) || model.intensity.is_some() {
        return Ok(zero);
    }
    // That of a variance, over half of the step.
    let stiffness = model.linear.fastest_decay() * h;
    if 2.0 * stiffness <= MILD {
        return Ok(zero);
    }
    let timed: Vec<_> = (jumps.iter().enumerate())
        .map(|(j, jump)| (model.displacement(&(t + h / 2.0), &zero, jump), clocks.select([j])))
        .collect();
    let (early, late) = timed.split_at(jumps.len() / 2);

    // The sum of these jumps, each carried for `least` and a random share of half of the step.
    let carried = |jumps: &[(Expr, Expr)], least: f64, stiffness: f64| -> Result<Expr> {
        let (mut sum, mut passed, mut above) = (zero.clone(), 0.0, f64::INFINITY);
        for (r, share) in rule(stiffness) {
            passed += share;
            let below = upper_quantile(passed);
            let here = jumps.iter().fold(zero.clone(), |here, (displacement, clock)| {
                here + ((clock - below).step() - (clock - above).step()) * displacement
            });
            (sum, above) = (sum + here.apply(&model.linear.at(least + r * h / 2.0)?), below);
        }
        Ok(sum)
    };
    let total =
        |jumps: &[(Expr, Expr)]| jumps.iter().fold(zero.clone(), |sum, (displacement, _)| sum + displacement);
    let at_the_ends = total(early).apply(&model.linear.at(h)?) + total(late);
    Ok(carried(early, h / 2.0, stiffness.min(FORGOTTEN))? + carried(late, 0.0, stiffness)? - at_the_ends)
}
