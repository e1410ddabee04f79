//! Learning an operator from arrays.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use dbdp::Basis;
use dbdp::deeponet::{self, Activation, Fit, L2Error, Progress};
use dbdp::hilbert::Family;
use dbdp_cli::Result;
use numpy::PyUntypedArrayMethods;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::arrays::{self, Array, Given};
use crate::command::{Interrupt, listener};
use crate::error::{raised, refused};
use crate::threads::detached;

/// The lines of progress in a whole fit.
const LINES: usize = 10;

/// The family, the modes and the length of each axis.
type Axes = Vec<(String, usize, f64)>;

#[pyclass(frozen, module = "dbdp._native")]
pub struct DeepOnet(deeponet::DeepOnet);

/// The fields of a [`Fit`], from a dict. What is `None` keeps its default.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    hidden: Option<Vec<usize>>,
    activation: Option<String>,
    steps: Option<usize>,
    batch: Option<usize>,
    rate: Option<f32>,
    seed: u64,
}

impl Settings {
    fn fit(self) -> Result<Fit> {
        let Fit { hidden, activation, steps, batch, rate, .. } = Fit::default();
        let named = self.activation.map(|name| Activation::deserialize(json!(name))).transpose();
        Ok(Fit {
            hidden: self.hidden.unwrap_or(hidden),
            activation: named.map_err(refused)?.unwrap_or(activation),
            steps: self.steps.unwrap_or(steps),
            batch: self.batch.unwrap_or(batch),
            rate: self.rate.unwrap_or(rate),
            seed: self.seed,
        })
    }
}

fn basis(axes: Axes) -> Result<Basis> {
    let axis = |(family, modes, length)| {
        Ok(Basis::new(Family::deserialize(json!(family)).map_err(refused)?, modes, length)?)
    };
    Ok(Basis::product(&axes.into_iter().map(axis).collect::<Result<Vec<_>>>()?)?)
}

/// The leading axes of an array of functions on this basis, and the shape of its grid.
fn split<'a>(shape: &'a [usize], basis: &Basis) -> Result<(&'a [usize], &'a [usize])> {
    let axes = basis.axes().len();
    let leading = shape.len().checked_sub(axes);
    leading
        .map(|leading| shape.split_at(leading))
        .ok_or_else(|| refused(format!("the shape {shape:?} has no grid of {axes} axes")))
}

#[pymethods]
impl DeepOnet {
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        deeponet::DeepOnet::from_bytes(bytes).map(Self).map_err(|error| raised(refused(error)))
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>,)> {
        Ok((self.0.to_bytes().map_err(|error| raised(refused(error)))?,))
    }

    #[staticmethod]
    fn load(py: Python, path: PathBuf) -> PyResult<Self> {
        detached(py, || deeponet::DeepOnet::load(path).map(Self).map_err(refused))
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path).map_err(refused))
    }

    /// The network, and the parts of its error on the samples that are held out.
    #[staticmethod]
    fn fit(
        py: Python,
        sides: [(Axes, Given); 2],
        settings: Settings,
        tell: Py<PyAny>,
        interrupt: &Interrupt,
    ) -> PyResult<(Self, String)> {
        let [(domain, states), (range, images)] = sides;
        let (shapes, tell, flag) = ([states.shape(), images.shape()], listener(tell), &interrupt.0);
        let (states, images) = (states.as_slice()?, images.as_slice()?);
        detached(py, || {
            let (fit, domain, range) = (settings.fit()?, basis(domain)?, basis(range)?);
            let [(count, grid), (others, other_grid)] =
                [split(shapes[0], &domain)?, split(shapes[1], &range)?];
            let is_square = |grid: &[usize]| grid.iter().all(|&side| side == grid[0]);
            if count != others || !is_square(grid) || !is_square(other_grid) {
                return Err(refused(format!(
                    "the states and images have the shapes {shapes:?}; give as many of each, on grids with equal sides"
                )));
            }
            let observer = |Progress { step, loss, .. }| {
                if step % fit.steps.div_ceil(LINES) == 0 {
                    tell(&format!("Step {step} of {}: loss {loss:.2e}", fit.steps));
                }
                if flag.load(Ordering::Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            let (model, L2Error { absolute, standard_error, relative, dropped }) = fit
                .run_on_arrays((domain, states), (range, images), count.iter().product(), observer)
                .map_err(refused)?;
            let error = json!({"absolute": absolute, "standard_error": standard_error, "relative": relative, "dropped": dropped});
            Ok((Self(model), error.to_string()))
        })
    }

    /// The images of functions on an even grid, at `grid` even points on each axis or as many as are given.
    fn apply<'py>(&self, values: Given<'py>, grid: Option<usize>) -> PyResult<Array<'py>> {
        let (py, domain, range) = (values.py(), self.0.domain(), self.0.range());
        let ((leading, own), values) = (split(values.shape(), domain).map_err(raised)?, values.as_slice()?);
        let (shape, images) = detached(py, || {
            let states = domain.from_even_mesh(own)?.apply_batch(values)?;
            let images =
                self.0.apply_batch(&Vec::from_iter(states.chunks(domain.modes()))).map_err(refused)?.concat();
            if range.is_euclidean() {
                return Ok((range.shape(), images));
            }
            let points = grid
                .or((!domain.is_euclidean()).then(|| own[0]))
                .ok_or_else(|| refused("give the `grid` of the images"))?;
            let mesh = range.even_mesh(&vec![points; range.axes().len()])?;
            Ok((mesh.shape(), range.values_on(&mesh)?.apply_batch(&images)?))
        })?;
        arrays::array(py, images, leading, &shape)
    }
}
