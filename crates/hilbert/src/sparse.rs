//! Sparse matrices as lists of entries.

use crate::{LANES, Real, Row, vectorised};

/// A row, a column and the number there.
pub type Entry = (usize, usize, f64);

/// The entries that are not zero, sorted by row.
pub(crate) fn by_row(entries: impl IntoIterator<Item = Entry>) -> Vec<Entry> {
    let mut entries: Vec<_> = entries.into_iter().filter(|entry| entry.2 != 0.0).collect();
    entries.sort_by_key(|entry| entry.0);
    entries
}

/// Sets `out` to the image of each sample of `x`, given entries that are sorted by row.
/// Coordinate k of the two is their row k × their stride.
#[inline(never)]
pub(crate) fn apply<T: Real>(entries: &[Entry], x: &[Row<T>], out: &mut [Row<T>], strides: [usize; 2]) {
    vectorised!(apply_inlined(entries, x, out, strides))
}

#[inline(always)]
fn apply_inlined<T: Real>(entries: &[Entry], x: &[Row<T>], out: &mut [Row<T>], [from, to]: [usize; 2]) {
    let mut next = 0;
    for (i, row) in out.iter_mut().step_by(to).enumerate() {
        let mut sum = Row::<T>::ZERO;
        while next < entries.len() && entries[next].0 == i {
            let (term, factor) = (&x[entries[next].1 * from], T::of(entries[next].2));
            for lane in 0..LANES {
                sum[lane] += factor * term[lane];
            }
            next += 1;
        }
        *row = sum;
    }
}

/// Sets `out` to the image of one vector.
pub(crate) fn apply_one<T: Real, U: Real>(entries: &[Entry], x: &[T], out: &mut [U]) {
    out.fill(U::ZERO);
    entries.iter().for_each(|&(i, j, value)| out[i] += U::of(value * x[j].wide()));
}

/// Adds the image of each sample of `x` to `out`.
#[inline(never)]
pub(crate) fn add<T: Real>(entries: &[Entry], x: &[Row<T>], out: &mut [Row<T>]) {
    vectorised!(for &(i, j, value) in entries {
        let (sum, term, factor) = (out[i], x[j], T::of(value));
        out[i] = Row::from_fn(|lane| sum[lane] + factor * term[lane]);
    })
}
