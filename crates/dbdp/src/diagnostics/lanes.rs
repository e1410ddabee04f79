//! Arithmetic on the 64 paths of a block.

/// A number for each path.
pub(super) type Lanes = hilbert::Row<f64>;

/// ⟨a − b, c − d⟩.
pub(super) fn product_of_gaps([a, b]: [&[Lanes]; 2], [c, d]: [&[Lanes]; 2]) -> Lanes {
    (0..a.len())
        .fold(Lanes::ZERO, |sum, k| Lanes::from_fn(|i| sum[i] + (a[k][i] - b[k][i]) * (c[k][i] - d[k][i])))
}

/// ‖a − b‖².
pub(super) fn squared_gap(a: &[Lanes], b: &[Lanes]) -> Lanes {
    product_of_gaps([a, b], [a, b])
}

/// `sum += weight × term`.
pub(super) fn add(sum: &mut Lanes, weight: f64, term: &Lanes) {
    *sum = Lanes::from_fn(|i| sum[i] + weight * term[i]);
}

/// [`add`], for each coordinate.
pub(super) fn add_all(sum: &mut [Lanes], weight: f64, term: &[Lanes]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| add(sum, weight, term));
}

pub(super) fn is_finite(rows: &[Lanes]) -> bool {
    rows.iter().all(|row| row.iter().all(|value| value.is_finite()))
}
