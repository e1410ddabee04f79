//! The inverse of the damped curvature: in full for the leading inputs, and input by input for the rest.

use hilbert::nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use super::cholesky::cholesky;
use super::{Pass, Sketch};

/// The means of a pass for the curvature.
pub(super) struct Curvature {
    gram: DMatrix<f64>,
    shared: DMatrix<f64>,
    squares: Vec<f64>,
    /// The place in θ of each row of `gram`.
    places: Vec<usize>,
    /// The inputs that do not lead.
    others: Vec<usize>,
    outputs: usize,
}

pub(super) struct Preconditioner<'a> {
    curvature: &'a Curvature,
    leading: Cholesky<f64, Dyn>,
    shared: DMatrix<f64>,
    damping: f64,
}

impl Curvature {
    pub fn new(pass: &Pass, sketch: &Sketch, means: &[f64]) -> Self {
        let [size, shared, d] = pass.curvature_sizes(sketch);
        let (gram, rest) = means.split_at(size * size);
        Self {
            gram: DMatrix::from_column_slice(size, size, gram),
            shared: DMatrix::from_column_slice(shared, shared, &rest[..shared * shared]),
            squares: rest[shared * shared..].to_vec(),
            places: pass.leading_parameters(sketch),
            others: (0..d).filter(|k| !sketch.leading.contains(k)).collect(),
            outputs: pass.outputs(),
        }
    }

    /// With `damping` added to its diagonal.
    pub fn damped(&self, damping: f64) -> Option<Preconditioner<'_>> {
        let factor = |matrix: &DMatrix<f64>| {
            // The sums were made in f32, so directions flatter than this are not known.
            [1e-6, 1e-4].iter().find_map(|rounding| {
                let mut damped = matrix.clone();
                (0..matrix.nrows())
                    .for_each(|i| damped[(i, i)] += rounding * (matrix[(i, i)] + 1e-3) + damping);
                cholesky(damped)
            })
        };
        Some(Preconditioner {
            curvature: self,
            leading: factor(&self.gram)?,
            shared: factor(&self.shared)?.inverse(),
            damping,
        })
    }
}

impl Preconditioner<'_> {
    pub fn apply(&self, v: &DVector<f64>) -> DVector<f64> {
        let Curvature { squares, places, others, outputs, .. } = self.curvature;
        let (d, mut result) = (squares.len(), DVector::zeros(v.len()));
        let leading = self.leading.solve(&v.select_rows(places));
        places.iter().zip(&leading).for_each(|(&place, value)| result[place] = *value);

        let place = |row: usize, k: usize| if row == 0 { 1 + k } else { outputs + (row - 1) * (d + 1) + k };
        // A derived input can do some of what these do, and whole steps in both would overshoot.
        let tail = 0.5;
        let solved = tail
            * &self.shared
            * DMatrix::from_fn(self.shared.nrows(), others.len(), |row, column| {
                v[place(row, others[column])]
            });
        for (&k, column) in others.iter().zip(solved.column_iter()) {
            column.iter().enumerate().for_each(|(row, value)| result[place(row, k)] = *value);
            // Each square acts with its mean taken out of c.
            let square = squares[k];
            result[1 + d + k] =
                tail * (v[1 + d + k] - square * v[0]) / (square * (4.0 + 2.0 * square) + self.damping);
            result[0] -= square * result[1 + d + k];
        }
        result
    }
}
