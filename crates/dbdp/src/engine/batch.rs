//! Samples, and what is known of them as a whole.

use std::ops::Range;

use candle_core::Tensor;
use hilbert::{Block, LANES, Row};

/// Blocks of samples that are worked on together, by their numbers.
pub(crate) type Chunk = Range<usize>;

/// One vector for each sample of a [`Chunk`], as the engine that made it holds them.
#[derive(Clone, Debug)]
pub(crate) enum Batch {
    Block(Block),
    Tensor(Tensor),
    /// This many rows, which a device failed to make.
    Lost(usize),
}

impl Batch {
    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Block(block) => block.len(),
            Self::Tensor(tensor) => tensor.dims()[0],
            Self::Lost(rows) => *rows,
        }
    }

    pub(super) fn blocks(&self) -> usize {
        if let Self::Tensor(tensor) = self { tensor.dims()[1] / LANES } else { 1 }
    }

    pub(super) fn block(&self) -> &[Row] {
        let Self::Block(block) = self else { unreachable!("an engine is given only its own batches") };
        block
    }

    pub(super) fn tensor(&self) -> &Tensor {
        let Self::Tensor(tensor) = self else { unreachable!("a device that has failed reads no batch") };
        tensor
    }
}

/// The mean and the mean square of each coordinate.
#[derive(Clone, Debug)]
pub(crate) struct Moments {
    pub mean: Vec<f64>,
    pub square: Vec<f64>,
    pub count: f64,
}

impl Moments {
    pub fn variance(&self, k: usize) -> f64 {
        (self.square[k] - self.mean[k].powi(2)).max(0.0)
    }

    pub fn standard_error(&self, k: usize) -> f64 {
        (self.variance(k) / self.count).sqrt()
    }

    pub fn is_finite(&self) -> bool {
        self.square.iter().all(|square| square.is_finite())
    }
}
