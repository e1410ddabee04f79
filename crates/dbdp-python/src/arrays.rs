//! NumPy arrays as rows that lie end to end. The Python side makes them contiguous.

use dbdp_cli::library::Column;
use numpy::{PyArray1, PyArrayDyn, PyArrayMethods, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::error::{raised, refused};

pub type Given<'py> = PyReadonlyArrayDyn<'py, f64>;
pub type Array<'py> = Bound<'py, PyArrayDyn<f64>>;

/// The leading axes of an array of states with this many coefficients, and its numbers.
pub fn states<'a>(x: &'a Given, dimension: usize) -> PyResult<(&'a [usize], &'a [f64])> {
    match x.shape().split_last() {
        Some((&last, leading)) if last == dimension => Ok((leading, x.as_slice()?)),
        _ => Err(raised(refused(format!(
            "the states have the shape {:?}, and their last axis must have the {dimension} coefficients; \
             problem.coefficients(values) gives those from values on a grid",
            x.shape()
        )))),
    }
}

/// The numbers as an array with these axes, without a copy.
pub fn array<'py>(
    py: Python<'py>,
    values: Vec<f64>,
    leading: &[usize],
    shape: &[usize],
) -> PyResult<Array<'py>> {
    PyArray1::from_vec(py, values).reshape([leading, shape].concat())
}

pub fn column<'py>(py: Python<'py>, column: Column, leading: &[usize]) -> PyResult<Bound<'py, PyAny>> {
    let array = array(py, column.values, leading, &column.shape)?;
    if column.is_flag { array.call_method1("astype", ("bool",)) } else { Ok(array.into_any()) }
}
