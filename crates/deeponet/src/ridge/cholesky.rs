//! Cholesky's factorisation by blocks, so that nearly all of its work is in matrix products.

use hilbert::kernel::View;
use hilbert::nalgebra::{Cholesky, DMatrix, Dyn};

const BLOCK: usize = 32;

/// The factor of a symmetric matrix, if it is positive definite.
pub(super) fn cholesky(mut matrix: DMatrix<f64>) -> Option<Cholesky<f64, Dyn>> {
    let n = matrix.nrows();
    for first in (0..n).step_by(BLOCK) {
        let (size, rest) = (BLOCK.min(n - first), n - first);
        // A column-major matrix is the row-major form of its transpose.
        let (done, mut update) =
            (matrix.view((first, 0), (rest, first)).into_owned(), DMatrix::zeros(rest, size));
        let top = done.rows(0, size).into_owned();
        View::new(top.as_slice(), first, size)
            .t()
            .add_times(View::new(done.as_slice(), first, rest), update.as_mut_slice());
        let panel = matrix.view((first, first), (rest, size)) - update;
        let inverse = panel
            .rows(0, size)
            .into_owned()
            .cholesky()?
            .l()
            .solve_lower_triangular(&DMatrix::identity(size, size))?;
        matrix.view_mut((first, first), (rest, size)).copy_from(&(panel * inverse.transpose()));
    }
    Some(Cholesky::pack_dirty(matrix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_factor_multiplies_back_and_an_indefinite_matrix_has_none() {
        let a = DMatrix::from_fn(75, 90, |i, j| ((i * j + 3 * i) as f64).sin());
        let gram = &a * a.transpose() + DMatrix::identity(75, 75);
        let l = cholesky(gram.clone()).unwrap().l();
        assert!((&l * l.transpose() - &gram).amax() < 1e-10);
        assert!(cholesky(gram - 1e3 * DMatrix::identity(75, 75)).is_none());
    }
}
