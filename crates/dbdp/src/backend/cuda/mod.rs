//! Work for the GPU, which waits until a result is needed.
//!
//! A program is hundreds of small operations, and the solver runs it on many small batches. One
//! kernel therefore interprets whole programs, and one launch takes every run whose inputs are
//! ready. A tensor from here holds its numbers only after [`Queue::flush`].

mod card;
mod driver;
mod encode;
#[cfg(test)]
mod host;
#[cfg(feature = "cuda")]
mod nvidia;

use std::collections::{BTreeMap, HashMap};

use candle_core::{DType, Device, Result, Tensor, TensorId};
use deeponet::ridge::Pass;
use hilbert::LANES;
use hilbert_expr::{Operation, Program};

use self::card::{Card, Extent, threads_for};
use self::driver::Driver;
use self::encode::{encode, input_rows, split};
use super::batch::Chunk;
use super::evaluate::Matrices;
use super::key::Key;

/// The most numbers, and the most tensors, that waiting work may keep alive. The second is also
/// below the most jobs that one launch can have.
const MOST_NUMBERS: usize = 1 << 28;
const MOST_TENSORS: usize = 1 << 15;

/// With a matrix of more entries, cuBLAS gains more than the launches of each operation cost.
const LARGEST_MATRIX: usize = 1 << 19;

const DRAW_WORDS: usize = 12;

#[derive(Debug, Default)]
struct Waiting {
    /// What is sent in one piece: the programs, and the ports of each job.
    words: Vec<u32>,
    /// The place of each program among the words.
    programs: HashMap<usize, usize>,
    draws: Vec<u32>,
    /// The jobs of each launch, by its depth and its threads.
    launches: BTreeMap<[usize; 2], (Extent, Vec<u32>)>,
    /// How many launches must come before a tensor is filled.
    depths: HashMap<TensorId, usize>,
    held: Vec<Tensor>,
    numbers: usize,
}

impl Waiting {
    /// Appends the words where any kernel can read them, and returns their place.
    fn push(&mut self, words: &[u32]) -> usize {
        self.words.resize(self.words.len().next_multiple_of(4), 0);
        self.words.extend(words);
        self.words.len() - words.len()
    }
}

#[derive(Debug)]
pub struct Queue {
    card: Card,
    waiting: Waiting,
}

impl Queue {
    fn new(driver: &'static dyn Driver) -> Self {
        Self { card: Card(driver), waiting: Waiting::default() }
    }

    /// An empty queue for the first GPU.
    pub fn on_gpu() -> crate::Result<Self> {
        let driver = cfg_select! {
            feature = "cuda" => nvidia::first(),
            _ => Err(crate::error::LaunchError::NoCuda.into()),
        };
        driver.map(Self::new)
    }

    #[cfg(test)]
    pub fn on_host() -> Self {
        Self::new(&*host::HOST)
    }

    pub fn device(&self) -> Device {
        self.card.0.device()
    }

    fn blank(&mut self, rows: usize, samples: usize, depth: usize) -> Result<Tensor> {
        let tensor = self.card.0.blank([rows, samples], DType::F32)?;
        self.waiting.numbers += rows * samples;
        self.waiting.depths.insert(tensor.id(), depth);
        self.waiting.held.push(tensor.clone());
        Ok(tensor)
    }

    fn make_room(&mut self) -> Result<()> {
        if self.waiting.numbers > MOST_NUMBERS || self.waiting.held.len() > MOST_TENSORS {
            self.flush()?;
        }
        Ok(())
    }

    pub fn normals(&mut self, key: Key, chunk: &Chunk, rows: usize) -> Result<Tensor> {
        self.make_room()?;
        let normals = self.blank(rows, chunk.len() * LANES, 0)?;
        let wide = [self.card.0.address(&normals)?, key.seed, key.purpose, key.step as u64].map(split);
        self.waiting.draws.extend(wide.as_flattened());
        self.waiting.draws.extend([chunk.start, chunk.len(), rows, 0].map(|size| size as u32));
        Ok(normals)
    }

    /// The outputs, or nothing if candle should run this program.
    pub fn run<const I: usize, const O: usize>(
        &mut self,
        program: &Program<I, O>,
        inputs: [&Tensor; I],
        samples: usize,
        matrices: &Matrices,
    ) -> Result<Option<Vec<Tensor>>> {
        let is_large = |operation| match operation {
            Operation::Linear(map) => !map.is_sparse() && map.rows() * map.columns() > LARGEST_MATRIX,
            Operation::Each(_) => true,
            _ => false,
        };
        if program.tape().any(|line| is_large(line.operation)) {
            return self.flush().map(|()| None);
        }
        self.make_room()?;
        let (card, widths, (starts, rows)) = (self.card, program.input_widths(), input_rows(program));
        assert!(inputs.iter().zip(widths).all(|(input, width)| input.dims() == [width, samples]));
        let place = match self.waiting.programs.get(&program.identity_key()) {
            Some(&place) => place,
            None => {
                let words = encode(program, |operator| {
                    self.waiting.held.push(matrices.transposed(operator)?);
                    card.0.address(&self.waiting.held[self.waiting.held.len() - 1])
                })?;
                self.waiting.push(&words)
            }
        };
        self.waiting.programs.insert(program.identity_key(), place);
        self.waiting.held.extend(inputs.map(Tensor::clone));

        let depth =
            inputs.iter().filter_map(|input| self.waiting.depths.get(&input.id())).fold(0, |a, &b| a.max(b));
        let outputs = program.output_rows().map(|rows| self.blank(rows.len(), samples, depth + 1));
        let outputs = outputs.into_iter().collect::<Result<Vec<_>>>()?;
        let ends = outputs.iter().zip(program.output_rows().map(|rows| rows.start));
        let mut ports = Vec::new();
        for (tensor, row) in inputs.into_iter().zip(starts).chain(ends) {
            ports.extend(
                split(card.0.address(tensor)?).into_iter().chain([row as u32, tensor.dim(0)? as u32]),
            );
        }
        let job = [place, self.waiting.push(&ports), program.tape().count(), I, O, samples];

        // The order of a sum follows the threads, so nothing but the program may decide them.
        let threads =
            threads_for(program.tape().map(|line| line.out.len()).chain(widths).fold(0, usize::max));
        let empty = (Extent { jobs: 0, samples, rows, threads }, Vec::new());
        let (extent, jobs) = self.waiting.launches.entry([depth, threads]).or_insert(empty);
        *extent = Extent {
            jobs: extent.jobs + 1,
            samples: samples.max(extent.samples),
            rows: rows.max(extent.rows),
            threads,
        };
        jobs.extend(job.map(|field| field as u32));
        Ok(Some(outputs))
    }

    /// Starts all the work that is waiting.
    pub fn flush(&mut self) -> Result<()> {
        let mut waiting = std::mem::take(&mut self.waiting);
        if waiting.held.is_empty() {
            return Ok(());
        }
        let (draws, launches) = (std::mem::take(&mut waiting.draws), std::mem::take(&mut waiting.launches));
        let first_draw = waiting.push(&draws);
        let launches: Vec<_> =
            launches.into_values().map(|(extent, jobs)| (waiting.push(&jobs), extent)).collect();
        let words = Tensor::new(&waiting.words[..], &self.device())?;
        if !draws.is_empty() {
            self.card.draw_normals(&words, first_draw, draws.len() / DRAW_WORDS)?;
        }
        // What is held is freed in the order of the stream, after these have run.
        launches.into_iter().try_for_each(|(place, extent)| self.card.run_tapes(&words, place, extent))
    }

    pub fn pass(&mut self, pass: &Pass, samples: [&Tensor; 4]) -> Result<Vec<f64>> {
        self.flush()?;
        self.card.ridge_pass(pass, samples)
    }
}
