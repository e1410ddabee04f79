//! Operators that act on an array axis by axis.

use crate::block::{pack, with_spare};
use crate::kernel::{flat, flat_mut};
use crate::{Entry, LANES, Operator, Real, Row};

/// The entries of a product of sparse factors.
pub(crate) fn entries(factors: &[Operator]) -> Vec<Entry> {
    factors.iter().fold(vec![(0, 0, 1.0)], |whole, factor| {
        let (own, rows, columns) = (factor.entries(), factor.rows(), factor.columns());
        let scaled =
            |&(i, j, a): &Entry| own.iter().map(move |&(k, l, b)| (i * rows + k, j * columns + l, a * b));
        whole.iter().flat_map(scaled).collect()
    })
}

/// The rows and the columns of a product.
fn shape(factors: &[Operator]) -> [usize; 2] {
    [Operator::rows, Operator::columns].map(|side| factors.iter().map(side).product())
}

/// The multiplications that [`apply`] takes for one vector.
pub(crate) fn cost(factors: &[Operator]) -> usize {
    let Some((first, rest)) = factors.split_first() else { return 0 };
    let [rows, columns] = shape(rest);
    first.cost() * rows.min(columns) + first.rows().max(first.columns()) * cost(rest)
}

/// Applies a product to a block that has `inner` rows for each coordinate.
///
/// The first axis has long strides, so it is done where the array is smallest: first if the other
/// factors enlarge it, and else last. The others then work on one slab at a time, within the cache.
pub(crate) fn apply<T: Real>(factors: &[Operator], x: &[Row<T>], out: &mut [Row<T>], inner: usize) {
    let (first, rest) = factors.split_first().expect("a product has a factor");
    if rest.is_empty() {
        return first.apply_along(x, out, inner);
    }
    let [rows, columns] = shape(rest).map(|side| side * inner);
    let slabs = |x: &[Row<T>], out: &mut [Row<T>]| {
        x.chunks(columns).zip(out.chunks_mut(rows)).for_each(|(x, out)| apply(rest, x, out, inner));
    };
    if rows >= columns {
        with_spare(first.rows() * columns, |between| {
            first.apply_along(x, between, columns);
            slabs(between, out);
        });
    } else {
        with_spare(first.columns() * rows, |between| {
            slabs(x, between);
            first.apply_along(between, out, rows);
        });
    }
}

/// Applies a product to one vector, with the lines along an axis as the samples of a block.
///
/// Each factor takes the fastest axis and leaves it as the slowest, so that after all of them the
/// axes are in order again.
pub(crate) fn apply_one<T: Real>(factors: &[Operator], x: &[T], out: &mut [T]) {
    let (last, rest) = factors.split_last().expect("a product has a factor");
    if rest.is_empty() {
        return turn(last, x, out);
    }
    let size = x.len() / last.columns() * last.rows();
    with_spare(size.div_ceil(LANES), |between| {
        turn(last, x, &mut flat_mut(between)[..size]);
        apply_one(rest, &flat(between)[..size], out);
    });
}

/// Applies an operator to vectors that lie end to end, and gives the images as the columns of `out`.
fn turn<T: Real>(operator: &Operator, x: &[T], out: &mut [T]) {
    let (rows, columns) = (operator.rows(), operator.columns());
    let lines = x.len() / columns;
    with_spare(columns + rows, |spare| {
        let (block, images) = spare.split_at_mut(columns);
        for (vectors, first) in x.chunks(LANES * columns).zip((0..).step_by(LANES)) {
            pack(vectors, block);
            operator.apply_block(block, images);
            let count = LANES.min(lines - first);
            for (row, image) in out.chunks_mut(lines).zip(&*images) {
                row[first..][..count].copy_from_slice(&image[..count]);
            }
        }
    });
}
