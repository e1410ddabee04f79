//! An NVIDIA GPU, with the kernels loaded.

#![allow(unsafe_code)]

use std::sync::OnceLock;

use candle_core::cuda::cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};
use candle_core::cuda::cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
use candle_core::cuda::cudarc::driver::{CudaFunction, DevicePtr, LaunchConfig, PushKernelArg, result};
use candle_core::cuda::{CudaStorage, WrapErr};
use candle_core::op::BackpropOp;
use candle_core::{CudaDevice, DType, Device, Result, Storage, Tensor, bail};

use super::driver::{Driver, Kernel, Shape};
use crate::backend::evaluate::cause;
use crate::error::LaunchError;

const PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"));

/// In the order of [`Kernel`].
const NAMES: [&str; 4] = ["run_tapes", "draw_normals", "ridge_pass", "add_rows"];

/// The shared memory that the kernels keep for their sums.
const RESERVED_BYTES: usize = 2048;

#[derive(Debug)]
struct Nvidia {
    device: CudaDevice,
    kernels: Vec<CudaFunction>,
    processors: usize,
    shared_bytes: usize,
}

/// The first GPU. It takes a while to start, so a process does that once.
pub fn first() -> crate::Result<&'static dyn Driver> {
    static FIRST: OnceLock<Result<Nvidia>> = OnceLock::new();
    match FIRST.get_or_init(Nvidia::open) {
        Ok(gpu) => Ok(gpu),
        Err(error) => Err(LaunchError::NoGpu { cause: cause(&error.to_string()).into() }.into()),
    }
}

impl Nvidia {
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
        let gpu = Self {
            kernels: NAMES.iter().map(|name| module.load_function(name).w()).collect::<Result<_>>()?,
            processors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)? - RESERVED_BYTES,
            device,
        };
        for kernel in [Kernel::RunTapes, Kernel::RidgePass] {
            gpu.kernels[kernel as usize]
                .set_attribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, gpu.shared_bytes as i32)
                .w()?;
        }
        Ok(gpu)
    }
}

impl Driver for Nvidia {
    fn device(&self) -> Device {
        Device::Cuda(self.device.clone())
    }

    fn processors(&self) -> usize {
        self.processors
    }

    fn shared_bytes(&self) -> usize {
        self.shared_bytes
    }

    fn address(&self, tensor: &Tensor) -> Result<u64> {
        let ((storage, layout), stream) = (tensor.storage_and_layout(), self.device.cuda_stream());
        let (Storage::Cuda(storage), true) = (&*storage, layout.is_contiguous()) else {
            bail!("a kernel was given a tensor that is not contiguous on the GPU")
        };
        let start = match tensor.dtype() {
            DType::U32 => storage.as_cuda_slice::<u32>()?.device_ptr(&stream).0,
            DType::F64 => storage.as_cuda_slice::<f64>()?.device_ptr(&stream).0,
            _ => storage.as_cuda_slice::<f32>()?.device_ptr(&stream).0,
        };
        Ok(start + (tensor.dtype().size_in_bytes() * layout.start_offset()) as u64)
    }

    fn blank(&self, [rows, columns]: [usize; 2], kind: DType) -> Result<Tensor> {
        // SAFETY: any bits are a number, and a kernel sets them before they are read.
        let storage = unsafe {
            match kind {
                DType::F64 => CudaStorage::wrap_cuda_slice(
                    self.device.alloc::<f64>(rows * columns)?,
                    self.device.clone(),
                ),
                _ => CudaStorage::wrap_cuda_slice(
                    self.device.alloc::<f32>(rows * columns)?,
                    self.device.clone(),
                ),
            }
        };
        Ok(Tensor::from_storage(Storage::Cuda(storage), (rows, columns), BackpropOp::none(), false))
    }

    unsafe fn launch(&self, kernel: Kernel, shape: Shape, arguments: &[u64]) -> Result<()> {
        let [grid_dim, block_dim] = [shape.blocks, shape.threads].map(|[x, y]| (x as u32, y as u32, 1));
        let stream = self.device.cuda_stream();
        let mut launch = stream.launch_builder(&self.kernels[kernel as usize]);
        // CUDA reads as many bytes as a parameter has, and the low ones come first.
        arguments.iter().for_each(|argument| _ = launch.arg(argument));
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            launch.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: shape.shared_bytes as u32 })
        }
        .w()
        .map(drop)
    }
}
