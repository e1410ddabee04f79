//! Trace-class covariance operators and the space V₀ = Q^½ V.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::dense::symmetric_eigen;
use crate::error::check_size;
use crate::{Basis, CovarianceError, Error, Operator, Result};

/// A covariance Q with eigenpairs (λ_k, f_k), as in Assumptions 2.1.
///
/// The vectors √λ_k f_k are an orthonormal basis of V₀ = Q^½ V. "Coordinates in V₀" are
/// coordinates in that basis, so ‖z‖₀² is their sum of squares.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Covariance {
    eigenvalues: Vec<f64>,
    /// The f_k as columns, unless they are the basis itself.
    eigenvectors: Option<Operator>,
}

#[derive(Deserialize)]
struct Unchecked {
    eigenvalues: Vec<f64>,
    eigenvectors: Option<Operator>,
}

impl TryFrom<Unchecked> for Covariance {
    type Error = Error;
    fn try_from(Unchecked { eigenvalues, eigenvectors }: Unchecked) -> Result<Self> {
        for size in eigenvectors.iter().flat_map(|vectors| [vectors.rows(), vectors.columns()]) {
            check_size("the matrix of eigenvectors", size, eigenvalues.len())?;
        }
        Ok(Self { eigenvectors, ..Self::from_eigenvalues(eigenvalues)? })
    }
}

impl Covariance {
    /// The covariance whose eigenvectors are the basis, with these variances.
    pub fn from_eigenvalues(eigenvalues: Vec<f64>) -> Result<Self> {
        match eigenvalues.iter().position(|value| !(*value >= 0.0 && value.is_finite())) {
            Some(k) => Err(Error::Variance { mode: k + 1, value: eigenvalues[k] }),
            None => Ok(Self { eigenvalues, eigenvectors: None }),
        }
    }

    /// The covariance with variance `eigenvalue(k)` on mode k of the basis, counted from 1.
    pub fn diagonal(basis: &Basis, eigenvalue: impl Fn(f64) -> f64) -> Result<Self> {
        Self::from_eigenvalues((1..=basis.modes()).map(|k| eigenvalue(k as f64)).collect())
    }

    /// The covariance with this matrix. Its eigenvalues are sorted from the largest, and each
    /// eigenvector's largest coordinate is positive.
    pub fn from_matrix(matrix: &DMatrix<f64>) -> Result<Self> {
        let n = matrix.nrows();
        check_size("a row of a covariance matrix", matrix.ncols(), n)?;
        let refuse = |why| Err(Error::NotCovariance(why));
        if n == 0 || matrix.iter().any(|value| !value.is_finite()) {
            return refuse(CovarianceError::NotFinite);
        }
        let skew = (matrix - matrix.transpose()).amax();
        if skew > 1e-6 * matrix.amax() {
            return refuse(CovarianceError::Asymmetric(skew));
        }
        let Some((values, vectors)) = symmetric_eigen(&((matrix + matrix.transpose()) / 2.0)) else {
            return refuse(CovarianceError::NoEigenvalues);
        };
        if values[0] < -1e-7 * values[n - 1].abs() {
            return refuse(CovarianceError::Negative(values[0]));
        }
        let mut order: Vec<_> = (0..n).collect();
        order.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
        let signs: Vec<_> = vectors.column_iter().map(|column| column[column.iamax()].signum()).collect();
        Ok(Self {
            eigenvalues: order.iter().map(|&k| values[k].max(0.0)).collect(),
            eigenvectors: Some(Operator::from_fn(n, n, |i, k| signs[order[k]] * vectors[(i, order[k])])),
        })
    }

    /// The covariance of independent parts that lie one after another.
    pub fn direct_sum(parts: &[Self]) -> Self {
        let is_turned = parts.iter().any(|part| part.eigenvectors.is_some());
        let vectors = || Operator::direct_sum(&Vec::from_iter(parts.iter().map(Self::eigenvectors)));
        Self {
            eigenvalues: parts.iter().flat_map(|part| part.eigenvalues.clone()).collect(),
            eigenvectors: is_turned.then(vectors),
        }
    }

    /// The Karhunen-Loève expansion of a kernel whose points have a coordinate for each axis.
    pub fn from_point_kernel(basis: &Basis, kernel: impl Fn(&[f64], &[f64]) -> f64) -> Result<Self> {
        let axes = basis.axes().len();
        Self::from_sampled_kernel(basis, |s, r| {
            let entry = |i: usize, j: usize| kernel(&s[i * axes..][..axes], &r[j * axes..][..axes]);
            DMatrix::from_fn(s.len() / axes, r.len() / axes, entry)
        })
    }

    /// The Karhunen-Loève expansion of the kernel q(s, r) on an interval.
    /// In the Euclidean basis the matrix is q(j, k), counted from 1.
    ///
    /// The error of the integrals is measured. They are refined at short correlation lengths, kinks
    /// and jumps, and a kernel that this does not resolve is refused.
    pub fn from_kernel(basis: &Basis, kernel: impl Fn(f64, f64) -> f64) -> Result<Self> {
        check_size("a point of the kernel", 1, basis.axes().len())?;
        Self::from_point_kernel(basis, |s, r| kernel(s[0], r[0]))
    }

    /// Like [`from_kernel`](Self::from_kernel), given the matrix q(s_i, r_j) for two lists of points.
    /// On several axes, the coordinates of the points lie end to end.
    pub fn from_sampled_kernel(
        basis: &Basis,
        kernel: impl Fn(&[f64], &[f64]) -> DMatrix<f64>,
    ) -> Result<Self> {
        Self::from_cut_kernel(basis, &[], kernel)
    }

    /// Like [`from_sampled_kernel`](Self::from_sampled_kernel), with both integrals cut at these points.
    /// Cut around features that samples could miss: those off the diagonal s = r that are below about
    /// a thousandth of the interval in width.
    pub fn from_cut_kernel(
        basis: &Basis,
        cuts: &[f64],
        kernel: impl Fn(&[f64], &[f64]) -> DMatrix<f64>,
    ) -> Result<Self> {
        basis.with_kernel_matrix(cuts, &kernel, Self::from_matrix)
    }

    /// The dimension of V.
    pub fn dimension(&self) -> usize {
        self.eigenvalues.len()
    }

    /// The λ_k.
    pub fn eigenvalues(&self) -> &[f64] {
        &self.eigenvalues
    }

    /// The operator whose columns are the f_k.
    pub fn eigenvectors(&self) -> Operator {
        self.eigenvectors.clone().unwrap_or_else(|| Operator::identity(self.dimension()))
    }

    /// tr Q = Σ λ_k.
    pub fn trace(&self) -> f64 {
        self.eigenvalues.iter().sum()
    }

    /// Whether the eigenvalues fall faster than 1/k, as those of a trace-class operator do in the
    /// end. Fewer than 8 modes give no evidence, and pass.
    pub fn looks_summable(&self) -> bool {
        let n = self.dimension();
        let octave = |from: usize| self.eigenvalues[from..2 * from].iter().sum::<f64>();
        n < 8 || octave(n / 2) <= (0.97 * octave(n / 4)).max(1e-12 * self.trace())
    }

    /// The embedding of V₀ in V: coordinates z go to Σ z_k √λ_k f_k. Its adjoint takes a
    /// gradient to coordinates in V₀.
    pub fn root(&self) -> Operator {
        let roots: Vec<_> = self.eigenvalues.iter().map(|value| value.sqrt()).collect();
        match &self.eigenvectors {
            None => Operator::diagonal(&roots),
            Some(vectors) if vectors.is_sparse() => {
                vectors.compose(&Operator::diagonal(&roots)).expect("there is a vector for each eigenvalue")
            }
            Some(vectors) => {
                let vectors = vectors.to_matrix();
                Operator::from_fn(roots.len(), roots.len(), |i, k| vectors[(i, k)] * roots[k])
            }
        }
    }

    /// Q itself.
    pub fn operator(&self) -> Result<Operator> {
        let root = self.root();
        root.compose(&root.adjoint())
    }

    /// ‖v‖₀ = ‖Q^−½ v‖, for v given in V. It is infinite when v is not in V₀.
    pub fn norm_in_v0(&self, v: &[f64]) -> Result<f64> {
        let along = self.eigenvectors().adjoint().apply(v)?;
        Ok(along
            .iter()
            .zip(&self.eigenvalues)
            .filter(|(v, _)| **v != 0.0)
            .map(|(v, value)| v * v / value)
            .sum::<f64>()
            .sqrt())
    }

    /// The norm of T in L₂(V₀, H), (Σ λ_k ‖T f_k‖²)^½.
    pub fn hilbert_schmidt_norm(&self, operator: &Operator) -> Result<f64> {
        Ok(operator.compose(&self.root())?.hilbert_schmidt_norm())
    }
}
