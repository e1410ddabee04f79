//! The part of a step's additive noise that its Brownian increment does not account for.
//!
//! ∫ S(h − r) B dβ is φ₁(hA) B Δβ plus an independent Gaussian vector, the residual.

use std::sync::Arc;

use hilbert::Operator;
use hilbert::dense::{product, symmetric_eigen};
use hilbert::nalgebra::{DMatrix, DVector};

use crate::doubling::Buildup;
use crate::linear::assembled;
use crate::memo::Memo;
use crate::semigroup::{is_symmetric, mean_exponential};

/// A variance below this share of the largest in its group is rounding.
const ROUNDING: f64 = 1e-13;

/// Modes that neither A nor the noise couples to any others.
#[derive(Debug)]
pub(crate) struct Coupled {
    pub modes: Vec<usize>,
    /// A on these modes.
    pub generator: DMatrix<f64>,
    /// BQB* on these modes.
    pub noise: DMatrix<f64>,
}

/// A symmetric generator's eigenbasis, in which the build-up has a closed form.
#[derive(Debug)]
struct Eigenbasis {
    values: Vec<f64>,
    /// None if the generator is diagonal.
    vectors: Option<DMatrix<f64>>,
    /// BQB* in this basis.
    noise: DMatrix<f64>,
}

/// The residual's law, for any step length.
#[derive(Clone, Debug)]
pub(crate) struct Residual {
    groups: Arc<[(Coupled, Option<Eigenbasis>)]>,
    tolerance: f64,
    roots: Memo,
}

impl Coupled {
    /// Whether A is symmetric and commutes with the noise.
    pub fn commutes(&self) -> bool {
        is_symmetric(&self.generator) && is_symmetric(&product(&self.generator, &self.noise))
    }
}

impl Eigenbasis {
    fn new(Coupled { generator, noise, .. }: &Coupled) -> Option<Self> {
        let diagonal = generator.diagonal();
        if *generator == DMatrix::from_diagonal(&diagonal) {
            return Some(Self { values: diagonal.as_slice().to_vec(), vectors: None, noise: noise.clone() });
        }
        let (values, vectors) = is_symmetric(generator).then(|| symmetric_eigen(generator))??;
        let noise = product(&product(&vectors.transpose(), noise), &vectors);
        Some(Self { values, vectors: Some(vectors), noise })
    }

    fn buildup(&self, h: f64) -> Buildup {
        let (z, means): (Vec<_>, Vec<_>) =
            self.values.iter().map(|a| (a * h, mean_exponential(a * h))).unzip();
        Buildup {
            covariance: self.noise.map_with_location(|i, j, c| h * c * mean_exponential(z[i] + z[j])),
            explained: self.noise.map_with_location(|i, j, c| h * c * means[i] * means[j]),
        }
    }
}

impl Residual {
    /// That of these groups, which hold every mode. It may leave out `tolerance` of a mode's variance.
    pub fn new(groups: Vec<Coupled>, tolerance: f64) -> Self {
        let groups = groups.into_iter().map(|group| {
            let eigenbasis = Eigenbasis::new(&group);
            (group, eigenbasis)
        });
        Self { groups: groups.collect(), tolerance, roots: Memo::default() }
    }

    /// The operator that makes the residual of a step from as few standard normal numbers as it needs.
    pub fn root(&self, h: f64) -> Operator {
        let [root] = self.roots.get(h, || {
            let (mut entries, mut rows, mut columns) = (Vec::new(), 0, 0);
            for (group, eigenbasis) in self.groups.iter() {
                for column in self.root_of(group, eigenbasis.as_ref(), h).column_iter() {
                    entries.extend(group.modes.iter().zip(&column).map(|(&i, &a)| (i, columns, a)));
                    columns += 1;
                }
                rows += group.modes.len();
            }
            [assembled(rows, columns, entries)]
        });
        root
    }

    fn root_of(&self, group: &Coupled, eigenbasis: Option<&Eigenbasis>, h: f64) -> DMatrix<f64> {
        let Some(eigenbasis) = eigenbasis else {
            // A stiff direction need not be a mode, and its variance is smaller by its rate of decay.
            let stiffness = (-2.0 * h * group.generator.trace()).max(1.0);
            return factor(&Buildup::new(&group.generator, &group.noise, h), self.tolerance / stiffness);
        };
        let root = factor(&eigenbasis.buildup(h), self.tolerance);
        match &eigenbasis.vectors {
            Some(vectors) if !root.is_empty() => product(vectors, &root),
            _ => root,
        }
    }
}

/// A Cholesky factor of what is not explained. It takes next the coordinate that lacks the largest
/// share of its variance, until none lacks more than `tolerance`.
fn factor(Buildup { covariance, explained }: &Buildup, tolerance: f64) -> DMatrix<f64> {
    let (n, variances) = (covariance.nrows(), covariance.diagonal());
    let allowed = (tolerance * &variances).add_scalar(ROUNDING * variances.max() + f64::MIN_POSITIVE);
    let (mut lacking, mut root) = (variances - explained.diagonal(), DMatrix::zeros(n, n));
    for k in 0..n {
        let (pivot, excess) = lacking.component_div(&allowed).argmax();
        if excess <= 1.0 {
            return root.resize_horizontally(k, 0.0);
        }
        let mut column: DVector<f64> = covariance.column(pivot) - explained.column(pivot);
        column.gemv(-1.0, &root.columns(0, k), &root.view((pivot, 0), (1, k)).transpose().column(0), 1.0);
        column /= lacking[pivot].sqrt();
        lacking -= column.component_mul(&column);
        root.set_column(k, &column);
    }
    root
}
