//! A problem, and the conversions of its states.

use std::path::PathBuf;
use std::sync::Arc;

use dbdp::Kolmogorov;
use dbdp_cli::library;
use dbdp_problems::{CATALOGUE, Source, Stated};
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;

use crate::arrays::{self, Array, Given};
use crate::error::raised;
use crate::threads::detached;

#[pyclass(frozen, module = "dbdp._native")]
pub struct Problem(pub Arc<Stated>);

impl Problem {
    fn equation(&self) -> &Kolmogorov {
        &self.0.problem.equation
    }
}

#[pymethods]
impl Problem {
    #[new]
    fn new(
        py: Python,
        source: (String, String, PathBuf),
        overrides: Vec<String>,
        options: Vec<String>,
    ) -> PyResult<Self> {
        let (name, text, folder) = source;
        detached(py, || Ok(Self(Stated::new(Source { name, text, folder }, overrides, options)?.into())))
    }

    #[staticmethod]
    fn load(py: Python, target: PathBuf, overrides: Vec<String>) -> PyResult<Self> {
        detached(py, || Ok(Self(Stated::new(Source::find(&target)?, overrides, Vec::new())?.into())))
    }

    #[expect(clippy::type_complexity, reason = "they are the arguments of `new`")]
    fn __getnewargs__(&self) -> PyResult<((String, String, PathBuf), Vec<String>, Vec<String>)> {
        let Source { name, text, folder } = self.0.text().map_err(raised)?.clone();
        Ok(((name, text, folder), self.0.overrides.clone(), self.0.options.clone()))
    }

    fn changed(&self, py: Python, overrides: Vec<String>) -> PyResult<Self> {
        detached(py, || Ok(Self(self.0.with(&overrides, &[])?.into())))
    }

    #[getter]
    fn name(&self) -> Option<&str> {
        self.0.source.as_ref().map(|source| source.name.as_str())
    }

    #[getter]
    fn text(&self) -> PyResult<&str> {
        Ok(&self.0.text().map_err(raised)?.text)
    }

    #[getter]
    fn overrides(&self) -> Vec<String> {
        self.0.overrides.clone()
    }

    #[getter]
    fn horizon(&self) -> f64 {
        self.equation().horizon
    }

    #[getter]
    fn start(&self) -> Vec<f64> {
        self.equation().start.mean.clone()
    }

    fn points(&self, py: Python, grid: usize) -> PyResult<String> {
        detached(py, || Ok(library::points(&self.equation().spde, grid)?.to_string()))
    }

    fn values<'py>(&self, py: Python<'py>, x: Given, grid: usize) -> PyResult<Bound<'py, PyAny>> {
        let spde = &self.equation().spde;
        let (leading, states) = arrays::states(&x, spde.dimension())?;
        arrays::column(py, detached(py, || library::values(spde, states, grid))?, leading)
    }

    fn coefficients<'py>(&self, py: Python<'py>, values: Given) -> PyResult<Array<'py>> {
        let (spde, shape, values) = (&self.equation().spde, values.shape(), values.as_slice()?);
        let states = detached(py, || library::coefficients(spde, shape, values))?;
        // The axes that count the states come before those of one state's grid.
        let counts_states =
            |axes: &usize| shape[..*axes].iter().product::<usize>() * spde.dimension() == states.len();
        let leading = (0..shape.len()).rfind(counts_states).unwrap_or(0);
        arrays::array(py, states, &shape[..leading], &[spde.dimension()])
    }
}

/// Each problem's name, and what it is.
#[pyfunction]
pub fn catalogue() -> Vec<(&'static str, String)> {
    CATALOGUE.iter().map(|entry| (entry.name, entry.summary())).collect()
}
