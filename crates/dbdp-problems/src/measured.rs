//! A function that is known by its measured values.

use dbdp::hilbert::{Basis, Family, even_points};

use crate::{Mistake, Table};

/// Its coefficients, from one row of values on an even grid, or from rows of a point and a value.
pub(crate) fn project(basis: &Basis, table: &Table) -> Result<Vec<f64>, Mistake> {
    let on_even_grid = |values: &[f64]| Ok(basis.from_even_grid(values.len())?.apply(values)?);
    if table.rows() == 1 {
        return on_even_grid(&table.values);
    }
    if table.columns != 2 || basis.family() == Family::Euclidean {
        return Err(Mistake::ValuesShape { rows: table.rows(), columns: table.columns });
    }
    let (points, values): (Vec<_>, Vec<_>) = table.values.chunks(2).map(|row| (row[0], row[1])).unzip();
    let (length, rounding) = (basis.length(), 1e-4 * basis.length() / points.len() as f64);
    if !points.is_sorted_by(|a, b| a < b) || points[0] < 0.0 || points[points.len() - 1] > length * 1.001 {
        return Err(Mistake::Points { length });
    }
    if points.iter().zip(even_points(length, points.len())).all(|(s, even)| (s - even).abs() < rounding) {
        return on_even_grid(&values);
    }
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
