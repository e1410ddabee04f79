//! One coordinate of each sample in a block.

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
    #[expect(clippy::needless_range_loop, reason = "a counted loop is what vectorises")]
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
