//! Orthonormal bases on an interval, a rectangle or a box.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::MAX_AXES;
use crate::array::{outer, spread};
use crate::error::check_size;
use crate::mesh::check_points;
use crate::{Axis, Error, Family, Grid, MAX_MODES, Mesh, Operator, Result, check_dense};

/// The order of a derivative along each axis.
pub type Orders = [usize; MAX_AXES];

/// The Gauss points that [`Basis::project_field`] gives the function itself, on all axes together.
const FIELD_POINTS: f64 = 65_536.0;

/// The tensor product of one to three [axes](Axis). A state is its coefficients in such a basis,
/// with the last axis fastest.
///
/// ```
/// use hilbert::{Basis, Family};
///
/// // A channel: periodic along its length, and 0 on its walls.
/// let channel = Basis::product(&[Basis::new(Family::Fourier, 33, 4.0)?, Basis::sine(16)?])?;
/// let x = channel.project_field(|s| s[1] * (1.0 - s[1]))?;
/// assert!((channel.values_at(&[3.0, 0.5])?.apply(&x)?[0] - 0.25).abs() < 1e-4);
/// # Ok::<(), hilbert::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub struct Basis {
    /// Those past `count` repeat the first.
    axes: [Axis; MAX_AXES],
    count: usize,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    #[serde(flatten)]
    first: Axis,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    further: Vec<Axis>,
}

impl From<Basis> for Stored {
    fn from(basis: Basis) -> Self {
        Self { first: basis.axes[0], further: basis.axes()[1..].to_vec() }
    }
}

impl TryFrom<Stored> for Basis {
    type Error = Error;
    fn try_from(Stored { first, further }: Stored) -> Result<Self> {
        Self::from_axes(&[vec![first], further].concat())
    }
}

impl fmt::Debug for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Basis").field(&self.axes()).finish()
    }
}

impl Basis {
    /// The first `modes` members of a family on (0, `length`).
    pub fn new(family: Family, modes: usize, length: f64) -> Result<Self> {
        Self::from_axes(&[Axis::new(family, modes, length)?])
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

    /// The tensor product of bases of functions, on the product of their domains.
    pub fn product(factors: &[Self]) -> Result<Self> {
        Self::from_axes(&Vec::from_iter(factors.iter().flat_map(Self::axes).copied()))
    }

    /// The tensor product of these axes.
    pub fn from_axes(axes: &[Axis]) -> Result<Self> {
        let count = axes.len();
        if !(1..=MAX_AXES).contains(&count) {
            return Err(Error::Axes(count));
        }
        if count > 1 && axes.iter().any(|axis| axis.family() == Family::Euclidean) {
            return Err(Error::NoDomain("a rectangle or a box"));
        }
        match axes.iter().fold(1, |modes: usize, axis| modes.saturating_mul(axis.modes())) {
            ..=MAX_MODES => {
                Ok(Self { axes: std::array::from_fn(|a| *axes.get(a).unwrap_or(&axes[0])), count })
            }
            modes => Err(Error::Modes(modes)),
        }
    }

    /// The axes.
    pub fn axes(&self) -> &[Axis] {
        &self.axes[..self.count]
    }

    /// One axis, counted from 0.
    pub fn axis(&self, axis: usize) -> Result<&Axis> {
        self.axes().get(axis).ok_or(Error::NoAxis { axis: axis + 1, axes: self.count })
    }

    /// The number of modes, on all axes together.
    pub fn modes(&self) -> usize {
        self.axes().iter().map(Axis::modes).product()
    }

    /// The number of modes on each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.axes().iter().map(Axis::modes).collect()
    }

    /// Whether it is the coordinate vectors, which are no functions.
    pub fn is_euclidean(&self) -> bool {
        self.family() == Family::Euclidean
    }

    /// The length, area or volume of the domain.
    pub fn volume(&self) -> f64 {
        self.axes().iter().map(Axis::length).product()
    }

    /// Whether both are functions on one domain.
    pub fn shares_domain(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|basis| basis.axes().iter().map(Axis::length));
        !self.is_euclidean() && !other.is_euclidean() && own.eq(others)
    }

    /// Each mode's number along one axis. Modes count from 1, and axes from 0.
    pub fn indices(&self, axis: usize) -> Result<Vec<f64>> {
        let along: Vec<_> = (1..=self.axis(axis)?.modes()).map(|k| k as f64).collect();
        Ok(spread(&along, axis, &self.shape()))
    }

    /// The square root of the eigenvalue of −Δ that goes with each mode. See [`Axis::wavenumbers`].
    pub fn wavenumbers(&self) -> Result<Vec<f64>> {
        Ok(outer(self.on_each_axis(|_, axis| axis.wavenumbers())?, f64::hypot))
    }

    /// The places of the modes in a row, from the longest wave to the shortest. Coordinates keep their order.
    pub fn longest_waves(&self) -> Vec<usize> {
        let mut places = Vec::from_iter(0..self.modes());
        if let Ok(wavenumbers) = self.wavenumbers() {
            places.sort_by(|&a, &b| wavenumbers[a].total_cmp(&wavenumbers[b]));
        }
        places
    }

    fn on_each_axis<T>(&self, f: impl Fn(usize, &Axis) -> Result<T>) -> Result<Vec<T>> {
        self.axes().iter().enumerate().map(|(a, axis)| f(a, axis)).collect()
    }

    fn check_orders(&self, orders: Orders) -> Result<()> {
        orders.iter().rposition(|&order| order > 0).map_or(Ok(()), |last| self.axis(last).map(drop))
    }

    /// A mesh with the [grid](Axis::grid) of each axis. For `degree` 2 it keeps inner products.
    pub fn mesh(&self, degree: usize) -> Result<Mesh> {
        Mesh::new(self.axes().iter().map(|axis| axis.grid(degree)))
    }

    /// The trapezoid rule with these numbers of even points on the axes, ends included.
    pub fn even_mesh(&self, shape: &[usize]) -> Result<Mesh> {
        check_size("the list of the grid's sides", shape.len(), self.count)?;
        check_points(shape)?;
        Mesh::new(self.on_each_axis(|a, axis| match shape[a] {
            count @ ..2 => Err(Error::Points(count)),
            count => Ok(Grid::trapezoid(axis.length(), count)),
        })?)
    }

    /// The sides of the grid that has `count` points in all, and equally many on each axis.
    pub fn even_shape(&self, count: usize) -> Result<Vec<usize>> {
        let (axes, side) = (self.count, (count as f64).powf(1.0 / self.count as f64).round() as usize);
        let is_even = side.checked_pow(axes as u32) == Some(count);
        if is_even { Ok(vec![side; axes]) } else { Err(Error::NotEvenSides { count, axes }) }
    }

    /// The map from coefficients to the function's values on a mesh. Its adjoint, applied to values
    /// times the mesh's weights, projects back. It costs O(n log n) on trigonometric axes.
    pub fn values_on(&self, mesh: &Mesh) -> Result<Operator> {
        self.derivatives_on(mesh, Orders::default())
    }

    /// The same for a derivative of the function.
    pub fn derivatives_on(&self, mesh: &Mesh, orders: Orders) -> Result<Operator> {
        check_size("a point", mesh.grids().len(), self.count)?;
        self.check_orders(orders)?;
        Ok(Operator::tensor(
            &self.on_each_axis(|a, axis| axis.sampling(mesh.grids()[a].points(), orders[a]))?,
        ))
    }

    /// The mesh's quadrature of `values`, one for each point, against each basis function.
    pub fn analyse_on(&self, mesh: &Mesh, values: &[f64]) -> Result<Vec<f64>> {
        if let ([axis], [grid]) = (self.axes(), mesh.grids()) {
            return axis.analyse(grid, values);
        }
        check_size("the list of values on the grid", values.len(), mesh.size())?;
        let weighted: Vec<_> =
            mesh.weights().iter().zip(values).map(|(weight, value)| weight * value).collect();
        self.values_on(mesh)?.adjoint().apply(&weighted)
    }

    /// The map from coefficients to the function's values at points whose coordinates lie end to end.
    pub fn values_at(&self, points: &[f64]) -> Result<Operator> {
        self.scattered(points, 0)
    }

    /// The same for the derivative along the first axis.
    pub fn slopes_at(&self, points: &[f64]) -> Result<Operator> {
        self.scattered(points, 1)
    }

    fn scattered(&self, points: &[f64], order: usize) -> Result<Operator> {
        if let [axis] = self.axes() {
            return axis.sampling(points, order);
        }
        check_size("the list of coordinates", points.len(), points.len().next_multiple_of(self.count))?;
        check_dense(points.len() / self.count, self.modes())?;
        let row = |point: &[f64]| {
            let along = |a: usize, axis: &Axis| axis.sampling(&[point[a]], if a == 0 { order } else { 0 });
            Operator::tensor(&self.on_each_axis(along)?).adjoint().apply(&[1.0])
        };
        let rows = points.chunks(self.count).map(row).collect::<Result<Vec<_>>>()?;
        Ok(Operator::from_fn(rows.len(), self.modes(), |j, k| rows[j][k]))
    }

    /// The coefficients of the orthogonal projection of a function of the first coordinate.
    /// See [`Axis::project`].
    pub fn project(&self, f: impl Fn(f64) -> f64) -> Vec<f64> {
        let constants = self.axes()[1..].iter().map(|axis| axis.project(|_| 1.0));
        outer([self.axes[0].project(f)].into_iter().chain(constants), |a, b| a * b)
    }

    /// The same for a function of a point, which has a coordinate for each axis. On several axes
    /// the rule is fixed: it is exact to rounding for a smooth function, and not refined at jumps.
    pub fn project_field(&self, f: impl Fn(&[f64]) -> f64) -> Result<Vec<f64>> {
        if let [axis] = self.axes() {
            return Ok(axis.project(|s| f(&[s])));
        }
        let extra = FIELD_POINTS.powf(1.0 / self.count as f64) as usize;
        let mesh = Mesh::new(self.axes().iter().map(|axis| axis.gauss_grid(1, &[], extra)))?;
        self.analyse_on(&mesh, &Vec::from_iter(mesh.points().chunks(self.count).map(f)))
    }

    /// The map to coefficients from values on an even grid that includes both ends, and has these sides.
    /// See [`Axis::from_even_grid`].
    pub fn from_even_mesh(&self, shape: &[usize]) -> Result<Operator> {
        check_size("the list of the grid's sides", shape.len(), self.count)?;
        check_points(shape)?;
        Ok(Operator::tensor(&self.on_each_axis(|a, axis| axis.from_even_grid(shape[a]))?))
    }

    /// The same for `count` values in all, and equally many on each axis.
    pub fn from_even_grid(&self, count: usize) -> Result<Operator> {
        self.from_even_mesh(&self.even_shape(count)?)
    }

    /// An operator of one axis, as one on the whole basis.
    fn along(&self, axis: usize, operator: Operator) -> Operator {
        let mut factors: Vec<_> = self.shape().into_iter().map(Operator::identity).collect();
        factors[axis] = operator;
        Operator::tensor(&factors)
    }

    /// The Galerkin matrix of Δ, with the boundary conditions of each axis.
    pub fn laplacian(&self) -> Result<Operator> {
        let parts = self.on_each_axis(|_, axis| axis.laplacian())?;
        if let [only] = &parts[..] {
            return Ok(only.clone());
        }
        if let Some(diagonals) = parts.iter().map(Operator::as_diagonal).collect::<Option<Vec<_>>>() {
            return Ok(Operator::diagonal(&outer(diagonals, |a, b| a + b)));
        }
        let mut entries = Vec::new();
        for (a, part) in parts.iter().enumerate() {
            check_dense(self.modes(), part.cost() / part.rows())?;
            entries
                .extend(self.along(a, Operator::sparse(part.rows(), part.rows(), part.entries())?).entries());
        }
        Operator::sparse(self.modes(), self.modes(), entries)
    }

    /// The Galerkin matrix of ∂ along the first axis: the derivative, projected back on the basis.
    pub fn derivative(&self) -> Result<Operator> {
        Ok(self.along(0, self.axes[0].derivative()?))
    }

    /// The Galerkin matrix of a derivative, if it takes each mode to one other.
    pub fn sparse_derivative(&self, orders: Orders) -> Option<Operator> {
        self.check_orders(orders).ok()?;
        let factors = self.axes().iter().zip(orders).map(|(axis, order)| axis.sparse_derivative(order));
        Some(Operator::tensor(&factors.collect::<Option<Vec<_>>>()?))
    }
}

/// What a basis on an interval has from its one axis. On a rectangle or a box it is that of the first.
impl Basis {
    /// The family.
    pub fn family(&self) -> Family {
        self.axes[0].family()
    }

    /// The length of the interval.
    pub fn length(&self) -> f64 {
        self.axes[0].length()
    }

    /// See [`Axis::bandwidth`].
    pub fn bandwidth(&self) -> usize {
        self.axes[0].bandwidth()
    }

    /// See [`Axis::gauss_grid`].
    pub fn gauss_grid(&self, degree: usize, cuts: &[f64], extra: usize) -> Grid {
        self.axes[0].gauss_grid(degree, cuts, extra)
    }

    /// [`values_on`](Self::values_on) a grid, or the same for the derivative. It needs an interval.
    pub fn synthesis(&self, grid: &Grid, derivative: bool) -> Result<Operator> {
        self.derivatives_on(&grid.clone().into(), [usize::from(derivative), 0, 0])
    }

    /// [`analyse_on`](Self::analyse_on) a grid, which stores no matrix. It needs an interval.
    pub fn analyse(&self, grid: &Grid, values: &[f64]) -> Result<Vec<f64>> {
        self.analyse_on(&grid.clone().into(), values)
    }
}
