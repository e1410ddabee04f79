//! The one interface to batches, on whichever device and in whichever precision.

use std::ops::Range;
use std::sync::Arc;

use deeponet::ridge::Pass;
use deeponet::{Fused, field};
use hilbert::nalgebra::DMatrix;
use hilbert::{Block, add_lists};
use hilbert_expr::Program;
use rayon::prelude::*;
use stochastic::Stream;

use super::batch::{Batch, Chunk, Labelled, Moments};
use super::cuda::Queue;
use super::key::{Key, Purpose};
use super::team::Team;
use super::tensors::Tensors;
use super::{blocks, tensors};
use crate::error::{LaunchError, Result};
use crate::settings::{Device, Precision};

/// The work of building, differentiating and compiling one line of a program, in multiply-adds.
const WORK_OF_A_LINE: f64 = 8e4;

/// How much dearer double precision is: its vectors are half as long, and its functions scalar.
const WORK_OF_DOUBLE: f64 = 8.0;

/// The device, the ranks that share the samples, and the key of the random numbers.
#[derive(Clone, Debug)]
pub(crate) struct Engine {
    pub team: Team,
    /// Without them, the samples are blocks on the processor.
    tensors: Option<Arc<Tensors>>,
    precision: Precision,
    seed: u64,
    round: usize,
}

impl Engine {
    pub fn new(device: Device, seed: u64) -> Result<Self> {
        let team = Team::current();
        let tensors = match device {
            Device::Cpu => None,
            _ if team.size() > 1 => return Err(LaunchError::RanksOnGpu { ranks: team.size() }.into()),
            #[cfg(test)]
            Device::CandleCpu => Some(Tensors::on_cpu()),
            #[cfg(test)]
            Device::HostKernels => Some(Tensors::with_kernels(Queue::on_host())),
            Device::Cuda => Some(Tensors::with_kernels(Queue::on_gpu()?)),
        };
        Ok(Self { team, tensors: tensors.map(Arc::new), precision: Precision::Single, seed, round: 0 })
    }

    /// The same engine, with random numbers of its own for each round of refinement.
    pub fn in_round(&self, round: usize) -> Self {
        Self { round, ..self.clone() }
    }

    /// The same random numbers, in this precision. Only the processor has double precision.
    pub fn in_precision(&self, precision: Precision) -> Self {
        let tensors = self.tensors.clone().filter(|_| precision == Precision::Single);
        Self { precision, tensors, ..self.clone() }
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The counted work of building a program.
    pub fn work_to_build<const I: usize, const O: usize>(program: &Program<I, O>) -> f64 {
        WORK_OF_A_LINE * program.tape().count() as f64
    }

    /// The counted work of running a program on one sample.
    pub fn work_to_run<const I: usize, const O: usize>(&self, program: &Program<I, O>) -> f64 {
        program.cost() as f64 * if self.precision == Precision::Double { WORK_OF_DOUBLE } else { 1.0 }
    }

    /// The `outcome`, unless the device failed on the way to it. That shows only as NaN until then.
    pub fn checked<T>(&self, outcome: Result<T>) -> Result<T> {
        self.tensors
            .as_ref()
            .and_then(|tensors| tensors.failure())
            .map_or(outcome, |error| Err(error.clone()))
    }

    /// The chunks that make up these blocks, on whichever rank.
    pub fn all_chunks(&self, blocks: Range<usize>) -> Vec<Chunk> {
        let size = if self.tensors.is_some() { tensors::CHUNK } else { 1 };
        blocks.clone().step_by(size).map(|first| first..blocks.end.min(first + size)).collect()
    }

    /// This rank's chunks of these blocks. It may have none.
    pub fn chunks(&self, blocks: Range<usize>) -> Vec<Chunk> {
        let share = self.team.share(blocks.len(), 1);
        self.all_chunks(blocks.start + share.start..blocks.start + share.end)
    }

    /// This rank's chunks of the blocks that a [`pass`](Self::pass) is to sum.
    pub fn training_chunks(&self, blocks: usize) -> Vec<Chunk> {
        self.all_chunks(self.team.share(blocks, blocks::coarsest_grain(blocks)))
    }

    fn key(&self, purpose: Purpose, step: usize) -> Key {
        Key::new(self.seed, self.round, purpose, step)
    }

    pub fn stream(&self, purpose: Purpose, step: usize, block: usize) -> Stream {
        self.key(purpose, step).stream(block)
    }

    /// Standard normal numbers.
    pub fn normals(&self, purpose: Purpose, step: usize, chunk: &Chunk, rows: usize) -> Batch {
        match &self.tensors {
            Some(tensors) => tensors.normals(self.key(purpose, step), chunk, rows),
            None if self.precision == Precision::Double => {
                Batch::Double(self.stream(purpose, step, chunk.start).normals(rows))
            }
            None => Batch::Block(self.stream(purpose, step, chunk.start).normals(rows)),
        }
    }

    /// The same vector for each sample.
    pub fn repeated(&self, vector: &[f64], chunk: &Chunk) -> Batch {
        match &self.tensors {
            Some(tensors) => tensors.repeated(vector, chunk),
            None if self.precision == Precision::Double => Batch::Double(hilbert::block::repeated(vector)),
            None => Batch::Block(hilbert::block::repeated(vector)),
        }
    }

    pub fn run<const I: usize, const O: usize>(
        &self,
        program: &Program<I, O>,
        inputs: [&Batch; I],
    ) -> [Batch; O] {
        match &self.tensors {
            Some(tensors) => tensors.run(program, inputs),
            None => blocks::run(program, inputs),
        }
    }

    /// The moments of each of the batches that every chunk has, over all ranks.
    pub fn moments<T, const N: usize>(
        &self,
        items: &[T],
        batches: impl Fn(&T) -> [&Batch; N],
    ) -> [Moments; N] {
        let chunks: Vec<_> = items.iter().map(batches).collect();
        let widths = blocks::widths(self.team, chunks.first().copied());
        let mut centre = vec![0.0; widths.iter().sum()];
        if self.precision == Precision::Double {
            // Samples this precise may differ by less than the rounding of their squares.
            let (sums, count) = blocks::sums(self.team, &chunks, &centre);
            centre = sums.chunks(2).map(|pair| pair[0] / count as f64).collect();
        }
        let (sums, count) = match &self.tensors {
            Some(tensors) => tensors.sums(&chunks),
            None => blocks::sums(self.team, &chunks, &centre),
        };
        let count = count as f64;
        let mut rows = sums.chunks(2).zip(centre).map(|(pair, centre)| {
            let mean = pair[0] / count;
            // Unlike `max`, `clamp` keeps a NaN.
            (centre + mean, (pair[1] / count - mean * mean).clamp(0.0, f64::INFINITY))
        });
        widths.map(|width| {
            let (mean, variance) = rows.by_ref().take(width).unzip();
            Moments { mean, variance, count }
        })
    }

    /// One pass of a fit over samples in single precision, which are this rank's
    /// [`training_chunks`](Self::training_chunks) of this many blocks.
    pub fn pass(&self, pass: &Pass, blocks: usize, samples: &[Labelled]) -> Vec<f64> {
        match &self.tensors {
            Some(tensors) => match (tensors.pass(pass, blocks, samples), &pass.sketch) {
                (sums, Some(sketch)) => pass.triangles(sketch, &sums),
                (sums, None) => sums,
            },
            None => blocks::pass(self.team, pass, blocks, samples),
        }
    }

    /// Samples in single precision as blocks on the host, which [`field_pass`](Self::field_pass) reads.
    pub fn on_host(&self, batch: Batch) -> Vec<Block> {
        match (&self.tensors, batch) {
            (_, Batch::Block(block)) => vec![block],
            (Some(tensors), batch) => (0..batch.blocks()).map(|block| tensors.block(&batch, block)).collect(),
            (None, batch) => vec![batch.single().block().to_vec()],
        }
    }

    /// One pass of a field network's fit over this rank's [`training_chunks`](Self::training_chunks) of
    /// this many blocks.
    pub fn field_pass(&self, pass: &field::Pass, blocks: usize, samples: &[field::Samples]) -> Vec<f64> {
        blocks::field_pass(self.team, pass, blocks, samples)
    }

    /// The mean product of each pair of these many `rows`, over [`training_chunks`](Self::training_chunks).
    pub fn gram(&self, rows: usize, batches: Vec<Batch>) -> DMatrix<f64> {
        let blocks: Vec<_> = batches.into_iter().flat_map(|batch| self.on_host(batch)).collect();
        blocks::gram(self.team, rows, &blocks)
    }

    /// The first block of samples in single precision, on the host of every rank. `first` is this
    /// rank's first batch.
    pub fn first_block(&self, first: Option<&Batch>) -> Block {
        match self.tensors.as_ref().zip(first) {
            Some((tensors, first)) => tensors.block(first, 0),
            None => {
                let own = first.filter(|_| self.team.is_lead()).cloned();
                blocks::gather(self.team, Vec::from_iter(own))[0].block().to_vec()
            }
        }
    }

    /// The samples of all ranks, dealt into `count` groups of the same number of blocks.
    pub fn dealt(&self, batches: Vec<Batch>, count: usize, blocks: usize) -> Vec<Vec<Batch>> {
        let groups = (0..count).map(|group| self.all_chunks(group * blocks..(group + 1) * blocks));
        let mut all = match &self.tensors {
            Some(tensors) => tensors.recut(&batches, &groups.clone().flatten().collect::<Vec<_>>()),
            None => blocks::gather(self.team, batches),
        }
        .into_iter();
        groups.map(|chunks| all.by_ref().take(chunks.len()).collect()).collect()
    }

    /// The sum of a loss, and its gradient in a network's θ, over one group of (input, x).
    ///
    /// `loss` maps (x, normals, the network's output) to its derivative in that output, and itself.
    pub fn gradient(
        &self,
        network: &Fused,
        loss: &Program<3, 2>,
        group: &[[Batch; 2]],
        (purpose, step): (Purpose, usize),
    ) -> (f64, Vec<f32>) {
        let key = self.key(purpose, step);
        let Some(tensors) = &self.tensors else { return blocks::gradient(network, loss, group, key) };
        let parts = group.iter().zip((0..).step_by(tensors::CHUNK)).map(|([input, x], first)| {
            let normals = tensors.normals(key, &(first..first + x.blocks()), loss.input_widths()[1]);
            tensors.gradient(network, loss, [input, x, &normals])
        });
        parts.reduce(|sum, part| (sum.0 + part.0, add_lists(sum.1, part.1))).unwrap_or_default()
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
            let built: Vec<_> = steps.par_iter().map(|&step| build(step)).collect();
            let built = built.into_iter().collect::<Result<Vec<_>>>()?;
            items.par_iter_mut().for_each(|item| {
                steps.iter().zip(&built).for_each(|(&step, built)| apply(step, built, item))
            });
            // A GPU runs these steps while the next ones are built.
            self.tensors.iter().for_each(|tensors| tensors.flush());
        }
        Ok(())
    }
}
