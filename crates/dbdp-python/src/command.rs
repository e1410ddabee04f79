//! The `dbdp` command, as a program and inside the interpreter.

use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use dbdp_cli::{Given, Host, Listener};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::problem::Problem;
use crate::solution::Solution;
use crate::threads::detached_on;

/// Asks a call on another thread to end with what it has.
#[pyclass(frozen, module = "dbdp._native")]
pub struct Interrupt(pub Arc<AtomicBool>);

#[pymethods]
impl Interrupt {
    #[new]
    fn new() -> Self {
        Self(Arc::default())
    }

    fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[derive(FromPyObject)]
pub enum Target<'py> {
    Problem(PyRef<'py, Problem>),
    Solution(PyRef<'py, Solution>),
}

#[pyclass(frozen, get_all, module = "dbdp._native")]
pub struct Reply {
    json: String,
    text: String,
    shortfall: Option<String>,
    solutions: Vec<Py<Solution>>,
    row_type: Option<String>,
    rows: Py<PyArray1<u8>>,
}

/// Hands lines of progress to a Python function. The work does not depend on that function's success.
pub fn listener(tell: Py<PyAny>) -> Listener {
    Box::new(move |line| {
        Python::try_attach(|py| {
            tell.call1(py, (line,)).map_err(|error| error.write_unraisable(py, None)).ok()
        });
    })
}

#[pyfunction]
#[pyo3(signature = (name, target, options, *, start, threads, keeps_rows, tell, interrupt))]
#[expect(clippy::too_many_arguments, reason = "Python gives them by name")]
pub fn call(
    py: Python,
    name: &str,
    target: Target,
    options: Vec<String>,
    start: Option<PyRef<Solution>>,
    threads: Option<usize>,
    keeps_rows: bool,
    tell: Py<PyAny>,
    interrupt: &Interrupt,
) -> PyResult<Reply> {
    let (given, own_threads) = match target {
        Target::Problem(problem) => (Given::Problem(problem.0.clone()), problem.0.problem.threads),
        Target::Solution(solution) => (Given::Solution(solution.saved.clone()), None),
    };
    let from = start.map(|start| start.saved.clone());
    let host = Host { given, from, listener: listener(tell), interrupt: interrupt.0.clone(), keeps_rows };
    let reply =
        detached_on(py, threads.or(own_threads.map(usize::from)), || dbdp_cli::call(name, &options, host))?;
    Ok(Reply {
        json: reply.json.to_string(),
        text: reply.text,
        shortfall: reply.shortfall,
        solutions: reply
            .solutions
            .into_iter()
            .map(|saved| Py::new(py, Solution::from(saved)))
            .collect::<PyResult<_>>()?,
        row_type: reply.row_type,
        rows: PyArray1::from_vec(py, reply.rows).unbind(),
    })
}

#[pyfunction]
pub fn main(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| dbdp_cli::main(arguments))
}
