//! The matrix of a kernel on a basis, ∬ e_i(s) q(s, r) e_j(r) ds dr.

use nalgebra::DMatrix;

use crate::error::check_size;
use crate::panels::{Resolved, Tolerance};
use crate::{Basis, Error, Grid, LANES, Mesh, Operator, Result, check_dense};

/// The share of a variance by which two extrapolations may differ. The finer one is then good to
/// about a sixteenth of that.
const AGREEMENT: f64 = 1e-5;

/// Entries below this share of the largest are rounding.
const ROUNDING: f64 = 1e-12;

/// The error allowed on a piece of the inner and of the outer integral. The inner is tighter, since
/// the outer rule would take its errors for roughness.
const INNER_TOLERANCE: f64 = 1e-10;
const OUTER_TOLERANCE: f64 = 1e-8;

/// An inner integral below this share of the whole is held to that size, since it may be mere rounding.
const LEAST_ROW: f64 = 1e-3;

/// The largest error of an integral that is not refused.
const MAX_ERROR: f64 = 1e-5;

/// The most points of a rule on a rectangle or a box. The kernel is read at every pair of them.
const MAX_MESH: usize = 1 << 14;

/// The points on each axis that such a rule has for the kernel itself grow by half of at least this.
const FOR_KERNEL: usize = 8;

/// Two such rules must agree to this share of the largest entry. A kink on the diagonal allows no more.
const MESH_AGREEMENT: f64 = 1e-3;

/// The share by which the last two rules may differ when there may be no finer one.
const MAX_MESH_ERROR: f64 = 2e-2;

/// Gives the matrix q(s_i, r_j) for two lists of points.
type Sampler<'a> = dyn Fn(&[f64], &[f64]) -> DMatrix<f64> + 'a;

/// A kernel that is known by its samples.
struct SampledKernel<'a> {
    basis: &'a Basis,
    matrix: &'a Sampler<'a>,
}

/// The matrix by product rules.
struct Estimate {
    matrix: DMatrix<f64>,
    /// Whether coarser rules confirm it.
    is_confirmed: bool,
}

impl Basis {
    /// The Galerkin matrix of f ↦ ∫ q(s, r) f(r) dr, given the matrix q(s_i, r_j) for two lists of points,
    /// whose coordinates lie end to end. In the Euclidean basis it is q(j, k), counted from 1.
    pub fn integral_operator(&self, kernel: impl Fn(&[f64], &[f64]) -> DMatrix<f64>) -> Result<Operator> {
        self.with_kernel_matrix(&[], &kernel, |matrix| Ok(Operator::dense(matrix)))
    }

    /// What `accept` makes of the kernel's matrix. If it refuses a quick estimate, it gets a sure one.
    pub(crate) fn with_kernel_matrix<T>(
        &self,
        cuts: &[f64],
        matrix: &Sampler,
        accept: impl Fn(&DMatrix<f64>) -> Result<T>,
    ) -> Result<T> {
        let (n, kernel) = (self.modes(), SampledKernel { basis: self, matrix });
        check_dense(n, n)?;
        if self.is_euclidean() {
            let indices: Vec<_> = (1..=n).map(|k| k as f64).collect();
            return accept(&kernel.sample(&indices, &indices)?);
        }
        if self.axes().len() > 1 {
            return accept(&kernel.on_meshes()?);
        }
        let estimate = kernel.by_product_rules()?;
        if cuts.is_empty()
            && estimate.is_confirmed
            && let Ok(accepted) = accept(&estimate.matrix)
        {
            return Ok(accepted);
        }
        let size = estimate.matrix.amax();
        accept(&kernel.adaptively(cuts, if size.is_finite() { size } else { 0.0 })?)
    }
}

impl SampledKernel<'_> {
    fn sample(&self, s: &[f64], r: &[f64]) -> Result<DMatrix<f64>> {
        let axes = self.basis.axes().len();
        let values = (self.matrix)(s, r);
        check_size("a column of the sampled kernel", values.nrows(), s.len() / axes)?;
        check_size("a row of the sampled kernel", values.ncols(), r.len() / axes)?;
        Ok(values)
    }

    /// The fast way, which suits smooth kernels and those with a kink on the diagonal. At such a kink
    /// a product rule is of second order, and Richardson's step removes that term.
    fn by_product_rules(&self) -> Result<Estimate> {
        let middle = 3 * self.basis.bandwidth() + 200;
        let counts = [2 * middle, middle, middle / 2];
        let matrices = counts.iter().map(|&count| self.by_product_rule(count)).collect::<Result<Vec<_>>>()?;
        let [matrix, coarser] = [0, 1].map(|i| {
            let ratio = ((counts[i] as f64 + 0.5) / (counts[i + 1] as f64 + 0.5)).powi(2);
            (ratio * &matrices[i] - &matrices[i + 1]) / (ratio - 1.0)
        });
        // What the step leaves of a kink grows like the fourth power of the mode.
        let (n, rounding) = (self.basis.modes(), ROUNDING * matrix.amax());
        let share = |k: usize| AGREEMENT + 2.0 * ((k + 1) as f64 / counts[2] as f64).powi(4);
        let allowed: Vec<_> = (0..n).map(|k| (share(k) * matrix[(k, k)].abs() + rounding).sqrt()).collect();
        let agree = |i, j| (matrix[(i, j)] - coarser[(i, j)]).abs() <= allowed[i] * allowed[j];
        Ok(Estimate { is_confirmed: (0..n).all(|j| (0..n).all(|i| agree(i, j))), matrix })
    }

    fn by_product_rule(&self, count: usize) -> Result<DMatrix<f64>> {
        check_dense(count, count)?;
        self.on_mesh(&Grid::gauss(&[0.0, self.basis.length()], |_| count).into())
    }

    fn on_mesh(&self, mesh: &Mesh) -> Result<DMatrix<f64>> {
        let (analysis, points, mut along_s) = (Analysis::new(self.basis, mesh)?, mesh.points(), Vec::new());
        for r in points.chunks(8 * LANES * mesh.grids().len()) {
            along_s.extend(analysis.of_each(self.sample(&points, r)?.as_mut_slice())?);
        }
        analysis.across(&along_s)
    }

    /// On a rectangle or a box: product rules with ever more points, until two agree.
    fn on_meshes(&self) -> Result<DMatrix<f64>> {
        let mesh = |extra| Mesh::new(self.basis.axes().iter().map(|axis| axis.gauss_grid(1, &[], extra)));
        let mut coarse = mesh(0)?;
        check_dense(coarse.size(), coarse.size())?;
        let (mut matrix, mut extra, mut error) = (self.on_mesh(&coarse)?, FOR_KERNEL / 2, f64::INFINITY);
        while error > MESH_AGREEMENT && (coarse.size() <= MAX_MESH / 2 || error == f64::INFINITY) {
            coarse = mesh(extra)?;
            let finer = self.on_mesh(&coarse)?;
            error = (&finer - &matrix).amax() / finer.amax().max(f64::MIN_POSITIVE);
            (matrix, extra) = (finer, extra + extra.max(FOR_KERNEL) / 2);
        }
        if error > MAX_MESH_ERROR {
            Err(Error::RoughKernel { error, limit: MAX_MESH_ERROR })
        } else {
            Ok(matrix)
        }
    }

    /// The sure way: for each r that the outer integral asks for, the inner one is cut at s = r
    /// and refined by itself. `size` is roughly the largest entry.
    fn adaptively(&self, cuts: &[f64], size: f64) -> Result<DMatrix<f64>> {
        let checked = |Resolved { values, error }| {
            if error <= MAX_ERROR { Ok(values) } else { Err(Error::RoughKernel { error, limit: MAX_ERROR }) }
        };
        let panels = self.basis.axes()[0].panels();
        let analysis = Analysis::new(self.basis, &panels.grid.clone().into())?;
        let inner = Tolerance { share: INNER_TOLERANCE, floor: LEAST_ROW * size };
        let along_s = |points: &[f64]| {
            let mut coefficients = Vec::new();
            for batch in points.chunks(LANES) {
                let mut rows = Vec::new();
                for &r in batch {
                    let row = |s: &[f64]| self.sample(&[r], s).map(|row| row.as_slice().to_vec());
                    rows.extend(checked(panels.resolve(1, &[cuts, &[r]].concat(), inner, row)?)?);
                }
                coefficients.extend(analysis.of_each(&mut rows)?);
            }
            Ok(coefficients)
        };
        let outer = Tolerance { share: OUTER_TOLERANCE, floor: 0.0 };
        // The outer variable was the kernel's first.
        Ok(analysis.across(&checked(panels.resolve(self.basis.modes(), cuts, outer, along_s)?)?)?.transpose())
    }
}

/// The map from values on a grid to coefficients.
struct Analysis {
    weights: Vec<f64>,
    adjoint: Operator,
}

impl Analysis {
    fn new(basis: &Basis, mesh: &Mesh) -> Result<Self> {
        Ok(Self { weights: mesh.weights(), adjoint: basis.values_on(mesh)?.adjoint() })
    }

    /// The coefficients of functions whose values lie end to end, and are overwritten.
    fn of_each(&self, values: &mut [f64]) -> Result<Vec<f64>> {
        values.iter_mut().zip(self.weights.iter().cycle()).for_each(|(value, weight)| *value *= weight);
        self.adjoint.apply_batch(values)
    }

    /// The matrix, from the coefficients in its rows' variable at each point of the other.
    fn across(&self, coefficients: &[f64]) -> Result<DMatrix<f64>> {
        let n = self.adjoint.rows();
        let mut by_mode = DMatrix::from_row_slice(self.weights.len(), n, coefficients);
        Ok(DMatrix::from_row_slice(n, n, &self.of_each(by_mode.as_mut_slice())?))
    }
}
