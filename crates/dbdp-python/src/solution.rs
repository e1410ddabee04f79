//! A solution at states in NumPy arrays.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use dbdp::store::Saved;
use dbdp::{Feedback, StateMap};
use dbdp_cli::library;
use dbdp_problems::Stated;
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, Array, Given};
use crate::error::raised;
use crate::problem::Problem;
use crate::threads::detached;

type Map = fn(&dbdp::Solution, f64) -> dbdp::Result<StateMap>;

#[pyclass(frozen, module = "dbdp._native")]
pub struct Solution {
    pub saved: Arc<Saved>,
    /// Each map that was asked for at one state, by its name.
    feedbacks: Mutex<HashMap<&'static str, Feedback>>,
}

impl From<Arc<Saved>> for Solution {
    fn from(saved: Arc<Saved>) -> Self {
        Self { saved, feedbacks: Mutex::default() }
    }
}

impl Solution {
    fn states<'a>(&self, x: &'a Given) -> PyResult<(&'a [usize], &'a [f64])> {
        arrays::states(x, self.saved.solution.problem().start.mean.len())
    }

    fn map<'py>(&self, name: &'static str, map: Map, t: f64, x: Given<'py>) -> PyResult<Array<'py>> {
        let (py, solution, (leading, states)) = (x.py(), &self.saved.solution, self.states(&x)?);
        if leading.is_empty() {
            // One state takes less time than giving up the interpreter's lock.
            let mut feedbacks = self.feedbacks.lock().unwrap_or_else(PoisonError::into_inner);
            let feedback = feedbacks.entry(name).or_insert_with(|| Feedback::new(solution.clone(), map));
            return Ok(numpy::PyArrayMethods::to_dyn(&PyArray1::from_vec(
                py,
                feedback.at(t, states).map_err(raised)?.to_vec(),
            ))
            .clone());
        }
        let (values, width) = detached(py, || {
            let map = map(solution, t)?;
            Ok((map.at(states)?, map.width()))
        })?;
        arrays::array(py, values, leading, &[width])
    }
}

#[pymethods]
impl Solution {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        detached(py, || Ok(Arc::new(Saved::from_bytes(bytes)?).into()))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((Saved::to_bytes(&self.saved.solution, self.saved.origin.as_ref()).map_err(raised)?,))
    }

    #[staticmethod]
    fn load(py: Python, folder: PathBuf) -> PyResult<Self> {
        detached(py, || Ok(Arc::new(Saved::read(&folder)?).into()))
    }

    fn save(&self, py: Python, folder: PathBuf, overwrite: bool) -> PyResult<()> {
        detached(py, || library::save(&self.saved, &folder, overwrite))
    }

    fn problem(&self, py: Python) -> PyResult<Problem> {
        detached(py, || Ok(Problem(Stated::of(&self.saved).into())))
    }

    /// As JSON, and as text.
    fn summary(&self, py: Python) -> PyResult<(String, String)> {
        detached(py, || Ok(library::summary(&self.saved))).map(|reply| (reply.json.to_string(), reply.text))
    }

    fn report(&self, py: Python) -> PyResult<String> {
        detached(py, || Ok(library::page(&self.saved)))
    }

    fn check_control(&self, py: Python) -> PyResult<()> {
        detached(py, || Ok(self.saved.solution.check_control()?))
    }

    /// Each control's name, its place in their row, and whether it is one number.
    fn controls(&self) -> Vec<(String, usize, usize, bool)> {
        let layout = self.saved.solution.problem().spde.control_layout();
        layout.iter().map(|(own, rows)| (own.name.clone(), rows.start, rows.end, own.is_scalar)).collect()
    }

    fn u_and_z<'py>(&self, t: f64, x: Given<'py>) -> PyResult<(Array<'py>, Array<'py>)> {
        let (py, solution, (leading, states)) = (x.py(), &self.saved.solution, self.states(&x)?);
        let (at, modes) =
            (detached(py, || Ok(solution.evaluate(t, states)?))?, solution.problem().spde.noise_dimension());
        Ok((arrays::array(py, at.u, leading, &[])?, arrays::array(py, at.z, leading, &[modes])?))
    }

    fn gradient<'py>(&self, t: f64, x: Given<'py>) -> PyResult<Array<'py>> {
        self.map("gradient", dbdp::Solution::gradient, t, x)
    }

    fn control<'py>(&self, t: f64, x: Given<'py>) -> PyResult<Array<'py>> {
        self.map("control", dbdp::Solution::control, t, x)
    }

    fn forcing<'py>(&self, t: f64, x: Given<'py>) -> PyResult<Array<'py>> {
        self.map("forcing", dbdp::Solution::forcing, t, x)
    }

    fn evaluate<'py>(
        &self,
        t: f64,
        x: Given<'py>,
        further: [bool; 2],
        grid: Option<usize>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (py, (leading, states)) = (x.py(), self.states(&x)?);
        let results = PyDict::new(py);
        for column in detached(py, || library::evaluate(&self.saved.solution, t, states, further, grid))? {
            results.set_item(column.name.clone(), arrays::column(py, column, leading)?)?;
        }
        Ok(results)
    }
}
