//! The inverse of the damped curvature: in full for the leading inputs, and input by input for the rest.

use hilbert::dense::Cholesky;
use hilbert::nalgebra::{DMatrix, DVector};

use super::{Pass, Sketch};
use crate::search::{damped, share_of_damping};

/// The share of a whole step that the inputs which do not lead take. A derived input can do some of
/// what they do, and whole steps in both would overshoot.
const TRAILING_STEP: f64 = 0.5;

/// The means of a pass for the curvature.
pub(super) struct Curvature {
    /// The mean square of each input.
    squares: Vec<f64>,
    /// Lower triangles.
    gram: DMatrix<f64>,
    shared: DMatrix<f64>,
    /// The share of the damping that each row of those gets.
    gram_shares: Vec<f64>,
    shared_shares: Vec<f64>,
    /// The place in θ of each row of `gram`.
    places: Vec<usize>,
    /// The inputs that do not lead.
    others: Vec<usize>,
    outputs: usize,
}

pub(super) struct Preconditioner<'a> {
    curvature: &'a Curvature,
    leading: Cholesky,
    shared: DMatrix<f64>,
    damping: f64,
}

impl Curvature {
    pub fn new(pass: &Pass, sketch: &Sketch, means: &[f64]) -> Self {
        let ([size, shared, d], mut rest) = (pass.curvature_sizes(sketch), means);
        let [gram, shared] = [size, shared].map(|n| {
            let mut matrix = DMatrix::zeros(n, n);
            for (j, column) in matrix.as_mut_slice().chunks_mut(n).enumerate() {
                column[j..].copy_from_slice(rest.split_off(..n - j).expect("the pass summed a triangle"));
            }
            matrix
        });
        let of_units: Vec<_> =
            (pass.theta[pass.outputs()..].chunks(d + 1)).map(|unit| share_of_damping(&unit[..d])).collect();
        let places = pass.leading_parameters(sketch);
        let share =
            |place: &usize| place.checked_sub(pass.outputs()).map_or(1.0, |at| of_units[at / (d + 1)]);
        Self {
            gram,
            shared,
            gram_shares: places.iter().map(share).collect(),
            shared_shares: [&[1.0], &of_units[..]].concat(),
            squares: rest.to_vec(),
            places,
            others: (0..d).filter(|k| !sketch.leading.contains(k)).collect(),
            outputs: pass.outputs(),
        }
    }

    /// With `damping` added to its diagonal.
    pub fn damped(&self, damping: f64) -> Option<Preconditioner<'_>> {
        let factor = |matrix, shares| damped(matrix, shares, damping);
        Some(Preconditioner {
            curvature: self,
            leading: factor(&self.gram, &self.gram_shares)?,
            shared: factor(&self.shared, &self.shared_shares)?
                .solve(DMatrix::identity(self.shared.nrows(), self.shared.nrows())),
            damping,
        })
    }
}

impl Preconditioner<'_> {
    pub fn apply(&self, v: &DVector<f64>) -> DVector<f64> {
        let Curvature { squares, places, others, outputs, .. } = self.curvature;
        let (d, mut result) = (squares.len(), DVector::zeros(v.len()));
        let leading = self.leading.solve(DMatrix::from_fn(places.len(), 1, |i, _| v[places[i]]));
        places.iter().zip(&leading).for_each(|(&place, value)| result[place] = *value);

        let place = |row: usize, k: usize| if row == 0 { 1 + k } else { outputs + (row - 1) * (d + 1) + k };
        let solved = TRAILING_STEP
            * &self.shared
            * DMatrix::from_fn(self.shared.nrows(), others.len(), |row, column| {
                v[place(row, others[column])]
            });
        for (&k, column) in others.iter().zip(solved.column_iter()) {
            column.iter().enumerate().for_each(|(row, value)| result[place(row, k)] = *value);
            // Each square acts with its mean taken out of c. For a normal g of variance m, its
            // curvature is then E (2g)² + Var g² = 4m + 2m².
            let square = squares[k];
            result[1 + d + k] = TRAILING_STEP * (v[1 + d + k] - square * v[0])
                / (square * (4.0 + 2.0 * square) + self.damping);
            result[0] -= square * result[1 + d + k];
        }
        result
    }
}
