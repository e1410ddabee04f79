//! The mean size of a jump over its standard normal mark, which the drift takes out.

use std::f64::consts::TAU;

use hilbert::{Grid, LANES, Row};
use hilbert_expr::{Expr, Function, Partition};

use crate::error::{Result, check_range};

/// Marks beyond this have a probability of 1e-57.
const REACH: f64 = 16.0;

/// A function whose integral is measured no better than this share of ∫|f| has no mean.
const INTEGRABLE: f64 = 1e-3;

/// A sum below this share of the sizes of its terms is rounding, and is taken as 0.
const ROUNDING: f64 = 1e-13;

/// Evenly spaced marks, for a part of the size in which the mark and the state cannot be separated.
#[derive(Clone, Copy)]
pub(crate) struct Lattice {
    spacing: f64,
}

impl Lattice {
    /// Marks beyond this have a probability of 1e-13.
    const REACH: f64 = 7.5;
    /// The widest spacing at which polynomials in the mark have their mean to rounding.
    const SMOOTH: f64 = 0.75;
    /// Across a step the mean is off by at most a fifth of the spacing, as a share of the step.
    const ROUGH: f64 = 0.125;
    /// Each mark is a copy of the graph, so the lattice is refined no more than this.
    const MAX_FINENESS: usize = 4;

    pub fn new(is_rough: bool, fineness: usize) -> Self {
        let spacing = if is_rough { Self::ROUGH } else { Self::SMOOTH };
        Self { spacing: spacing / fineness.clamp(1, Self::MAX_FINENESS) as f64 }
    }

    /// The mean of `f`, by the lattice moved by `shift` spacings.
    fn mean(self, f: &Function<1>, shift: &Expr) -> Expr {
        let half = (Self::REACH / self.spacing).round() as i32;
        (-half..half).fold(0.0.into(), |sum: Expr, j| {
            let mark = self.spacing * (shift + (f64::from(j) + 0.5));
            sum + self.spacing * density(&mark) * &f.call([&mark])[0]
        })
    }
}

fn density(mark: &Expr) -> Expr {
    (-0.5 * mark.square()).exp() / TAU.sqrt()
}

/// (t, x, shift) ↦ the mean of `size` over the mark.
///
/// Factors that read only the mark are integrated adaptively, here. What is left is summed on a
/// lattice, which `shift` moves. A standard normal shift is uniform modulo 1 to within 1e-8, so it
/// makes that sum unbiased.
pub(crate) fn mean_size(size: &Function<3>, lattice: Lattice) -> Result<Function<3>> {
    let ([t, x, mark], shift, mut error) = (&size.inputs, Expr::input(1), 0.0f64);
    let mean = size.outputs[0].mean_over(mark, |part| {
        let of_mark = |value| Function { inputs: [mark.clone()], outputs: [value] };
        if part.depends_on(t) || part.depends_on(x) {
            return lattice.mean(&of_mark(part.clone()), &shift);
        }
        let integrand = of_mark(density(mark) * part);
        let partition = Partition::new(&integrand, [-REACH, REACH]);
        error = error.max(partition.error);
        Expr::constant(&integral(&integrand, &partition))
    });
    check_range(
        "the relative error in the mean size of the jumps",
        error,
        error <= INTEGRABLE,
        "at most 0.001; give a size that is integrable in the mark",
    )?;
    Ok(Function { inputs: [t.clone(), x.clone(), shift], outputs: [mean] })
}

/// Twice the points that resolve `f` give its integral to rounding.
fn integral(f: &Function<1>, partition: &Partition) -> Vec<f64> {
    let (rule, program) = (Grid::gauss(&partition.ends, |_| 2 * Partition::POINTS), f.compile());
    let (mut sums, mut scratch) = (vec![(0.0, 0.0); f.outputs[0].width()], Vec::new());
    for (marks, weights) in rule.points().chunks(LANES).zip(rule.weights().chunks(LANES)) {
        let marks = [Row::from_fn(|lane| marks[lane % marks.len()])];
        for ((sum, size), values) in sums.iter_mut().zip(program.run([&marks], &mut scratch)[0]) {
            for (weight, value) in weights.iter().zip(values.0) {
                *sum += weight * value;
                *size += weight * f64::abs(value);
            }
        }
    }
    sums.into_iter().map(|(sum, size)| if sum.abs() < ROUNDING * size { 0.0 } else { sum }).collect()
}
