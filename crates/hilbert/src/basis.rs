//! Orthonormal bases and their transforms.

use std::f64::consts::PI;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::dense::{Cholesky, product};
use crate::wave::{FastTransform, Wave};
use crate::{Error, Grid, MAX_MODES, Operator, Result, check_dense, even_points};

/// A family of orthonormal functions in L²(0, length), or the coordinate vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// √2 sin(πs), √2 sin(2πs), … (for length 1). Dirichlet boundary conditions.
    Sine,
    /// 1, √2 cos(πs), √2 cos(2πs), …. Neumann boundary conditions.
    Cosine,
    /// 1, √2 cos(2πs), √2 sin(2πs), √2 cos(4πs), …. Periodic boundary conditions.
    Fourier,
    /// The shifted, normalised Legendre polynomials. Neumann boundary conditions.
    Legendre,
    /// The coordinate vectors of Rᵈ.
    Euclidean,
}

/// The first modes of an orthonormal [`Family`]. A state is its coefficients in such a basis.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Basis {
    family: Family,
    modes: usize,
    length: f64,
}

#[derive(Deserialize)]
struct Unchecked {
    family: Family,
    modes: usize,
    length: f64,
}

impl TryFrom<Unchecked> for Basis {
    type Error = Error;
    fn try_from(basis: Unchecked) -> Result<Self> {
        Self::new(basis.family, basis.modes, basis.length)
    }
}

impl Basis {
    /// The first `modes` members of a family on (0, `length`).
    pub fn new(family: Family, modes: usize, length: f64) -> Result<Self> {
        if !(1..=MAX_MODES).contains(&modes) {
            return Err(Error::Modes(modes));
        }
        if !(length > 0.0 && length.is_finite()) {
            return Err(Error::Length(length));
        }
        Ok(Self { family, modes, length })
    }

    /// [`Family::Sine`] on (0, 1).
    pub fn sine(modes: usize) -> Result<Self> {
        Self::new(Family::Sine, modes, 1.0)
    }

    /// [`Family::Cosine`] on (0, 1).
    pub fn cosine(modes: usize) -> Result<Self> {
        Self::new(Family::Cosine, modes, 1.0)
    }

    /// [`Family::Fourier`] on (0, 1).
    pub fn fourier(modes: usize) -> Result<Self> {
        Self::new(Family::Fourier, modes, 1.0)
    }

    /// [`Family::Legendre`] on (0, 1).
    pub fn legendre(modes: usize) -> Result<Self> {
        Self::new(Family::Legendre, modes, 1.0)
    }

    /// The coordinate vectors of Rᵈ.
    pub fn euclidean(dimension: usize) -> Result<Self> {
        Self::new(Family::Euclidean, dimension, 1.0)
    }

    /// The family.
    pub fn family(&self) -> Family {
        self.family
    }

    /// The number of modes.
    pub fn modes(&self) -> usize {
        self.modes
    }

    /// The length of the interval.
    pub fn length(&self) -> f64 {
        self.length
    }

    fn wave(&self, k: usize) -> Option<Wave> {
        let (is_sine, frequency) = match self.family {
            Family::Sine => (true, k + 1),
            Family::Cosine => (false, k),
            Family::Fourier => (k > 0 && k.is_multiple_of(2), 2 * k.div_ceil(2)),
            Family::Legendre | Family::Euclidean => return None,
        };
        Some(Wave {
            is_sine,
            frequency,
            amplitude: (if frequency == 0 { 1.0 } else { 2.0 } / self.length).sqrt(),
        })
    }

    fn waves(&self) -> Option<Vec<Wave>> {
        (0..self.modes).map(|k| self.wave(k)).collect()
    }

    /// The highest frequency in half-waves on the interval, or the highest polynomial degree.
    pub fn bandwidth(&self) -> usize {
        self.wave(self.modes - 1).map_or(self.modes - 1, |wave| wave.frequency)
    }

    fn needs_domain(&self, what: &'static str) -> Result<()> {
        if self.family == Family::Euclidean { Err(Error::NoDomain(what)) } else { Ok(()) }
    }

    /// Every basis function at `s`, or every derivative.
    fn functions(&self, s: f64, derivative: bool) -> Vec<f64> {
        let r = s / self.length;
        if let Some(waves) = self.waves() {
            return waves
                .iter()
                .map(|wave| if derivative { wave.derivative(self.length) } else { *wave }.at(r))
                .collect();
        }
        let (x, mut before, mut value, mut slope) = (2.0 * r - 1.0, 0.0, 1.0, 0.0);
        let polynomial = |n: f64| {
            let result = ((2.0 * n + 1.0) / self.length).sqrt()
                * if derivative { 2.0 * slope / self.length } else { value };
            slope = (n + 1.0) * value + x * slope;
            (before, value) = (value, ((2.0 * n + 1.0) * x * value - n * before) / (n + 1.0));
            result
        };
        (0..self.modes).map(|n| n as f64).map(polynomial).collect()
    }

    /// A fast transform to these points, if it beats the matrix.
    fn transform(&self, points: &[f64], derivative: bool) -> Option<Operator> {
        let mut waves = self.waves()?;
        if derivative {
            waves.iter_mut().for_each(|wave| *wave = wave.derivative(self.length));
        }
        let shares: Vec<_> = points.iter().map(|s| s / self.length).collect();
        Some(Operator::fast(FastTransform::new(&waves, &shares, |_| 1.0)?, points.len(), self.modes))
    }

    fn sampling(&self, points: &[f64], derivative: bool) -> Result<Operator> {
        self.needs_domain("a value at a point")?;
        if let Some(&point) = points.iter().find(|s| !(0.0..=self.length).contains(s)) {
            return Err(Error::Point { point, length: self.length });
        }
        if let Some(fast) = self.transform(points, derivative) {
            return Ok(fast);
        }
        check_dense(points.len(), self.modes)?;
        let rows: Vec<_> = points.iter().map(|&s| self.functions(s, derivative)).collect();
        Ok(Operator::from_fn(points.len(), self.modes, |j, k| rows[j][k]))
    }

    /// The map from coefficients to the function's values at these points.
    pub fn values_at(&self, points: &[f64]) -> Result<Operator> {
        self.sampling(points, false)
    }

    /// The map from coefficients to the derivative's values at these points.
    pub fn slopes_at(&self, points: &[f64]) -> Result<Operator> {
        self.sampling(points, true)
    }

    /// The map from coefficients to the values of the function, or of its derivative, on a grid.
    /// Its adjoint, applied to values times the grid's weights, projects back.
    pub fn synthesis(&self, grid: &Grid, derivative: bool) -> Result<Operator> {
        self.sampling(grid.points(), derivative)
    }

    /// A grid that integrates a product of `degree` functions of this basis to rounding error,
    /// times a factor that is smooth between `cuts` and needs `extra` Gauss points by itself.
    pub fn gauss_grid(&self, degree: usize, cuts: &[f64], extra: usize) -> Grid {
        let bandwidth = (degree * self.bandwidth()) as f64;
        let ends: Vec<_> = [0.0].iter().chain(cuts).chain([&self.length]).copied().collect();
        Grid::gauss(&ends, |share| {
            // Gauss needs π/4 points for each half-wave, and a margin that grows like the cube root.
            let for_waves = PI / 4.0 * bandwidth * share + 5.5 * (bandwidth * share).cbrt() + 3.0;
            extra + if self.family == Family::Legendre { bandwidth / 2.0 + 1.0 } else { for_waves } as usize
        })
    }

    /// The coefficients of the orthogonal projection of a smooth function.
    /// In the Euclidean basis, coordinate k is `f(k)`, counted from 1.
    pub fn project(&self, f: impl Fn(f64) -> f64) -> Vec<f64> {
        if self.family == Family::Euclidean {
            return (1..=self.modes).map(|k| f(k as f64)).collect();
        }
        let grid = self.gauss_grid(2, &[], 128);
        self.analyse(&grid, &grid.points().iter().map(|&s| f(s)).collect::<Vec<_>>())
    }

    /// The grid's quadrature of `values` against each basis function, without storing a matrix.
    pub fn analyse(&self, grid: &Grid, values: &[f64]) -> Vec<f64> {
        // Below this many modes, planning a transform costs more than it saves on one vector.
        if self.modes > 128
            && let Some(fast) = self.transform(grid.points(), false)
            && let weighted = grid.weights().iter().zip(values).map(|(weight, value)| weight * value)
            && let Ok(coefficients) = fast.adjoint().apply(&weighted.collect::<Vec<_>>())
        {
            return coefficients;
        }
        let mut coefficients = vec![0.0; self.modes];
        for ((&s, weight), value) in grid.points().iter().zip(grid.weights()).zip(values) {
            if *value != 0.0 {
                coefficients
                    .iter_mut()
                    .zip(self.functions(s, false))
                    .for_each(|(sum, e)| *sum += weight * value * e);
            }
        }
        coefficients
    }

    /// The map from values on an even grid that includes both ends to coefficients.
    ///
    /// It is exact for functions made of the modes that the grid resolves, and sets the other
    /// modes to zero. In the Euclidean basis the values are the coordinates.
    pub fn from_even_grid(&self, count: usize) -> Result<Operator> {
        if self.family == Family::Euclidean {
            crate::error::check_size("a state", count, self.modes)?;
            return Ok(Operator::identity(count));
        }
        if count < 2 {
            return Err(Error::Points(count));
        }
        check_dense(count, self.modes)?;
        let weight =
            |j: usize| self.length / (count - 1) as f64 * if j == 0 || j == count - 1 { 0.5 } else { 1.0 };
        if let Some(mut waves) = self.waves() {
            // The trapezoid rule is orthogonal below the grid's own frequency, and doubles a cosine at it.
            for wave in &mut waves {
                wave.amplitude *= match wave.frequency.cmp(&(count - 1)) {
                    std::cmp::Ordering::Less => 1.0,
                    std::cmp::Ordering::Equal if !wave.is_sine => 0.5,
                    _ => 0.0,
                };
            }
            let points = even_points(1.0, count);
            return Ok(match FastTransform::new(&waves, &points, weight) {
                Some(transform) => Operator::fast(transform, count, self.modes).adjoint(),
                None => Operator::from_fn(self.modes, count, |k, j| weight(j) * waves[k].at(points[j])),
            });
        }
        // Least squares on even points is stable only up to a degree of order √count.
        let kept = Self { modes: self.modes.min(count).min((3.0 * (count as f64).sqrt()) as usize), ..*self };
        let points = even_points(self.length, count);
        let values = points.iter().flat_map(|&s| kept.functions(s, false));
        let mut values = DMatrix::from_iterator(kept.modes, count, values);
        let unweighted = values.transpose();
        values.column_iter_mut().enumerate().for_each(|(j, mut column)| column *= weight(j));
        let gram = product(&values, &unweighted);
        drop(unweighted);
        let fit = Cholesky::new(gram).ok_or(Error::Points(count))?.solve(values);
        Ok(Operator::dense(&fit.resize_vertically(self.modes, 0.0)))
    }

    /// A Galerkin matrix of Legendre polynomials, from the same for P_i and P_j on (0, 1).
    fn normalised(&self, entry: impl Fn(usize, usize) -> f64) -> Result<Operator> {
        check_dense(self.modes, self.modes)?;
        Ok(Operator::from_fn(self.modes, self.modes, |i, j| {
            (((2 * i + 1) * (2 * j + 1)) as f64).sqrt() * entry(i, j)
        }))
    }

    /// The Galerkin matrix of ∂², with the boundary conditions of the family.
    pub fn laplacian(&self) -> Result<Operator> {
        self.needs_domain("the Laplacian")?;
        let Some(waves) = self.waves() else {
            // −⟨e_i′, e_j′⟩. Even and odd polynomials stay exactly apart, which keeps the semigroup cheap.
            let size = |degree: usize| -2.0 * (degree * (degree + 1)) as f64 / self.length.powi(2);
            return self.normalised(|i, j| if (i + j) % 2 == 0 { size(i.min(j)) } else { 0.0 });
        };
        Ok(Operator::diagonal(
            &waves.iter().map(|wave| -(PI * wave.frequency as f64 / self.length).powi(2)).collect::<Vec<_>>(),
        ))
    }

    /// The Galerkin matrix of ∂: the derivative, projected back on the basis.
    pub fn derivative(&self) -> Result<Operator> {
        self.needs_domain("the derivative")?;
        if self.family == Family::Legendre {
            return self.normalised(|i, j| if i < j && (i + j) % 2 == 1 { 2.0 / self.length } else { 0.0 });
        }
        if let (Some(waves), Family::Sine | Family::Cosine) = (self.waves(), self.family) {
            check_dense(self.modes, self.modes)?;
            return Ok(Operator::from_fn(self.modes, self.modes, |i, j| {
                self.length * waves[i].overlap(waves[j].derivative(self.length))
            }));
        }
        let pairs = (2..self.modes).step_by(2).flat_map(|sine| {
            let rate = PI * sine as f64 / self.length;
            [(sine - 1, sine, rate), (sine, sine - 1, -rate)]
        });
        Operator::sparse(self.modes, self.modes, pairs)
    }
}
