//! Blocks of samples, the unit of all vectorised work.
//!
//! A block is a slice of [`Row`]s. Row `k` holds coordinate `k` of [`LANES`] samples, so every
//! loop runs across samples and vectorises whatever the dimension is.

use std::ops::{Deref, DerefMut};

use crate::Real;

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

/// The vector in one lane.
pub fn lane<T: Real>(block: &[Row<T>], lane: usize) -> Vec<f64> {
    block.iter().map(|row| row[lane].wide()).collect()
}

/// Fills a block from 1 to [`LANES`] vectors that lie end to end. Spare lanes repeat the last one.
pub fn pack<T: Real>(vectors: &[impl Real], block: &mut [Row<T>]) {
    let width = block.len();
    for i in 0..LANES {
        let from = (i * width).min(vectors.len() - width);
        block.iter_mut().zip(&vectors[from..]).for_each(|(row, &value)| row[i] = T::of(value.wide()));
    }
}

/// Writes the first lanes of a block end to end, as many as `vectors` has room for.
pub fn unpack<T: Real, U: Real>(block: &[Row<T>], vectors: &mut [U]) {
    for (i, vector) in vectors.chunks_mut(block.len().max(1)).enumerate() {
        vector.iter_mut().zip(block).for_each(|(value, row)| *value = U::of(row[i].wide()));
    }
}
