//! The matrix of a covariance kernel on a basis, ∬ e_i(s) q(s, r) e_j(r) ds dr.

use nalgebra::DMatrix;

use crate::error::check_size;
use crate::panels::{Resolved, Tolerance};
use crate::{Basis, Error, Grid, LANES, Operator, Result, check_dense};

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

/// Gives the matrix q(s_i, r_j) for two lists of points.
type Sampler<'a> = dyn Fn(&[f64], &[f64]) -> DMatrix<f64> + 'a;

/// A kernel that is known by its samples.
pub(crate) struct SampledKernel<'a> {
    pub basis: &'a Basis,
    pub matrix: &'a Sampler<'a>,
}

/// The matrix by product rules.
pub(crate) struct Estimate {
    pub matrix: DMatrix<f64>,
    /// Whether coarser rules confirm it.
    pub is_confirmed: bool,
}

impl SampledKernel<'_> {
    pub fn sample(&self, s: &[f64], r: &[f64]) -> Result<DMatrix<f64>> {
        let values = (self.matrix)(s, r);
        check_size("a column of the sampled kernel", values.nrows(), s.len())?;
        check_size("a row of the sampled kernel", values.ncols(), r.len())?;
        Ok(values)
    }

    /// The fast way, which suits smooth kernels and those with a kink on the diagonal. At such a kink
    /// a product rule is of second order, and Richardson's step removes that term.
    pub fn by_product_rules(&self) -> Result<Estimate> {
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
        let grid = Grid::gauss(&[0.0, self.basis.length()], |_| count);
        let (analysis, mut along_s) = (Analysis::new(self.basis, &grid)?, Vec::new());
        for r in grid.points().chunks(8 * LANES) {
            along_s.extend(analysis.of_each(self.sample(grid.points(), r)?.as_mut_slice())?);
        }
        analysis.across(&along_s)
    }

    /// The sure way: for each r that the outer integral asks for, the inner one is cut at s = r
    /// and refined by itself. `size` is roughly the largest entry.
    pub fn adaptively(&self, cuts: &[f64], size: f64) -> Result<DMatrix<f64>> {
        let checked = |Resolved { values, error }| {
            if error <= MAX_ERROR { Ok(values) } else { Err(Error::RoughKernel { error, limit: MAX_ERROR }) }
        };
        let panels = self.basis.panels();
        let analysis = Analysis::new(self.basis, &panels.grid)?;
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
        analysis.across(&checked(panels.resolve(self.basis.modes(), cuts, outer, along_s)?)?)
    }
}

/// The map from values on a grid to coefficients.
struct Analysis<'a> {
    weights: &'a [f64],
    adjoint: Operator,
}

impl<'a> Analysis<'a> {
    fn new(basis: &Basis, grid: &'a Grid) -> Result<Self> {
        Ok(Self { weights: grid.weights(), adjoint: basis.synthesis(grid, false)?.adjoint() })
    }

    /// The coefficients of functions whose values lie end to end, and are overwritten.
    fn of_each(&self, values: &mut [f64]) -> Result<Vec<f64>> {
        values.iter_mut().zip(self.weights.iter().cycle()).for_each(|(value, weight)| *value *= weight);
        self.adjoint.apply_batch(values)
    }

    /// The matrix, from the coefficients in one variable at each point of the other.
    fn across(&self, coefficients: &[f64]) -> Result<DMatrix<f64>> {
        let n = self.adjoint.rows();
        let mut by_mode = DMatrix::from_row_slice(self.weights.len(), n, coefficients);
        Ok(DMatrix::from_vec(n, n, self.of_each(by_mode.as_mut_slice())?))
    }
}
