//! Blocks of samples, the unit of all vectorised work.
//!
//! A block is a slice of [`Row`]s. Row `k` holds coordinate `k` of [`LANES`] samples, so every
//! loop runs across samples and vectorises whatever the dimension is.

use std::any::Any;
use std::cell::RefCell;

use fearless_simd::{Level, Simd, SimdBase, dispatch};

use crate::Real;
use crate::kernel::{flat, flat_mut};
pub use crate::row::{Block, LANES, Row};

/// A block of zeros.
pub fn zeros<T: Real>(rows: usize) -> Block<T> {
    vec![Row::ZERO; rows]
}

/// A block with the same vector in every lane.
pub fn repeated<T: Real>(vector: &[f64]) -> Block<T> {
    vector.iter().map(|&value| Row::splat(T::of(value))).collect()
}

/// The block whose lane `i` is the unit vector `first + i`, or zero past the last of them.
pub fn unit_vectors(rows: usize, first: usize) -> Block<f64> {
    (0..rows).map(|k| Row::from_fn(|lane| f64::from(k == first + lane))).collect()
}

/// The vector in one lane.
pub fn lane<T: Real>(block: &[Row<T>], lane: usize) -> Vec<f64> {
    block.iter().map(|row| row[lane].wide()).collect()
}

/// Lends rows that hold anything, from blocks that this thread keeps for later calls. Calls may nest.
pub(crate) fn with_spare<T: Real>(rows: usize, body: impl FnOnce(&mut [Row<T>])) {
    thread_local! {
        static SPARES: RefCell<Vec<Box<dyn Any>>> = const { RefCell::new(Vec::new()) };
    }
    let kept = SPARES.with_borrow_mut(Vec::pop);
    let mut spare: Box<Block<T>> = kept.and_then(|any| any.downcast().ok()).unwrap_or_default();
    spare.resize(spare.len().max(rows), Row::ZERO);
    body(&mut spare[..rows]);
    SPARES.with_borrow_mut(|spares| spares.push(spare));
}

/// Fills a block from 1 to [`LANES`] vectors that lie end to end. Spare lanes repeat the last one.
///
/// # Panics
/// If the last vector is cut short.
#[inline(never)]
pub fn pack<T: Real>(vectors: &[impl Real], block: &mut [Row<T>]) {
    let width = block.len();
    assert!(
        width == 0 || vectors.len().is_multiple_of(width),
        "{} numbers for vectors of {width}",
        vectors.len()
    );
    let start = |lane: usize| (lane * width).min(vectors.len() - width);
    dispatch!(Level::new(), simd => {
        transpose(simd, vectors, start, flat_mut(block), |k| k * LANES, [LANES, width])
    });
}

/// Writes the first lanes of a block end to end, as many as `vectors` has room for.
#[inline(never)]
pub fn unpack<T: Real, U: Real>(block: &[Row<T>], vectors: &mut [U]) {
    let width = block.len();
    if let [row] = block {
        return vectors.iter_mut().zip(row.0).for_each(|(out, value)| *out = U::of(value.wide()));
    }
    let count = (vectors.len() / width.max(1)).min(LANES);
    dispatch!(Level::new(), simd => {
        transpose(simd, flat(block), |k| k * LANES, vectors, |lane| lane * width, [width, count])
    });
}

/// Copies entry j of row i to entry i of row j. Each side has a function that says where a row starts.
#[inline(always)]
fn transpose<S: Simd, T: Real, U: Real>(
    simd: S,
    from: &[T],
    from_row: impl Fn(usize) -> usize,
    to: &mut [U],
    to_row: impl Fn(usize) -> usize,
    [rows, columns]: [usize; 2],
) {
    let side = U::Native::<S>::LEN;
    if rows.min(columns) < side {
        for i in 0..rows {
            for (j, value) in from[from_row(i)..][..columns].iter().enumerate() {
                to[to_row(j) + i] = U::of(value.wide());
            }
        }
        return;
    }
    // The last tile overlaps the one before it.
    let corners = |count: usize| (0..count).step_by(side).map(move |first| first.min(count - side));
    for i in corners(rows) {
        for j in corners(columns) {
            let mut tile = [U::Native::<S>::splat(simd, U::ZERO); 16];
            for (k, vector) in tile[..side].iter_mut().enumerate() {
                let part = &from[from_row(i + k) + j..][..side];
                *vector = SimdBase::from_fn(simd, |l| U::of(part[l].wide()));
            }
            for _ in 0..side.ilog2() {
                let before = tile;
                for k in 0..side / 2 {
                    (tile[2 * k], tile[2 * k + 1]) = before[k].interleave(before[side / 2 + k]);
                }
            }
            for (k, vector) in tile[..side].iter().enumerate() {
                vector.store_slice(&mut to[to_row(j + k) + i..][..side]);
            }
        }
    }
}
