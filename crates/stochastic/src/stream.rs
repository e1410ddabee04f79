//! Seeded streams of standard normal numbers, one for each block of samples.

use std::f32::consts::TAU;

use hilbert::{Block, LANES, Real, Row, block, vectorised};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A ChaCha8 stream. Streams that differ in any part of their key are independent, so work can be
/// cut into blocks and done in any order.
#[derive(Clone, Debug)]
pub struct Stream(ChaCha8Rng);

impl Stream {
    /// The stream for one `purpose` at one time `step` in one `block` of samples.
    pub fn new(seed: u64, purpose: u64, step: usize, block: usize) -> Self {
        let mut key = [0; 32];
        for (bytes, word) in key.chunks_mut(8).zip([seed, purpose, step as u64, block as u64]) {
            bytes.copy_from_slice(&word.to_le_bytes());
        }
        Self(ChaCha8Rng::from_seed(key))
    }

    /// Fills a block with standard normal numbers. `f64` gets the same numbers as `f32`.
    pub fn fill<T: Real>(&mut self, block: &mut [Row<T>]) {
        let mut words = [0u32; LANES];
        vectorised!(for row in block {
            self.0.fill(&mut words[..]);
            box_muller(&words, row);
        });
    }

    /// Fills one vector with standard normal numbers.
    pub fn fill_vector<T: Real>(&mut self, vector: &mut [T]) {
        let (mut words, mut row) = ([0u32; LANES], Row::ZERO);
        vectorised!(for part in vector.chunks_mut(LANES) {
            self.0.fill(&mut words[..]);
            box_muller(&words, &mut row);
            part.copy_from_slice(&row[..part.len()]);
        });
    }

    /// A new block of standard normal numbers.
    pub fn normals<T: Real>(&mut self, rows: usize) -> Block<T> {
        let mut normals = block::zeros(rows);
        self.fill(&mut normals);
        normals
    }
}

#[inline(always)]
fn box_muller<T: Real>(words: &[u32; LANES], row: &mut Row<T>) {
    const HALF: usize = LANES / 2;
    const UNIT: f32 = 1.0 / (1u32 << 31) as f32;
    for i in 0..HALF {
        let uniform = ((words[i] >> 1) as i32 as f32 + 0.5) * UNIT;
        let radius = (-2.0 * uniform.logarithm()).abs().sqrt();
        let angle = words[HALF + i] as i32 as f32 * (UNIT * TAU / 2.0);
        row[i] = T::of((radius * angle.cosine()).wide());
        row[HALF + i] = T::of((radius * angle.sine()).wide());
    }
}
