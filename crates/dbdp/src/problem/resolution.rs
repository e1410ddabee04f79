//! The precision and the rules of quadrature that a solve starts with. Each is held to a better one
//! at the survey's states. The estimate measures them again, along its own paths.

use hilbert::{Block, Row};
use hilbert_expr::Expr;

use super::Equation;
use super::jumps::Jumps;
use super::survey::{Survey, amounts};
use crate::error::Result;
use crate::problem::sizes::{deviation, root_mean_square};
use crate::settings::{Precision, Rules};

/// The share of the tolerance that rounding or quadrature may take, at any one state.
const SHARE: f64 = 0.02;

/// Single precision holds the fourth power of a number of this size, and of its inverse.
const SINGLE_RANGE: f64 = 1e9;

/// The noise of a rule for the marks averages out over steps and samples, so it may be this many tolerances.
const MARK_NOISE: f64 = 10.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Resolution {
    pub rules: Rules,
    pub precision: Precision,
}

/// The distance between two blocks, as a share of the size of the second.
fn distance(rough: &[Row<f64>], sharp: &[Row<f64>]) -> f64 {
    let gaps: Block<f64> = rough.iter().zip(sharp).map(|(a, b)| Row::from_fn(|i| a[i] - b[i])).collect();
    root_mean_square(&gaps) / root_mean_square(sharp).max(f64::MIN_POSITIVE)
}

impl Resolution {
    pub fn new(equation: &Equation, survey: &Survey, tolerance: f64) -> Result<Self> {
        Ok(Self {
            rules: Rules {
                fineness: fineness(equation, survey, tolerance)?,
                marks: marks(equation, survey, tolerance),
            },
            precision: precision(equation, survey, tolerance),
        })
    }
}

fn precision(equation: &Equation, survey: &Survey, tolerance: f64) -> Precision {
    let graph = |t: &Expr, x: &Expr| amounts(equation, t, x);
    let (single, double) = (survey.values::<f32>(graph), survey.values::<f64>(graph));
    let is_extreme = |block: &[Row<f64>]| {
        let size = root_mean_square(block);
        size > SINGLE_RANGE || (size > 0.0 && size < 1.0 / SINGLE_RANGE)
    };
    // A state that is far from 0 beside its spread loses its small moves.
    let is_offset = |row: &Row<f64>| {
        let (size, spread) = (root_mean_square(&[*row]), deviation(&[*row]));
        spread > f64::EPSILON.sqrt() * size / SINGLE_RANGE.sqrt()
            && Precision::Single.epsilon() / 2.0 * size > SHARE * tolerance * spread
    };
    let is_rounded = distance(&single, &double) > SHARE * tolerance
        || (root_mean_square(&double).is_finite() && !root_mean_square(&single).is_finite());
    if is_rounded || is_extreme(&double) || is_extreme(&survey.ends) || survey.ends.iter().any(is_offset) {
        Precision::Double
    } else {
        Precision::Single
    }
}

/// The first fineness at which every term agrees with a rule that is twice as fine.
fn fineness(equation: &Equation, survey: &Survey, tolerance: f64) -> Result<usize> {
    if !equation.needs_quadrature() {
        return Ok(1);
    }
    let terms = |equation: &Equation| {
        let count = equation.parts(&0.0.into(), &Expr::input(survey.ends.len()), 1.0).len();
        let part = |k: usize| survey.values::<f64>(|t, x| equation.parts(t, x, 1.0).swap_remove(k).1);
        (0..count).map(part).collect::<Vec<_>>()
    };
    let (mut fineness, mut coarse) = (1, terms(equation));
    while fineness < Rules::FINEST.fineness {
        let fine = terms(&equation.refined(2 * fineness)?);
        // Errors that change sign from state to state mostly cancel, and the estimate finds what is left.
        if !coarse.iter().zip(&fine).any(|(coarse, fine)| distance(coarse, fine) > SHARE.sqrt() * tolerance) {
            break;
        }
        (fineness, coarse) = (2 * fineness, fine);
    }
    Ok(fineness)
}

/// The fewest marks for which the non-local term of φ hardly depends on the rule's shift.
fn marks(equation: &Equation, survey: &Survey, tolerance: f64) -> usize {
    let size = survey.size(equation);
    let is_noisy = |marks: &usize| {
        Jumps::of(&equation.model, *marks).is_some_and(|jumps| {
            let change = survey.values::<f64>(|t, x| {
                let ([phi], u) = (equation.terminal.call([x]), &equation.terminal);
                let [first, second] =
                    [0.2, 0.7].map(|shift| jumps.terms(t, x, (u, &phi), &shift.into()).nonlocal);
                first - second
            });
            equation.problem.horizon * root_mean_square(&change) / 2.0 > MARK_NOISE * tolerance * size
        })
    };
    let mut marks = Rules::COARSEST.marks;
    while marks < Rules::FINEST.marks && is_noisy(&marks) {
        marks *= 2;
    }
    marks
}
