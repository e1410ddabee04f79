//! The GPU, with its kernels loaded. Every `unsafe` call to it is here.

#![allow(unsafe_code)]

use std::sync::OnceLock;

use candle_core::cuda::cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};
use candle_core::cuda::cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
use candle_core::cuda::cudarc::driver::{
    CudaFunction, CudaSlice, DevicePtr, LaunchConfig, PushKernelArg, result,
};
use candle_core::cuda::{CudaStorage, WrapErr};
use candle_core::op::BackpropOp;
use candle_core::{CudaDevice, Result, Storage, Tensor, bail};
use deeponet::ridge::Pass;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// The samples that a thread block takes at a time, and the bytes of one row of them.
const TILE: usize = 16;
const ROW_BYTES: usize = 4 * TILE;

/// The shared memory that the kernels keep for their sums.
const RESERVED_BYTES: usize = 2048;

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

#[derive(Debug)]
pub struct Card {
    pub device: CudaDevice,
    run_tapes: CudaFunction,
    draw_normals: CudaFunction,
    ridge_pass: CudaFunction,
    add_rows: CudaFunction,
    processors: usize,
    shared_bytes: usize,
}

impl Card {
    /// The first GPU. It takes a while to start, so a process does that once.
    pub fn first() -> std::result::Result<&'static Self, &'static str> {
        static CARD: OnceLock<std::result::Result<Card, String>> = OnceLock::new();
        CARD.get_or_init(|| Self::open().map_err(|error| error.to_string())).as_ref().map_err(String::as_str)
    }

    fn open() -> Result<Self> {
        let device = CudaDevice::new_with_stream(0)?;
        let context = device.cuda_stream().context().clone();
        // SAFETY: the events order work among streams, and all of this device's work is on one.
        unsafe { device.disable_event_tracking() };
        if context.has_async_alloc() {
            // Freed memory would otherwise go back to the driver each time that a result is read.
            let mut kept = u64::MAX;
            // SAFETY: the device is open, and this attribute is a 64-bit number.
            unsafe {
                let pool = result::device::get_mem_pool(context.cu_device()).w()?;
                result::mem_pool::set_attribute(
                    pool,
                    CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                    (&raw mut kept).cast(),
                )
            }
            .w()?;
        }
        let module = context.load_module(PTX.into()).w()?;
        let attribute = |attribute| context.attribute(attribute).w().map(|value| value as usize);
        let card = Self {
            run_tapes: module.load_function("run_tapes").w()?,
            draw_normals: module.load_function("draw_normals").w()?,
            ridge_pass: module.load_function("ridge_pass").w()?,
            add_rows: module.load_function("add_rows").w()?,
            processors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? - RESERVED_BYTES,
            device,
        };
        for kernel in [&card.run_tapes, &card.ridge_pass] {
            kernel
                .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, card.shared_bytes as i32)
                .w()?;
        }
        Ok(card)
    }

    /// A tensor for a kernel to fill.
    pub fn blank(&self, rows: usize, samples: usize) -> Result<Tensor> {
        let storage = CudaStorage::wrap_cuda_slice(self.floats(rows * samples)?, self.device.clone());
        Ok(Tensor::from_storage(Storage::Cuda(storage), (rows, samples), BackpropOp::none(), false))
    }

    fn floats(&self, count: usize) -> Result<CudaSlice<f32>> {
        // SAFETY: any bits are an `f32`, and a kernel sets them before they are read.
        unsafe { self.device.alloc(count) }
    }

    /// Where a tensor's numbers start. It stays so for as long as the tensor lives.
    pub fn address(&self, tensor: &Tensor) -> Result<u64> {
        let (storage, layout) = tensor.storage_and_layout();
        let (Storage::Cuda(storage), true) = (&*storage, layout.is_contiguous()) else {
            bail!("a kernel was given a tensor that is not contiguous on the GPU")
        };
        let start = storage.as_cuda_slice::<f32>()?.device_ptr(&self.device.cuda_stream()).0;
        Ok(start + 4 * layout.start_offset() as u64)
    }

    /// The grid for an extent, and the scratch of its blocks if shared memory is too small for it.
    fn grid(
        &self,
        Extent { jobs, samples, rows, threads }: Extent,
    ) -> Result<(LaunchConfig, Option<Tensor>)> {
        let blocks = (samples / TILE).min((self.processors * RESIDENT_THREADS / threads).div_ceil(jobs));
        let fits = rows * ROW_BYTES <= self.shared_bytes;
        let config = LaunchConfig {
            grid_dim: (blocks as u32, jobs as u32, 1),
            block_dim: (threads as u32, 1, 1),
            shared_mem_bytes: if fits { (rows * ROW_BYTES) as u32 } else { 0 },
        };
        Ok((config, (!fits).then(|| self.blank(blocks * jobs * rows, TILE)).transpose()?))
    }

    fn address_or_zero(&self, spill: &Option<Tensor>) -> Result<u64> {
        spill.as_ref().map_or(Ok(0), |spill| self.address(spill))
    }

    /// Starts the jobs that begin at this place among the words.
    pub fn run_tapes(&self, words: &CudaSlice<u32>, place: usize, extent: Extent) -> Result<()> {
        let ((config, spill), stream) = (self.grid(extent)?, self.device.cuda_stream());
        let (spill, rows, place) = (self.address_or_zero(&spill)?, extent.rows as u32, place as u32);
        let mut launch = stream.launch_builder(&self.run_tapes);
        // SAFETY: the queue checks each job's shapes against its program, and holds its tensors.
        unsafe { launch.arg(&spill).arg(&rows).arg(words).arg(&place).launch(config) }.w().map(drop)
    }

    /// Starts this many draws, which begin at this place among the words.
    pub fn draw_normals(&self, words: &CudaSlice<u32>, place: usize, draws: usize) -> Result<()> {
        let grid_dim = ((8 * self.processors).div_ceil(draws).max(16) as u32, draws as u32, 1);
        let config = LaunchConfig { grid_dim, block_dim: (128, 1, 1), shared_mem_bytes: 0 };
        let (stream, place) = (self.device.cuda_stream(), place as u32);
        // SAFETY: the queue makes and holds the tensor of each draw, in the shape that it states.
        unsafe { stream.launch_builder(&self.draw_normals).arg(words).arg(&place).launch(config) }
            .w()
            .map(drop)
    }

    /// The sums of a pass for the loss and its gradient.
    pub fn ridge_pass(&self, pass: &Pass, samples: [&Tensor; 4]) -> Result<Vec<f64>> {
        let (d, derived, w, count) = (pass.inputs, pass.derived, pass.width, samples[0].dim(1)?);
        let needed = [d + 1, 1, d - derived, derived * (d - derived)];
        assert!(
            samples.iter().zip(needed).all(|(part, rows)| part.dims()[0] >= rows && part.dims()[1] == count)
        );
        assert_eq!(pass.theta.len(), 1 + 2 * d + w * (d + 2));
        let extent =
            Extent { jobs: 1, samples: count, rows: 4 * d + 5 * w + 4, threads: threads_for(d.max(w)) };
        let ((config, spill), stream) = (self.grid(extent)?, self.device.cuda_stream());
        let (blocks, length) = (config.grid_dim.0, 1 + pass.theta.len() as u32);
        let (theta, mut sums) =
            (self.device.clone_htod(&pass.theta)?, self.floats(blocks as usize * length as usize)?);
        let addresses = samples.into_iter().map(|part| self.address(part)).collect::<Result<Vec<_>>>()?;
        let (spill, rows) = (self.address_or_zero(&spill)?, extent.rows as u32);
        let sizes = [count, d, derived, w].map(|size| size as u32);
        let mut launch = stream.launch_builder(&self.ridge_pass);
        launch.arg(&spill).arg(&rows).arg(&theta).arg(&mut sums);
        addresses.iter().for_each(|address| _ = launch.arg(address));
        sizes.iter().for_each(|size| _ = launch.arg(size));
        // SAFETY: the shapes are checked above, and `sums` has a row for each block.
        unsafe { launch.launch(config) }.w()?;

        let config = LaunchConfig {
            grid_dim: (length.div_ceil(32), 1, 1),
            block_dim: (32, 32, 1),
            shared_mem_bytes: 0,
        };
        // SAFETY: the kernel sets every total, from the rows that the last one set.
        let totals = unsafe {
            let mut totals = self.device.alloc::<f64>(length as usize)?;
            let mut launch = stream.launch_builder(&self.add_rows);
            launch.arg(&sums).arg(&mut totals).arg(&blocks).arg(&length).launch(config).w()?;
            totals
        };
        self.device.clone_dtoh(&totals)
    }
}
