//! Quadrature rules on an interval, a rectangle or a box.

use crate::array::outer;
use crate::{Error, Grid, MAX_POINTS, Result};

/// The product of one [`Grid`] for each axis. Its points are in order with the last axis fastest.
#[derive(Clone, Debug, PartialEq)]
pub struct Mesh(Vec<Grid>);

impl From<Grid> for Mesh {
    fn from(grid: Grid) -> Self {
        Self(vec![grid])
    }
}

impl Mesh {
    /// The product of these grids, if it has at most [`MAX_POINTS`].
    pub fn new(grids: impl IntoIterator<Item = Grid>) -> Result<Self> {
        let mesh = Self(grids.into_iter().collect());
        check_points(&mesh.shape())?;
        Ok(mesh)
    }

    /// The grid of each axis.
    pub fn grids(&self) -> &[Grid] {
        &self.0
    }

    /// The number of points on each axis.
    pub fn shape(&self) -> Vec<usize> {
        self.0.iter().map(|grid| grid.points().len()).collect()
    }

    /// The number of points.
    pub fn size(&self) -> usize {
        self.shape().iter().product()
    }

    /// The weight of each point.
    pub fn weights(&self) -> Vec<f64> {
        outer(self.0.iter().map(Grid::weights), |a, b| a * b)
    }

    /// Each point's coordinate along one axis, counted from 0.
    pub fn coordinates(&self, axis: usize) -> Vec<f64> {
        crate::array::spread(self.0[axis].points(), axis, &self.shape())
    }

    /// The coordinates of every point, end to end.
    pub fn points(&self) -> Vec<f64> {
        let coordinates: Vec<_> = (0..self.0.len()).map(|axis| self.coordinates(axis)).collect();
        (0..self.size()).flat_map(|j| coordinates.iter().map(move |along| along[j])).collect()
    }
}

/// Refuses a mesh with these numbers of points on its axes, if they are too many.
pub(crate) fn check_points(shape: &[usize]) -> Result<()> {
    match shape.iter().fold(1, |size: usize, &count| size.saturating_mul(count)) {
        ..=MAX_POINTS => Ok(()),
        size => Err(Error::TooManyPoints(size)),
    }
}
