//! Functions that are known by their measured values.

use dbdp::Term;
use dbdp::hilbert::{Basis, even_points};

use crate::{Array, Mistake, Table};

/// Values on a grid, with the last axis fastest.
struct Measured {
    shape: Vec<usize>,
    /// The points of an interval, if they are not even.
    points: Option<Vec<f64>>,
    values: Vec<f64>,
}

impl Measured {
    /// From an array with an axis for each of the basis, one row of such values, or on an interval
    /// rows of a point and a value.
    fn new(basis: &Basis, Array { shape, values }: Array) -> Result<Self, Mistake> {
        let axes = basis.axes().len();
        match shape[..] {
            [] | [_] => Ok(Self { shape: basis.even_shape(values.len())?, points: None, values }),
            _ if shape.len() == axes => Ok(Self { shape, points: None, values }),
            [_, 2] if axes == 1 && !basis.is_euclidean() => Self::from_pairs(basis.length(), &values),
            [rows, columns] if axes == 1 => Err(Mistake::ValuesShape { rows, columns }),
            _ => Err(Mistake::GridShape { shape, axes }),
        }
    }

    fn from_pairs(length: f64, pairs: &[f64]) -> Result<Self, Mistake> {
        let (points, values): (Vec<_>, Vec<_>) = pairs.chunks(2).map(|row| (row[0], row[1])).unzip();
        if !points.is_sorted_by(|a, b| a < b) || points[0] < 0.0 || points[points.len() - 1] > length * 1.001
        {
            return Err(Mistake::Points { length });
        }
        let rounding = 1e-4 * length / points.len() as f64;
        let is_even =
            points.iter().zip(even_points(length, points.len())).all(|(s, even)| (s - even).abs() < rounding);
        Ok(Self { shape: vec![values.len()], points: (!is_even).then_some(points), values })
    }
}

/// The field that has these values on an even grid, or in the Euclidean basis the sequence itself.
fn on_even_grid(basis: &Basis, shape: &[usize], values: Term) -> Term {
    let places: Vec<_> = shape.iter().map(|&count| even_points(1.0, count)).collect();
    if basis.is_euclidean() { values } else { values.measured_at(&places) }
}

/// The function that joins the values by straight lines.
pub(crate) fn field(basis: &Basis, array: Array) -> Result<Term, Mistake> {
    let Measured { shape, points, values } = Measured::new(basis, array)?;
    Ok(match points {
        Some(points) => {
            Term::vector(&values).measured_at(&[points.iter().map(|s| s / basis.length()).collect()])
        }
        None => on_even_grid(basis, &shape, Term::vector(&values)),
    })
}

/// The number or the field that has, at the time that starts each row, the rest of that row.
pub(crate) fn in_time(basis: &Basis, table: &Table) -> Result<Term, Mistake> {
    let rows = || table.values.chunks(table.columns);
    let times: Vec<_> = rows().map(|row| row[0]).collect();
    if table.columns < 2 || !times.is_sorted_by(|a, b| a < b) {
        return Err(Mistake::Times);
    }
    let values = Term::in_time(&times, &Vec::from_iter(rows().flat_map(|row| &row[1..]).copied()));
    Ok(match table.columns - 1 {
        1 => values.element(1.0),
        count => on_even_grid(basis, &basis.even_shape(count)?, values),
    })
}

/// The coefficients of a measured state. Those from an even grid are exact for the modes that it resolves.
pub(crate) fn project(basis: &Basis, array: Array) -> Result<Vec<f64>, Mistake> {
    let Measured { shape, points, values } = Measured::new(basis, array)?;
    let Some(points) = points else { return Ok(basis.from_even_mesh(&shape)?.apply(&values)?) };
    let length = basis.length();
    // Straight lines join the measurements, and the outermost ones extend to the ends.
    let joined = |s: f64| match points.partition_point(|&point| point < s) {
        0 => values[0],
        j if j == points.len() => values[j - 1],
        j => values[j] + (values[j - 1] - values[j]) * (points[j] - s) / (points[j] - points[j - 1]),
    };
    let cuts: Vec<_> = points.iter().copied().filter(|&s| 0.0 < s && s < length).collect();
    let grid = basis.gauss_grid(1, &cuts, 1);
    let values: Vec<_> = grid.points().iter().map(|&s| joined(s)).collect();
    Ok(basis.analyse(&grid, &values)?)
}
