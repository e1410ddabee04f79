//! Checks, convergence studies and benchmarks.
fn main() {}
