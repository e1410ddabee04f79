//! Blocks of samples, the unit of all vectorised work.
//!
//! A block is a slice of [`Row`]s. Row `k` holds coordinate `k` of [`LANES`] samples, so every
//! loop runs across samples and vectorises whatever the dimension is.

use std::any::Any;
use std::cell::Cell;
use std::ops::{Deref, DerefMut};

use fearless_simd::{Level, Simd, SimdBase, dispatch};

use crate::Real;
use crate::kernel::{flat, flat_mut};

/// The number of samples in a block.
pub const LANES: usize = 64;

/// One coordinate of each sample in a block.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(64))]
pub struct Row<T = f32>(pub [T; LANES]);

/// Vectors of one dimension, for [`LANES`] samples.
pub type Block<T = f32> = Vec<Row<T>>;

impl<T: Real> Row<T> {
    /// Zero in every lane.
    pub const ZERO: Self = Self([T::ZERO; LANES]);

    /// The same number in every lane.
    #[inline(always)]
    pub fn splat(value: T) -> Self {
        Self([value; LANES])
    }

    /// The row whose lane `i` is `lane(i)`.
    #[inline(always)]
    pub fn from_fn(mut lane: impl FnMut(usize) -> T) -> Self {
        let mut row = Self::ZERO;
        for i in 0..LANES {
            row.0[i] = lane(i);
        }
        row
    }

    /// The sum over lanes, in a fixed order that vectorises.
    #[inline(always)]
    pub fn total(&self) -> T {
        let mut part = [T::ZERO; 16];
        for (i, sum) in part.iter_mut().enumerate() {
            *sum = (self[i] + self[i + 16]) + (self[i + 32] + self[i + 48]);
        }
        for width in [8, 4, 2, 1] {
            let (low, high) = part.split_at_mut(width);
            low.iter_mut().zip(high).for_each(|(sum, term)| *sum += *term);
        }
        part[0]
    }

    /// The sum over lanes of the product with `other`.
    #[inline(always)]
    pub fn dot(&self, other: &Self) -> T {
        Self::from_fn(|i| self[i] * other[i]).total()
    }
}

impl<T> Deref for Row<T> {
    type Target = [T; LANES];
    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T> DerefMut for Row<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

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

/// Lends rows that hold anything, from a block that this thread keeps for the next call.
pub(crate) fn with_spare<T: Real>(rows: usize, body: impl FnOnce(&mut [Row<T>])) {
    thread_local! {
        static SPARE: Cell<Option<Box<dyn Any>>> = const { Cell::new(None) };
    }
    let mut spare: Box<Block<T>> = SPARE.take().and_then(|any| any.downcast().ok()).unwrap_or_default();
    spare.resize(spare.len().max(rows), Row::ZERO);
    body(&mut spare[..rows]);
    SPARE.set(Some(spare));
}

/// Fills a block from 1 to [`LANES`] vectors that lie end to end. Spare lanes repeat the last one.
#[inline(never)]
pub fn pack<T: Real>(vectors: &[impl Real], block: &mut [Row<T>]) {
    let width = block.len();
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
