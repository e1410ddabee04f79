//! How many modes a set of states or a measure needs (Lemma 5.11).

use hilbert::Covariance;

use crate::Result;
use crate::error::{check_finite, check_positive, check_size};

/// The least k with ‖x − P_k x‖ ≤ ε for each of these states.
pub fn modes_for_states(states: &[impl AsRef<[f64]>], epsilon: f64) -> Result<usize> {
    check_positive("ε", epsilon)?;
    states.iter().try_fold(0, |most, x| {
        check_finite("a state", x.as_ref(), "give finite coefficients")?;
        Ok(modes_for_squares(x.as_ref().iter().map(|c| c * c).collect(), epsilon).max(most))
    })
}

/// The least k with E‖X − P_k X‖² ≤ ε², where X has this mean and covariance. A Gaussian measure is
/// the usual case, but only these two moments matter.
pub fn modes_for_measure(mean: &[f64], covariance: &Covariance, epsilon: f64) -> Result<usize> {
    check_positive("ε", epsilon)?;
    check_size("the mean", mean.len(), covariance.dimension())?;
    check_finite("the mean", mean, "give finite coefficients")?;
    let mut squares: Vec<_> = mean.iter().map(|m| m * m).collect();
    for (mode, _, root) in covariance.root().entries() {
        squares[mode] += root * root;
    }
    Ok(modes_for_squares(squares, epsilon))
}

fn modes_for_squares(squares: Vec<f64>, epsilon: f64) -> usize {
    let mut tail = 0.0;
    let last_needed = squares.iter().rposition(|square| {
        tail += square;
        tail > epsilon * epsilon
    });
    last_needed.map_or(0, |k| k + 1)
}
