//! The launches of each kernel, on whichever driver.

#![allow(unsafe_code)]

use candle_core::{DType, Result, Tensor};
use deeponet::ridge::Pass;

use super::driver::{Driver, Kernel, Shape};

/// The samples that a thread block takes at a time, and the bytes of one row of them.
const TILE: usize = 16;
const ROW_BYTES: usize = 4 * TILE;

/// The threads that a multiprocessor runs at once, with the registers that the kernels take.
const RESIDENT_THREADS: usize = 1024;

/// The threads of a block whose widest vector has this many rows.
pub fn threads_for(widest: usize) -> usize {
    if widest > 256 { 1024 } else { 256 }
}

/// What one launch of a kernel that works on tiles has to cover.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub jobs: usize,
    /// The most samples, and the most rows of scratch, of any job.
    pub samples: usize,
    pub rows: usize,
    pub threads: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Card(pub &'static dyn Driver);

impl Card {
    /// Launches a kernel that works on tiles. Its first two arguments say where its scratch is, if that is too large
    /// for shared memory, and how many rows it has.
    ///
    /// # Safety
    /// As for [`Driver::launch`], with the `rest` of the arguments.
    unsafe fn on_tiles(
        self,
        kernel: Kernel,
        extent @ Extent { jobs, rows, threads, .. }: Extent,
        rest: &[u64],
    ) -> Result<()> {
        let (blocks, fits) = (self.blocks(extent), rows * ROW_BYTES <= self.0.shared_bytes());
        let shape = Shape {
            blocks: [blocks, jobs],
            threads: [threads, 1],
            shared_bytes: if fits { rows * ROW_BYTES } else { 0 },
        };
        let spill = (!fits).then(|| self.0.blank([blocks * jobs * rows, TILE], DType::F32)).transpose()?;
        let address = spill.as_ref().map_or(Ok(0), |spill| self.0.address(spill))?;
        // SAFETY: each block has its rows of scratch, and the caller vouches for the rest.
        unsafe { self.0.launch(kernel, shape, &[&[address, rows as u64], rest].concat()) }
    }

    /// The thread blocks of each job.
    fn blocks(self, Extent { jobs, samples, threads, .. }: Extent) -> usize {
        (samples / TILE).min((self.0.processors() * RESIDENT_THREADS / threads).div_ceil(jobs))
    }

    /// Starts the jobs that begin at this place among the words.
    pub fn run_tapes(self, words: &Tensor, place: usize, extent: Extent) -> Result<()> {
        // SAFETY: the queue checks each job's shapes against its program, and holds its tensors.
        unsafe { self.on_tiles(Kernel::RunTapes, extent, &[self.0.address(words)?, place as u64]) }
    }

    /// Starts this many draws, which begin at this place among the words.
    pub fn draw_normals(self, words: &Tensor, place: usize, draws: usize) -> Result<()> {
        let blocks = [(8 * self.0.processors()).div_ceil(draws).max(16), draws];
        let shape = Shape { blocks, threads: [128, 1], shared_bytes: 0 };
        // SAFETY: the queue makes and holds the tensor of each draw, in the shape that it states.
        unsafe { self.0.launch(Kernel::DrawNormals, shape, &[self.0.address(words)?, place as u64]) }
    }

    /// The sums of a pass for the loss and its gradient.
    pub fn ridge_pass(self, pass: &Pass, samples: [&Tensor; 4]) -> Result<Vec<f64>> {
        let (d, derived, w, count) = (pass.inputs, pass.derived, pass.width, samples[0].dim(1)?);
        let needed = [d + 1, 1, d - derived, derived * (d - derived)];
        assert!(
            samples.iter().zip(needed).all(|(part, rows)| part.dims()[0] >= rows && part.dims()[1] == count)
        );
        assert_eq!(pass.theta.len(), 1 + 2 * d + w * (d + 2));
        let extent =
            Extent { jobs: 1, samples: count, rows: 4 * d + 5 * w + 4, threads: threads_for(d.max(w)) };
        let (blocks, length) = (self.blocks(extent), 1 + pass.theta.len());
        let (theta, sums) =
            (Tensor::new(&pass.theta[..], &self.0.device())?, self.0.blank([blocks, length], DType::F32)?);
        let arguments = |tensors: &[&Tensor], sizes: &[usize]| {
            let addresses = tensors.iter().map(|tensor| self.0.address(tensor));
            addresses.chain(sizes.iter().map(|&size| Ok(size as u64))).collect::<Result<Vec<_>>>()
        };
        let of_pass = arguments(&[&[&theta, &sums][..], &samples].concat(), &[count, d, derived, w])?;
        // SAFETY: the shapes are checked above, and `sums` has a row for each block.
        unsafe { self.on_tiles(Kernel::RidgePass, extent, &of_pass) }?;

        let totals = self.0.blank([1, length], DType::F64)?;
        let shape = Shape { blocks: [length.div_ceil(32), 1], threads: [32, 32], shared_bytes: 0 };
        // SAFETY: the kernel sets every total, from the rows that the last one set.
        unsafe { self.0.launch(Kernel::AddRows, shape, &arguments(&[&sums, &totals], &[blocks, length])?) }?;
        totals.flatten_all()?.to_vec1()
    }
}
