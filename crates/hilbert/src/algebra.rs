//! Sums, multiples and inverses of operators, and conversions with nalgebra.

use std::ops::{Mul, Neg};

use nalgebra::{DMatrix, DVector};

use crate::error::{check_dense, check_size};
use crate::{Entry, Error, Operator, Result};

impl Operator {
    /// The sum. That of two sparse operators is sparse.
    pub fn plus(&self, other: &Self) -> Result<Self> {
        check_size("the range of the second term", other.rows(), self.rows())?;
        check_size("the domain of the second term", other.columns(), self.columns())?;
        if !(self.is_sparse() && other.is_sparse()) {
            check_dense(self.rows(), self.columns())?;
            return Ok((self.to_matrix() + other.to_matrix()).into());
        }
        let mut entries = [self.entries(), other.entries()].concat();
        entries.sort_by_key(|&(i, j, _)| (i, j));
        let total = |place: &[Entry]| (place[0].0, place[0].1, place.iter().map(|entry| entry.2).sum());
        let places = entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
        Self::sparse(self.rows(), self.columns(), places.map(total))
    }

    /// The difference, likewise.
    pub fn minus(&self, other: &Self) -> Result<Self> {
        self.plus(&-other)
    }

    /// The inverse. A tensor product is inverted factor by factor, and a sparse operator block by
    /// block, so the inverse of a diagonal operator, or of a wave's generator, costs O(modes).
    ///
    /// ```
    /// use hilbert::{Basis, Operator};
    ///
    /// // The resolvent (1 − Δ / 100)⁻¹ on a million modes.
    /// let n = 1_000_000;
    /// let resolvent = Operator::identity(n).minus(&(Basis::sine(n)?.laplacian()? * 0.01))?.inverse()?;
    /// let first = 1.0 / (1.0 + 0.01 * std::f64::consts::PI.powi(2));
    /// assert!((resolvent.as_diagonal().unwrap()[0] - first).abs() < 1e-15);
    /// # Ok::<(), hilbert::Error>(())
    /// ```
    pub fn inverse(&self) -> Result<Self> {
        let n = self.rows();
        check_size("the domain of an operator with an inverse", self.columns(), n)?;
        if let Some(factors) = self.factors() {
            return Ok(Self::tensor(&factors.iter().map(Self::inverse).collect::<Result<Vec<_>>>()?));
        }
        if !self.is_sparse() {
            check_dense(n, n)?;
            return inverted(self.to_matrix(), 0).map(Self::from);
        }
        let mut entries = self.entries();
        let (block_of, mut coordinates) = (blocks(n, &entries), Vec::from_iter(0..n));
        coordinates.sort_by_key(|&k| block_of[k]);
        entries.sort_by_key(|entry| block_of[entry.0]);
        let (mut entries, mut inverse) = (entries.into_iter().peekable(), Vec::new());
        for block in coordinates.chunk_by(|&a, &b| block_of[a] == block_of[b]) {
            let (size, place) = (block.len(), |k: usize| block.partition_point(|&own| own < k));
            check_dense(size, size)?;
            let mut matrix = DMatrix::zeros(size, size);
            while let Some((i, j, value)) = entries.next_if(|entry| block_of[entry.0] == block[0]) {
                matrix[(place(i), place(j))] += value;
            }
            let matrix = inverted(matrix, block[0])?;
            if size == n && n > 2 {
                return Ok(matrix.into());
            }
            inverse.extend(matrix.iter().enumerate().map(|(k, &a)| (block[k % size], block[k / size], a)));
        }
        Self::sparse(n, n, inverse)
    }
}

/// For each coordinate, the first one that a chain of entries couples it with.
fn blocks(n: usize, entries: &[Entry]) -> Vec<usize> {
    let mut parent = Vec::from_iter(0..n);
    let root = |parent: &mut [usize], mut k: usize| {
        while parent[k] != k {
            parent[k] = parent[parent[k]];
            k = parent[k];
        }
        k
    };
    for &(i, j, _) in entries {
        let [a, b] = [i, j].map(|k| root(&mut parent, k));
        parent[a.max(b)] = a.min(b);
    }
    (0..n).map(|k| root(&mut parent, k)).collect()
}

/// The inverse of the block that starts at the coordinate `first`, unless rounding would decide it.
fn inverted(matrix: DMatrix<f64>, first: usize) -> Result<DMatrix<f64>> {
    let row_sizes = matrix.abs().column_sum();
    // Skeel's condition number, which rows of very different sizes do not raise.
    let is_sound =
        |inverse: &DMatrix<f64>| (inverse.abs() * &row_sizes).iter().all(|row| row * f64::EPSILON < 0.1);
    matrix.lu().try_inverse().filter(is_sound).ok_or(Error::Singular { mode: first + 1 })
}

/// A multiple. A sparse operator stays sparse, and a tensor product stays one.
impl Mul<f64> for &Operator {
    type Output = Operator;

    fn mul(self, factor: f64) -> Operator {
        match self.factors() {
            Some([first, rest @ ..]) => Operator::tensor(&[&[first * factor], rest].concat()),
            _ if self.is_sparse() => {
                let entries = self.entries().into_iter().map(|(i, j, value)| (i, j, factor * value));
                Operator::from_entries(self.rows(), self.columns(), entries.collect())
            }
            _ => (self.to_matrix() * factor).into(),
        }
    }
}

impl Mul<f64> for Operator {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        &self * factor
    }
}

impl Neg for &Operator {
    type Output = Operator;

    fn neg(self) -> Operator {
        self * -1.0
    }
}

/// The image of a vector, if it has the right size.
impl Mul<&DVector<f64>> for &Operator {
    type Output = Result<DVector<f64>>;

    fn mul(self, x: &DVector<f64>) -> Self::Output {
        self.apply(x.as_slice()).map(DVector::from_vec)
    }
}

impl From<DMatrix<f64>> for Operator {
    fn from(matrix: DMatrix<f64>) -> Self {
        Self::dense(&matrix)
    }
}

impl From<&Operator> for DMatrix<f64> {
    fn from(operator: &Operator) -> Self {
        operator.to_matrix()
    }
}
