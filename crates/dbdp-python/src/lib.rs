//! The native part of the Python package `dbdp`. It only converts: the commands and the libraries do the work.

mod arrays;
mod command;
mod error;
mod operator;
mod problem;
mod solution;
mod threads;

use pyo3::prelude::*;

/// Building graphs makes many small allocations, on several threads at once.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<command::Interrupt>()?;
    module.add_class::<command::Reply>()?;
    module.add_class::<operator::DeepOnet>()?;
    module.add_class::<problem::Problem>()?;
    module.add_class::<solution::Solution>()?;
    module.add_function(wrap_pyfunction!(command::call, module)?)?;
    module.add_function(wrap_pyfunction!(command::main, module)?)?;
    module.add_function(wrap_pyfunction!(problem::catalogue, module)?)
}
