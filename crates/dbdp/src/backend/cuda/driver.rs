//! What holds the tensors and starts the kernels.

#![allow(unsafe_code)]

use std::fmt::Debug;

use candle_core::{DType, Device, Result, Tensor};

/// A kernel of `kernels/all.cu`.
#[derive(Clone, Copy, Debug)]
pub enum Kernel {
    RunTapes,
    DrawNormals,
    RidgePass,
    AddRows,
}

/// The blocks of a launch and the threads of each, along two axes, and a block's bytes of shared memory.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(any(test, feature = "cuda")), expect(dead_code, reason = "such a build has no driver"))]
pub struct Shape {
    pub blocks: [usize; 2],
    pub threads: [usize; 2],
    pub shared_bytes: usize,
}

pub trait Driver: Debug + Sync {
    fn device(&self) -> Device;

    /// The multiprocessors.
    fn processors(&self) -> usize;

    /// The most bytes of shared memory that a launch may ask for.
    fn shared_bytes(&self) -> usize;

    /// Where the numbers of a contiguous tensor start. It stays so for as long as the tensor lives.
    fn address(&self, tensor: &Tensor) -> Result<u64>;

    /// A tensor for a kernel to fill.
    fn blank(&self, shape: [usize; 2], kind: DType) -> Result<Tensor>;

    /// Starts a kernel. Each argument is an address or a size.
    ///
    /// # Safety
    /// They must be those that the kernel declares, and it must keep within the tensors that they point to.
    unsafe fn launch(&self, kernel: Kernel, shape: Shape, arguments: &[u64]) -> Result<()>;
}
