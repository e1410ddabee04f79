//! Batches as candle's tensors, with a column for each sample: on a GPU, or on candle's CPU device.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use candle_core::{DType, Device, Tensor};
use deeponet::Fused;
use deeponet::ridge::Pass;
use hilbert::kernel::flat;
use hilbert::{Block, LANES, Row, add_lists};
use hilbert_expr::{Expr, Function, Program};

use super::batch::{Batch, Chunk, Labelled, reads};
use super::cuda::Queue;
use super::evaluate::{Matrices, cause, evaluate};
use super::key::Key;
use crate::error::Error;

type Result<T> = deeponet::Result<T>;

/// The most blocks in a chunk. It bounds what one operation allocates.
pub const CHUNK: usize = 1024;

/// After a failure, batches are [lost](Batch::Lost) and sums are NaN, so the solver soon stops
/// and asks for the [`failure`](Self::failure).
#[derive(Debug)]
pub struct Tensors {
    matrices: Matrices,
    queue: Option<Mutex<Queue>>,
    failure: OnceLock<Error>,
}

impl Tensors {
    fn new(device: Device, queue: Option<Queue>) -> Self {
        Self { matrices: Matrices::new(device), queue: queue.map(Mutex::new), failure: OnceLock::new() }
    }

    #[cfg(test)]
    pub fn on_cpu() -> Self {
        Self::new(Device::Cpu, None)
    }

    pub fn with_kernels(queue: Queue) -> Self {
        Self::new(queue.device(), Some(queue))
    }

    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    fn queue(&self) -> Option<MutexGuard<'_, Queue>> {
        self.queue.as_ref().map(|queue| queue.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// What `work` gives, unless it or anything before it fails.
    fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        if self.failure().is_some() {
            return None;
        }
        let explained = |cause: &str| {
            if cause.contains("OUT_OF_MEMORY") || cause.contains("ALLOC_FAILED") {
                Error::DeviceMemory { cause: cause.into() }
            } else {
                Error::Device { cause: cause.into() }
            }
        };
        work().map_err(|error| self.failure.set(explained(cause(&error.to_string())))).ok()
    }

    /// The same for work that reads tensors with candle, so that they must be filled first.
    fn read<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        self.flush();
        self.attempt(work)
    }

    /// Starts whatever work is waiting.
    pub fn flush(&self) {
        self.attempt(|| Ok(self.queue().map_or(Ok(()), |mut queue| queue.flush())?));
    }

    pub fn normals(&self, key: Key, chunk: &Chunk, rows: usize) -> Batch {
        let normals = self.attempt(|| {
            if let Some(mut queue) = self.queue() {
                return Ok(queue.normals(key, chunk, rows)?);
            }
            let block = |block| {
                Tensor::from_slice(flat::<f32>(&key.stream(block).normals(rows)), (rows, LANES), &Device::Cpu)
            };
            Ok(Tensor::cat(&chunk.clone().map(block).collect::<candle_core::Result<Vec<_>>>()?, 1)?
                .contiguous()?)
        });
        normals.map_or(Batch::Lost(rows), Batch::Tensor)
    }

    pub fn repeated(&self, vector: &[f64], chunk: &Chunk) -> Batch {
        let program = Function::new([], |[]| [Expr::constant(vector)]).compile();
        let outputs = self.attempt(|| self.outputs(&program, [], chunk.len() * LANES));
        outputs.map_or(Batch::Lost(vector.len()), |mut outputs| Batch::Tensor(outputs.remove(0)))
    }

    fn outputs<const I: usize, const O: usize>(
        &self,
        program: &Program<I, O>,
        inputs: [&Tensor; I],
        samples: usize,
    ) -> Result<Vec<Tensor>> {
        let queued = self.queue().map(|mut queue| queue.run(program, inputs, samples, &self.matrices));
        Ok(queued
            .transpose()?
            .flatten()
            .map_or_else(|| evaluate(program, inputs, samples, &self.matrices), Ok)?)
    }

    pub fn run<const I: usize, const O: usize>(
        &self,
        program: &Program<I, O>,
        inputs: [&Batch; I],
    ) -> [Batch; O] {
        match self.attempt(|| self.outputs(program, inputs.map(Batch::tensor), inputs[0].tensor().dim(1)?)) {
            Some(outputs) => std::array::from_fn(|k| Batch::Tensor(outputs[k].clone())),
            None => program.output_rows().map(|rows| Batch::Lost(rows.len())),
        }
    }

    /// The sum and the sum of squares of each row in turn, and the number of samples.
    pub fn sums<const N: usize>(&self, chunks: &[[&Batch; N]]) -> (Vec<f64>, usize) {
        let of_chunk = |batches: [&Batch; N]| {
            let rows = Tensor::cat(&batches.map(Batch::tensor), 0)?.to_dtype(DType::F64)?;
            Tensor::stack(&[rows.sum(1)?, rows.sqr()?.sum(1)?], 1)?.flatten_all()
        };
        let sums = self.read(|| {
            let sum =
                chunks[1..].iter().try_fold(of_chunk(chunks[0])?, |sum, &chunk| sum + of_chunk(chunk)?)?;
            Ok((sum.to_vec1()?, chunks.iter().map(|chunk| chunk[0].tensor().dims()[1]).sum()))
        });
        sums.unwrap_or_else(|| (vec![f64::NAN; 2 * chunks[0].map(Batch::rows).iter().sum::<usize>()], LANES))
    }

    pub fn pass(&self, pass: &Pass, blocks: usize, samples: &[Labelled]) -> Vec<f64> {
        let of_chunk = |chunk: &Labelled| {
            let chunk = chunk.batches().map(Batch::tensor);
            self.queue().map_or_else(|| pass.on_tensors(chunk), |mut queue| Ok(queue.pass(pass, chunk)?))
        };
        // One part of the samples, in the blocks that a sketch reads.
        let chosen = |part: usize| {
            let pieces = samples.iter().zip((0..).step_by(CHUNK)).filter_map(|(chunk, first)| {
                let read = (0..chunk.batches()[part].blocks() as u32)
                    .filter(|&own| reads(pass.blocks(), first + own as usize, blocks));
                let (read, tensor) = (Vec::from_iter(read), chunk.batches()[part].tensor());
                (!read.is_empty()).then(|| {
                    let by_block = tensor.reshape((tensor.dim(0)?, (), LANES))?;
                    by_block.index_select(&Tensor::new(read, tensor.device())?, 1)?.flatten_from(1)
                })
            });
            Tensor::cat(&pieces.collect::<candle_core::Result<Vec<_>>>()?, 1)
        };
        let sums = self.read(|| {
            if pass.sketch.is_some() {
                return pass.on_tensors([&chosen(0)?, &chosen(1)?, &chosen(2)?, &chosen(3)?]);
            }
            samples[1..]
                .iter()
                .try_fold(of_chunk(&samples[0])?, |sum, chunk| Ok(add_lists(sum, of_chunk(chunk)?)))
        });
        sums.unwrap_or_else(|| vec![f64::NAN; pass.on(std::iter::empty()).len()])
    }

    pub fn block(&self, batch: &Batch, index: usize) -> Block {
        let rows = self
            .read(|| Ok(batch.tensor().narrow(1, index * LANES, LANES)?.contiguous()?.to_vec2::<f32>()?));
        match rows {
            Some(rows) => rows.iter().map(|row| Row::from_fn(|i| row[i])).collect(),
            None => vec![Row::splat(f32::NAN); batch.rows()],
        }
    }

    /// The same samples, in batches of these chunks.
    pub fn recut(&self, batches: &[Batch], chunks: &[Chunk]) -> Vec<Batch> {
        let cut = self.read(|| {
            let all = Tensor::cat(&batches.iter().map(Batch::tensor).collect::<Vec<_>>(), 1)?;
            let part = |chunk: &Chunk| all.narrow(1, chunk.start * LANES, chunk.len() * LANES)?.contiguous();
            chunks.iter().map(|chunk| Ok(Batch::Tensor(part(chunk)?))).collect()
        });
        cut.unwrap_or_else(|| vec![Batch::Lost(batches[0].rows()); chunks.len()])
    }

    /// A loss of (x, normals, the network's output) and its gradient in θ, over one chunk.
    pub fn gradient(
        &self,
        network: &Fused,
        loss: &Program<3, 2>,
        [input, x, normals]: [&Batch; 3],
    ) -> (f64, Vec<f32>) {
        let gradient = self.read(|| {
            network.gradient_on_tensors(input.tensor(), |output| {
                let outputs = self.outputs(loss, [x.tensor(), normals.tensor(), output], output.dim(1)?)?;
                self.flush();
                Ok((outputs[1].sum_all()?.to_scalar::<f32>()?.into(), outputs[0].clone()))
            })
        });
        gradient.unwrap_or_else(|| (f64::NAN, vec![f32::NAN; network.parameters().len()]))
    }
}
