//! Vectors of coefficients, shown as they are or as functions of s.

use dbdp::hilbert::{self, even_points};
use dbdp::{Operator, Spde};

use crate::failure::Result;
use crate::records::Field;

/// The form in which the vectors of one equation are shown.
pub struct View {
    modes: usize,
    /// 2 for a wave, whose state has a velocity too.
    parts: usize,
    grid: Option<Grid>,
}

struct Grid {
    points: Vec<f64>,
    /// From coefficients to values.
    values: Operator,
}

impl View {
    /// Values at `points` even points that include both ends, or else coefficients.
    pub fn new(spde: &Spde, points: Option<usize>) -> Result<Self> {
        let modes = spde.basis.modes();
        let grid = |count| {
            hilbert::check_dense(count, modes)?;
            if count < 2 {
                return Err(hilbert::Error::Points(count));
            }
            let points = even_points(spde.basis.length(), count);
            Ok(Grid { values: spde.basis.values_at(&points)?, points })
        };
        Ok(Self { modes, parts: spde.dimension() / modes, grid: points.map(grid).transpose()? })
    }

    pub fn points(&self) -> Option<&[f64]> {
        self.grid.as_ref().map(|grid| &grid.points[..])
    }

    /// The numbers that show one function.
    pub fn width(&self) -> usize {
        self.points().map_or(self.modes, <[f64]>::len)
    }

    /// `x`, and `v` for a wave.
    pub fn state_fields(&self) -> impl Iterator<Item = Field> {
        ["x", "v"].into_iter().take(self.parts).map(|name| Field::Vector(name, self.width()))
    }

    /// Shows states or gradients that lie end to end.
    pub fn states(&self, coefficients: Vec<f64>) -> Result<Vec<f64>> {
        let Some(grid) = &self.grid else { return Ok(coefficients) };
        Ok(grid.values.apply_batch(&coefficients)?)
    }

    /// Shows values of z or of the control, which are coordinates along the columns of `noise_basis`.
    pub fn directions(&self, noise_basis: &Operator, coordinates: Vec<f64>) -> Result<Vec<f64>> {
        if self.grid.is_some() {
            self.states(noise_basis.apply_batch(&coordinates)?)
        } else {
            Ok(coordinates)
        }
    }
}
