//! Where samples are held and programs run. The rest of the solver sees only [`Batch`]es.

use std::cell::RefCell;
use std::ops::Range;

use deeponet::ridge::{Pass, Samples};
use hilbert::{Block, LANES, Real, Row, add_lists, tree_sum, vectorised};
use hilbert_expr::Program;
use rayon::prelude::*;
use stochastic::Stream;

use crate::{Device, Error, Result};

/// Blocks of samples that are worked on together, by their numbers.
pub(crate) type Chunk = Range<usize>;

/// One vector for each sample of a [`Chunk`].
#[derive(Clone, Debug)]
pub(crate) struct Batch(Block);

/// What random numbers are for. No two purposes share any.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose {
    Training,
    Labels,
    Units,
    Adam { iteration: usize },
    Value { substeps: usize },
    Probes,
    Branch { substeps: usize, probe: usize, branch: usize },
    Cost,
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

/// Blocks that one thread sums before the fixed tree takes over.
const GRAIN: usize = 4;

thread_local! {
    static SCRATCH: RefCell<Block> = const { RefCell::new(Vec::new()) };
}

/// The device, and the key of the random numbers.
#[derive(Clone, Debug)]
pub(crate) struct Engine {
    seed: u64,
    round: usize,
}

impl Engine {
    pub fn new(device: Device, seed: u64) -> Result<Self> {
        match device {
            Device::Cpu => Ok(Self { seed, round: 0 }),
            Device::Cuda => {
                Err(Error::Refused("this build has no GPU support; build it with the `cuda` feature".into()))
            }
        }
    }

    /// The same engine, with random numbers of its own for each round of refinement.
    pub fn in_round(&self, round: usize) -> Self {
        Self { round, ..self.clone() }
    }

    /// The chunks that make up these blocks.
    pub fn chunks(&self, blocks: Range<usize>) -> Vec<Chunk> {
        blocks.map(|block| block..block + 1).collect()
    }

    pub fn stream(&self, purpose: Purpose, step: usize, block: usize) -> Stream {
        let (kind, detail) = match purpose {
            Purpose::Training => (0, 0),
            Purpose::Labels => (1, 0),
            Purpose::Units => (2, 0),
            Purpose::Adam { iteration } => (3, iteration),
            Purpose::Value { substeps } => (4, substeps),
            Purpose::Probes => (5, 0),
            Purpose::Branch { substeps, probe, branch } => (6, substeps | probe << 8 | branch << 16),
            Purpose::Cost => (7, 0),
        };
        // `stochastic` keeps the purposes below 16 for its own simulations.
        Stream::new(self.seed, (16 + kind) | (self.round as u64) << 8 | (detail as u64) << 24, step, block)
    }

    /// Standard normal numbers.
    pub fn normals(&self, purpose: Purpose, step: usize, chunk: &Chunk, rows: usize) -> Batch {
        Batch(self.stream(purpose, step, chunk.start).normals(rows))
    }

    /// The same vector for each sample.
    pub fn repeated(&self, vector: &[f64], _: &Chunk) -> Batch {
        Batch(hilbert::block::repeated(vector))
    }

    pub fn run<const I: usize, const O: usize>(
        &self,
        program: &Program<I, O>,
        inputs: [&Batch; I],
    ) -> [Batch; O] {
        SCRATCH.with_borrow_mut(|scratch| {
            program.run(inputs.map(|batch| &batch.0[..]), scratch).map(|rows| Batch(rows.to_vec()))
        })
    }

    /// Adds up `leaf` over the items, one for each chunk, in an order that nothing but their number decides.
    fn sum<T: Sync>(&self, items: &[T], grain: usize, leaf: impl Fn(&[T]) -> Vec<f64> + Sync) -> Vec<f64> {
        tree_sum(
            items.len(),
            grain,
            |range| leaf(&items[range]),
            |left, right| vectorised!(add_lists(left, right)),
        )
    }

    /// The moments of each of the batches that every chunk has.
    pub fn moments<T: Sync, const N: usize>(
        &self,
        items: &[T],
        batches: impl Fn(&T) -> [&Batch; N] + Sync,
    ) -> [Moments; N] {
        let widths = batches(&items[0]).map(|batch| batch.0.len());
        let sums = self.sum(items, GRAIN, |items| {
            let mut sums = vec![0.0; 2 * widths.iter().sum::<usize>()];
            vectorised!(for item in items {
                for (sums, row) in
                    sums.chunks_mut(2).zip(batches(item).into_iter().flat_map(|batch| &batch.0))
                {
                    let row = Row::from_fn(|i| row[i].wide());
                    sums[0] += row.total();
                    sums[1] += row.dot(&row);
                }
            });
            sums
        });
        let (count, mut pairs) = ((items.len() * LANES) as f64, sums.chunks(2));
        widths.map(|width| {
            let (mean, square) =
                pairs.by_ref().take(width).map(|pair| (pair[0] / count, pair[1] / count)).unzip();
            Moments { mean, square, count }
        })
    }

    /// One pass of a fit over batches of inputs, values, gradients and tangents.
    pub fn pass(&self, pass: &Pass, samples: &[[Batch; 4]]) -> Vec<f64> {
        let grain = if pass.sketch.is_some() { (pass.inputs / 8).clamp(GRAIN, 32) } else { GRAIN };
        self.sum(samples, grain, |samples| {
            pass.on(samples.iter().map(|[inputs, value, gradient, tangents]| Samples {
                inputs: &inputs.0,
                value: &value.0[0],
                gradient: &gradient.0,
                tangents: &tangents.0,
            }))
        })
    }

    /// The batches of the first block of samples, on the host.
    pub fn first_block<const N: usize>(&self, items: &[[Batch; N]]) -> [Block; N] {
        items[0].clone().map(|batch| batch.0)
    }

    /// Every block of these batches, on the host.
    pub fn blocks(&self, batches: Vec<Batch>) -> Vec<Block> {
        batches.into_iter().map(|batch| batch.0).collect()
    }

    /// Builds something for each of `steps`, and takes every item through them in order. Only a few
    /// are held at once.
    pub fn sweep<P: Send + Sync, T: Send>(
        &self,
        steps: &[usize],
        items: &mut [T],
        build: impl Fn(usize) -> Result<P> + Sync,
        apply: impl Fn(usize, &P, &mut T) + Sync,
    ) -> Result<()> {
        for steps in steps.chunks(16) {
            let built = steps
                .par_iter()
                .map(|&step| build(step))
                .collect::<Vec<_>>()
                .into_iter()
                .collect::<Result<Vec<_>>>()?;
            items.par_iter_mut().for_each(|item| {
                steps.iter().zip(&built).for_each(|(&step, built)| apply(step, built, item))
            });
        }
        Ok(())
    }
}
