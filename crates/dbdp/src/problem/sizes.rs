//! How large the vectors of a block are.

use hilbert::{LANES, Row};

/// The least square that a graph divides by. The inverse of a smaller one would overflow in `f32`.
pub(crate) const TINY: f64 = f32::MIN_POSITIVE as f64;

/// The root mean square of the norms of a block's vectors.
pub(crate) fn root_mean_square(block: &[Row<f64>]) -> f64 {
    (block.iter().map(|row| row.dot(row)).sum::<f64>() / LANES as f64).sqrt()
}

/// The same about their mean.
pub(crate) fn deviation(block: &[Row<f64>]) -> f64 {
    let centred = |row: &Row<f64>| Row::from_fn(|i| row[i] - row.total() / LANES as f64);
    root_mean_square(&block.iter().map(centred).collect::<Vec<_>>())
}

/// A scale that can be divided by.
pub(crate) fn or_one(scale: f64) -> f64 {
    if scale > f64::MIN_POSITIVE.sqrt() { scale } else { 1.0 }
}
