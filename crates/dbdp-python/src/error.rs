//! The command's failures as Python exceptions.

use dbdp_cli::Failure;
use pyo3::PyErr;
use pyo3::exceptions::PyKeyboardInterrupt;

pyo3::import_exception!(dbdp._errors, InputError);
pyo3::import_exception!(dbdp._errors, RunError);

pub fn raised(failure: impl Into<Failure>) -> PyErr {
    match failure.into() {
        Failure::Input(message) => InputError::new_err(message),
        failure @ Failure::Stopped => PyKeyboardInterrupt::new_err(failure.to_string()),
        failure => RunError::new_err(failure.to_string()),
    }
}

pub fn refused(why: impl ToString) -> Failure {
    Failure::Input(why.to_string())
}
