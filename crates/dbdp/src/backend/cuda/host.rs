//! The kernels' own source, compiled for the processor, so that tests run it without a GPU.

#![allow(unsafe_code)]

use std::process::Command;
use std::sync::LazyLock;

use candle_core::{CpuStorage, DType, Device, Result, Storage, Tensor, bail};
use libloading::Library;

use super::driver::{Driver, Kernel, Shape};

/// `launch` of `kernels/host.cpp`.
type Launch = unsafe extern "C" fn(usize, &[usize; 2], &[usize; 2], *const u64);

#[derive(Debug)]
pub struct Host(Library);

pub static HOST: LazyLock<Host> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("kernels.so");
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-O2", "-fno-strict-aliasing", "-shared", "-fPIC", "-o"]).arg(&library);
    compiler.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/backend/cuda/kernels/host.cpp"));
    assert!(compiler.status().expect("these tests need a C++ compiler").success(), "{compiler:?} failed");
    // SAFETY: loading it only sets up its own variables.
    Host(unsafe { Library::new(&library) }.unwrap())
});

impl Driver for Host {
    fn device(&self) -> Device {
        Device::Cpu
    }

    /// Few, so that each block takes several tiles.
    fn processors(&self) -> usize {
        2
    }

    /// Little, so that large programs spill. `kernels/host.cpp` has this much.
    fn shared_bytes(&self) -> usize {
        1 << 16
    }

    fn address(&self, tensor: &Tensor) -> Result<u64> {
        let (storage, layout) = tensor.storage_and_layout();
        let start = match (&*storage, layout.is_contiguous()) {
            (Storage::Cpu(CpuStorage::U32(all)), true) => {
                all[layout.start_offset()..].as_ptr().expose_provenance()
            }
            (Storage::Cpu(CpuStorage::F32(all)), true) => {
                all[layout.start_offset()..].as_ptr().expose_provenance()
            }
            (Storage::Cpu(CpuStorage::F64(all)), true) => {
                all[layout.start_offset()..].as_ptr().expose_provenance()
            }
            _ => bail!("a kernel was given a tensor that is not contiguous"),
        };
        Ok(start as u64)
    }

    /// It holds NaN, so that reading it too early shows.
    fn blank(&self, shape: [usize; 2], kind: DType) -> Result<Tensor> {
        Tensor::from_vec(vec![f32::NAN; shape[0] * shape[1]], &shape, &Device::Cpu)?.to_dtype(kind)
    }

    unsafe fn launch(&self, kernel: Kernel, shape: Shape, arguments: &[u64]) -> Result<()> {
        assert!(shape.shared_bytes <= self.shared_bytes());
        // SAFETY: that is the type of the function, and the caller vouches for the arguments.
        unsafe {
            self.0.get::<Launch>("launch").unwrap()(
                kernel as usize,
                &shape.blocks,
                &shape.threads,
                arguments.as_ptr(),
            );
        }
        Ok(())
    }
}
