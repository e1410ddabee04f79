//! Orthonormal functions on one interval, and their transforms.

use std::convert::Infallible;
use std::f64::consts::PI;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::dense::{Cholesky, product};
use crate::error::check_size;
use crate::panels::{Panels, Tolerance};
use crate::wave::{FastTransform, Wave};
use crate::{Error, Grid, MAX_MODES, Operator, Result, check_dense, even_points};

/// The error that [`Axis::project`] allows on a piece, as a share of ∫|f|.
const PROJECTION_TOLERANCE: f64 = 1e-10;

/// The Gauss points that an ordinary smooth function needs by itself.
const PLAIN_POINTS: usize = 128;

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

/// The first modes of an orthonormal [`Family`]: one axis of a [`Basis`](crate::Basis).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Axis {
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

impl TryFrom<Unchecked> for Axis {
    type Error = Error;
    fn try_from(axis: Unchecked) -> Result<Self> {
        Self::new(axis.family, axis.modes, axis.length)
    }
}

impl Axis {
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

    /// The square roots of the eigenvalues of −∂², rising. Legendre polynomials are not its
    /// eigenfunctions, and have the numbers of their boundary condition, as the cosines do.
    pub fn wavenumbers(&self) -> Result<Vec<f64>> {
        self.needs_domain("`wavenumber`")?;
        let half_waves = |k: usize| self.wave(k).map_or(k, |wave| wave.frequency);
        Ok((0..self.modes).map(|k| PI * half_waves(k) as f64 / self.length).collect())
    }

    fn needs_domain(&self, what: &'static str) -> Result<()> {
        if self.family == Family::Euclidean { Err(Error::NoDomain(what)) } else { Ok(()) }
    }

    /// The derivatives of this order of the waves.
    fn derived_waves(&self, order: usize) -> Option<Vec<Wave>> {
        let derived = |wave| (0..order).fold(wave, |wave: Wave, _| wave.derivative(self.length));
        Some(self.waves()?.into_iter().map(derived).collect())
    }

    /// The derivative of this order of every basis function at `s`.
    fn functions(&self, s: f64, order: usize) -> Vec<f64> {
        let r = s / self.length;
        if let Some(waves) = self.derived_waves(order) {
            return waves.iter().map(|wave| wave.at(r)).collect();
        }
        // Entry j is the j-th derivative of the current polynomial.
        let (x, mut before, mut derivatives) = (2.0 * r - 1.0, 0.0, vec![0.0; order + 1]);
        derivatives[0] = 1.0;
        let stretch = (2.0 / self.length).powi(order as i32);
        let polynomial = |n: f64| {
            let (value, result) =
                (derivatives[0], ((2.0 * n + 1.0) / self.length).sqrt() * stretch * derivatives[order]);
            for j in (1..=order).rev() {
                derivatives[j] = (n + j as f64) * derivatives[j - 1] + x * derivatives[j];
            }
            (before, derivatives[0]) = (value, ((2.0 * n + 1.0) * x * value - n * before) / (n + 1.0));
            result
        };
        (0..self.modes).map(|n| n as f64).map(polynomial).collect()
    }

    /// A fast transform to these points, if it beats the matrix.
    fn transform(&self, points: &[f64], order: usize) -> Option<Operator> {
        let shares: Vec<_> = points.iter().map(|s| s / self.length).collect();
        let transform = FastTransform::new(&self.derived_waves(order)?, &shares, |_| 1.0)?;
        Some(Operator::fast(transform, points.len(), self.modes))
    }

    fn check_points(&self, what: &'static str, points: &[f64]) -> Result<()> {
        self.needs_domain(what)?;
        match points.iter().find(|s| !(0.0..=self.length).contains(s)) {
            Some(&point) => Err(Error::Point { point, length: self.length }),
            None => Ok(()),
        }
    }

    /// The map from coefficients to the values of the derivative of this order at these points.
    pub fn sampling(&self, points: &[f64], order: usize) -> Result<Operator> {
        self.check_points("a value at a point", points)?;
        if let Some(fast) = self.transform(points, order) {
            return Ok(fast);
        }
        check_dense(points.len(), self.modes)?;
        let rows: Vec<_> = points.iter().map(|&s| self.functions(s, order)).collect();
        Ok(Operator::from_fn(points.len(), self.modes, |j, k| rows[j][k]))
    }

    /// A grid that integrates a product of `degree` functions of this basis to rounding error,
    /// times a factor that is smooth between `cuts` and needs `extra` Gauss points by itself.
    /// The cuts may come in any order, and those outside the interval are ignored.
    pub fn gauss_grid(&self, degree: usize, cuts: &[f64], extra: usize) -> Grid {
        let inside = cuts.iter().copied().filter(|&cut| 0.0 < cut && cut < self.length);
        let mut ends: Vec<_> = inside.chain([0.0, self.length]).collect();
        ends.sort_by(f64::total_cmp);
        Grid::gauss_by_piece(&ends, |low, high| extra + self.gauss_points(degree, low, high))
    }

    /// The smallest convenient grid on which products of two modes are integrated exactly, with
    /// `degree` / 2 times the points. The waves get midpoints, where their transforms are fastest.
    pub fn grid(&self, degree: usize) -> Grid {
        match self.family {
            Family::Legendre => self.gauss_grid(degree, &[], 0),
            _ => Grid::midpoint(self.length, Grid::fast_count(degree * self.bandwidth() / 2 + 1)),
        }
    }

    /// The Gauss points that integrate a product of `degree` functions of this basis from `low` to `high`.
    pub fn gauss_points(&self, degree: usize, low: f64, high: f64) -> usize {
        let bandwidth = (degree * self.bandwidth()) as f64;
        // Gauss needs π/4 points for each half-wave, and a margin that grows like the cube root.
        let for_waves = |share: f64| PI / 4.0 * bandwidth * share + 5.5 * (bandwidth * share).cbrt() + 3.0;
        if self.family != Family::Legendre {
            return for_waves((high - low) / self.length) as usize;
        }
        // A polynomial is a sum of waves in the angle whose cosine runs over the interval.
        let angle = |s: f64| (1.0 - 2.0 * s / self.length).acos() / PI;
        for_waves(angle(high) - angle(low)).min(bandwidth / 2.0 + 1.0) as usize
    }

    pub(crate) fn panels(&self) -> Panels {
        Panels::new(self.bandwidth(), |share| {
            self.length
                * if self.family == Family::Legendre { (1.0 - (PI * share).cos()) / 2.0 } else { share }
        })
    }

    /// The coefficients of the orthogonal projection of an integrable function.
    /// In the Euclidean basis, coordinate k is `f(k)`, counted from 1.
    ///
    /// The rule is refined at jumps, kinks, peaks and singularities, up to some 4,000 pieces. It knows `f`
    /// only by samples, so a peak below about a thousandth of the interval in width can go unseen.
    pub fn project(&self, f: impl Fn(f64) -> f64) -> Vec<f64> {
        if self.family == Family::Euclidean {
            return (1..=self.modes).map(|k| f(k as f64)).collect();
        }
        let sample = |points: &[f64]| points.iter().map(|&s| f(s)).collect::<Vec<_>>();
        let (panels, tolerance) = (self.panels(), Tolerance { share: PROJECTION_TOLERANCE, floor: 0.0 });
        let Ok(resolved) = panels.resolve(1, &[], tolerance, |points| Ok::<_, Infallible>(sample(points)));

        // One Gauss rule has far fewer points to transform. It serves if the points that the modes
        // leave for `f` give the same integral.
        let (spare, plain) = (self.gauss_grid(1, &[], PLAIN_POINTS), self.gauss_grid(2, &[], PLAIN_POINTS));
        let tilted = |grid: &Grid, values: &[f64]| {
            let terms = grid.points().iter().zip(grid.weights()).zip(values);
            terms.map(|((s, weight), value)| weight * value * (1.0 + s / self.length)).collect::<Vec<_>>()
        };
        let (fine, coarse) =
            (tilted(&panels.grid, &resolved.values), tilted(&spare, &sample(spare.points())));
        let gap = fine.iter().sum::<f64>() - coarse.iter().sum::<f64>();
        if gap.abs() <= PROJECTION_TOLERANCE * fine.iter().map(|term| term.abs()).sum::<f64>() {
            self.quadrature(&plain, &sample(plain.points()))
        } else {
            self.quadrature(&panels.grid, &resolved.values)
        }
    }

    /// The grid's quadrature of `values`, one for each point, against each basis function.
    /// It stores no matrix.
    pub fn analyse(&self, grid: &Grid, values: &[f64]) -> Result<Vec<f64>> {
        self.check_points("a quadrature", grid.points())?;
        check_size("the list of values on the grid", values.len(), grid.points().len())?;
        Ok(self.quadrature(grid, values))
    }

    fn quadrature(&self, grid: &Grid, values: &[f64]) -> Vec<f64> {
        // Below this many modes, planning a transform costs more than it saves on one vector.
        if self.modes > 128
            && let Some(fast) = self.transform(grid.points(), 0)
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
                    .zip(self.functions(s, 0))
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
            check_size("a state", count, self.modes)?;
            return Ok(Operator::identity(count));
        }
        if count < 2 {
            return Err(Error::Points(count));
        }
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
        check_dense(count, self.modes)?;
        // Least squares on even points is stable only up to a degree of order √count.
        let kept = Self { modes: self.modes.min(count).min((3.0 * (count as f64).sqrt()) as usize), ..*self };
        let points = even_points(self.length, count);
        let values = points.iter().flat_map(|&s| kept.functions(s, 0));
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
        self.sparse_derivative(1).ok_or(Error::NoDomain("the derivative"))
    }

    /// The Galerkin matrix of the derivative of this order, if it takes each wave to one other.
    pub fn sparse_derivative(&self, order: usize) -> Option<Operator> {
        let n = self.modes;
        if order == 0 {
            return Some(Operator::identity(n));
        }
        if order % 2 == 1 && self.family != Family::Fourier {
            return None;
        }
        let pairs = self.waves()?.into_iter().zip(self.derived_waves(order)?).enumerate();
        let entries = pairs.map(|(k, (wave, derived))| {
            let partner = if wave.is_sine == derived.is_sine {
                k
            } else if wave.is_sine {
                k - 1
            } else {
                k + 1
            };
            (partner, k, derived.amplitude / wave.amplitude)
        });
        Operator::sparse(n, n, entries.filter(|entry| entry.0 < n)).ok()
    }
}
