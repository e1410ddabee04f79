//! Products and factorisations of large dense matrices, by blocked kernels on one thread.
//!
//! Like [`kernel`](crate::kernel), this is for the crates built on this one, and panics on sizes
//! that do not agree.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Accum, MatMut, MatRef, Par, Side};
use nalgebra::{Complex, DMatrix};

use crate::kernel::{View, flat};
use crate::{LANES, Row};

fn view(matrix: &DMatrix<f64>) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(matrix.as_slice(), matrix.nrows(), matrix.ncols())
}

fn view_mut(matrix: &mut DMatrix<f64>) -> MatMut<'_, f64> {
    let (rows, columns) = matrix.shape();
    MatMut::from_column_major_slice_mut(matrix.as_mut_slice(), rows, columns)
}

fn owned(matrix: MatRef<f64>) -> DMatrix<f64> {
    DMatrix::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)])
}

/// `left` × `right`.
pub fn product(left: &DMatrix<f64>, right: &DMatrix<f64>) -> DMatrix<f64> {
    // A column-major matrix is the row-major form of its transpose.
    let [first, second] = [right, left].map(|side| View::new(side.as_slice(), side.ncols(), side.nrows()));
    let mut out = DMatrix::zeros(left.nrows(), right.ncols());
    first.times(second, out.as_mut_slice());
    out
}

/// Adds the inner products of the rows to the lower triangle of a column-major matrix.
pub fn add_gram(rows: &[Row], sum: &mut [f32]) {
    let (n, whole) = (rows.len(), BlockStructure::Rectangular);
    let (rows, sum) =
        (MatRef::from_row_major_slice(flat(rows), n, LANES), MatMut::from_column_major_slice_mut(sum, n, n));
    let lower = BlockStructure::TriangularLower;
    triangular::matmul(sum, lower, Accum::Add, rows, whole, rows.transpose(), whole, 1.0, Par::Seq);
}

/// The factor L of a positive definite matrix LLᵀ.
#[derive(Clone, Debug)]
pub struct Cholesky(DMatrix<f64>);

impl Cholesky {
    /// The factor of the symmetric matrix with this lower triangle, if it is positive definite.
    pub fn new(mut matrix: DMatrix<f64>) -> Option<Self> {
        let need =
            llt::factor::cholesky_in_place_scratch::<f64>(matrix.nrows(), Par::Seq, Default::default());
        let (mut memory, exact) = (MemBuffer::new(need), Default::default());
        let stack = MemStack::new(&mut memory);
        llt::factor::cholesky_in_place(view_mut(&mut matrix), exact, Par::Seq, stack, Default::default())
            .ok()?;
        Some(Self(matrix))
    }

    /// The inverse of the matrix times `right`.
    pub fn solve(&self, mut right: DMatrix<f64>) -> DMatrix<f64> {
        llt::solve::solve_in_place(view(&self.0), view_mut(&mut right), Par::Seq, MemStack::new(&mut []));
        right
    }
}

/// A power of two near the largest entry, if all are finite. faer's tolerances suit entries near 1.
fn unit_of(matrix: &DMatrix<f64>) -> Option<f64> {
    matrix.iter().all(|entry| entry.is_finite()).then(|| matrix.amax().max(1e-300).log2().floor().exp2())
}

/// The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns.
pub fn symmetric_eigen(matrix: &DMatrix<f64>) -> Option<(Vec<f64>, DMatrix<f64>)> {
    let unit = unit_of(matrix)?;
    let eigen = view(&(matrix / unit)).self_adjoint_eigen(Side::Lower).ok()?;
    Some((eigen.S().column_vector().iter().map(|value| unit * value).collect(), owned(eigen.U())))
}

/// A real matrix in its eigenbasis, in which any function of it costs one product.
#[derive(Clone, Debug)]
pub struct Spectrum {
    values: Vec<Complex<f64>>,
    /// A conjugate pair has the real and the imaginary part of its first eigenvector.
    vectors: DMatrix<f64>,
    inverse: DMatrix<f64>,
}

impl Spectrum {
    /// That of a symmetric matrix.
    pub fn symmetric(matrix: &DMatrix<f64>) -> Option<Self> {
        let (values, vectors) = symmetric_eigen(matrix)?;
        Some(Self {
            values: values.into_iter().map(Complex::from).collect(),
            inverse: vectors.transpose(),
            vectors,
        })
    }

    /// That of any matrix, unless its eigenvectors are so close that six digits would be lost.
    pub fn general(matrix: &DMatrix<f64>) -> Option<Self> {
        let unit = unit_of(matrix)?;
        let (n, [no, yes]) = (matrix.nrows(), [ComputeEigenvectors::No, ComputeEigenvectors::Yes]);
        let (mut re, mut im, mut vectors) = (Diag::zeros(n), Diag::zeros(n), DMatrix::zeros(n, n));
        let mut memory = MemBuffer::new(evd::evd_scratch::<f64>(n, no, yes, Par::Seq, Default::default()));
        let (right, stack) = (Some(view_mut(&mut vectors)), MemStack::new(&mut memory));
        evd::evd_real(
            view(&(matrix / unit)),
            re.as_mut(),
            im.as_mut(),
            None,
            right,
            Par::Seq,
            stack,
            Default::default(),
        )
        .ok()?;
        let inverse = owned(view(&vectors).partial_piv_lu().inverse().as_ref());
        let is_sound = product(&vectors.abs(), &inverse.abs()).iter().all(|&growth| growth < 1e6);
        let spectrum =
            Self { values: (0..n).map(|k| unit * Complex::new(re[k], im[k])).collect(), vectors, inverse };
        (is_sound && (spectrum.function(|value| value) - matrix).amax() < 1e-9 * unit).then_some(spectrum)
    }

    /// The eigenvalues.
    pub fn values(&self) -> &[Complex<f64>] {
        &self.values
    }

    /// f of the matrix, for an f that is real on the real line.
    pub fn function(&self, f: impl Fn(Complex<f64>) -> Complex<f64>) -> DMatrix<f64> {
        let (mut images, mut j) = (self.vectors.clone(), 0);
        while let Some(&value) = self.values.get(j) {
            let (factor, count) = (f(value), if value.im == 0.0 { 1 } else { 2 });
            images.columns_mut(j, count).scale_mut(factor.re);
            if count == 2 {
                images.column_mut(j).axpy(-factor.im, &self.vectors.column(j + 1), 1.0);
                images.column_mut(j + 1).axpy(factor.im, &self.vectors.column(j), 1.0);
            }
            j += count;
        }
        product(&images, &self.inverse)
    }
}
