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
    /// A block in double precision.
    Double(Block<f64>),
    Tensor(Tensor),
    /// This many rows, which a device failed to make.
    Lost(usize),
}

impl Batch {
    pub(super) fn rows(&self) -> usize {
        match self {
            Self::Block(block) => block.len(),
            Self::Double(block) => block.len(),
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

    pub(super) fn double(&self) -> &[Row<f64>] {
        let Self::Double(block) = self else { unreachable!("an engine is given only its own batches") };
        block
    }

    /// The same samples in single precision, which the networks' kernels work in.
    pub fn single(self) -> Self {
        let Self::Double(block) = self else { return self };
        Self::Block(block.iter().map(|row| Row(row.map(|x| x as f32))).collect())
    }

    pub(super) fn tensor(&self) -> &Tensor {
        let Self::Tensor(tensor) = self else { unreachable!("a device that has failed reads no batch") };
        tensor
    }
}

/// What a [`Pass`](deeponet::ridge::Pass) reads of one chunk: the batches of [`Samples`](deeponet::ridge::Samples).
#[derive(Clone, Debug)]
pub(crate) struct Labelled<B = Batch> {
    pub inputs: B,
    pub value: B,
    pub gradient: B,
    pub tangents: B,
}

impl<B> Labelled<B> {
    pub fn batches(&self) -> [&B; 4] {
        [&self.inputs, &self.value, &self.gradient, &self.tangents]
    }
}

impl<B> From<[B; 4]> for Labelled<B> {
    fn from([inputs, value, gradient, tangents]: [B; 4]) -> Self {
        Self { inputs, value, gradient, tangents }
    }
}

/// Whether a pass that reads `some` of the blocks reads this one. They are spread evenly, so that ranks share them.
pub(super) fn reads(some: Option<usize>, block: usize, blocks: usize) -> bool {
    some.is_none_or(|some| block * some % blocks < some)
}

/// The mean and the variance of each coordinate.
#[derive(Clone, Debug)]
pub(crate) struct Moments {
    pub mean: Vec<f64>,
    pub variance: Vec<f64>,
    pub count: f64,
}

impl Moments {
    /// The mean square of coordinate `k`.
    pub fn square(&self, k: usize) -> f64 {
        self.variance[k] + self.mean[k].powi(2)
    }

    pub fn squares(&self) -> Vec<f64> {
        (0..self.mean.len()).map(|k| self.square(k)).collect()
    }

    pub fn standard_error(&self, k: usize) -> f64 {
        (self.variance[k] / self.count).sqrt()
    }

    pub fn is_finite(&self) -> bool {
        self.variance.iter().all(|variance| variance.is_finite())
    }
}
