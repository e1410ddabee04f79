//! Compiles the GPU kernels, in a build with the `cuda` feature.

use std::env::var_os;
use std::path::Path;
use std::process::Command;

const KERNELS: &str = "src/backend/cuda/kernels";

fn main() {
    println!("cargo::rerun-if-changed={KERNELS}");
    if var_os("CARGO_FEATURE_CUDA").is_none() {
        return;
    }
    let ptx = Path::new(&var_os("OUT_DIR").expect("cargo sets it")).join("kernels.ptx");
    let mut nvcc = Command::new(var_os("NVCC").unwrap_or("nvcc".into()));
    nvcc.args(["--ptx", "--std=c++17", &format!("{KERNELS}/all.cu"), "-o"]).arg(ptx);
    let status = nvcc.status().expect("the `cuda` feature needs nvcc, on the PATH or named by NVCC");
    assert!(status.success(), "{nvcc:?} ended with {status}");
}
