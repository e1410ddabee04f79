//! The crate's errors.

use std::path::PathBuf;

/// What can be wrong with a network, its data or its file.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A network has no layer, or a layer has no units.
    #[error("the layer sizes are {0:?}; give at least an input and an output size, each at least 1")]
    Sizes(Vec<usize>),
    /// Two sizes that must agree do not.
    #[error("{what} has size {found}, but size {expected} is needed")]
    Size {
        /// The thing with the wrong size.
        what: &'static str,
        /// The size that it has.
        found: usize,
        /// The size that it must have.
        expected: usize,
    },
    /// A matrix of weights would not fit in memory.
    #[error("this needs a {0} × {1} matrix, above the limit of {max} entries; use fewer units", max = hilbert::MAX_DENSE)]
    TooLarge(usize, usize),
    /// A number is NaN or infinite.
    #[error("number {index} of {what} is {value}; {remedy}")]
    NotFinite {
        /// The list that holds it.
        what: &'static str,
        /// Its place, counted from 1.
        index: usize,
        /// The number.
        value: f64,
        /// What to do.
        remedy: &'static str,
    },
    /// A file cannot be read or written.
    #[error("cannot use {path}: {source}; check the path and its permissions")]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// Saved weights are damaged, or are something else.
    #[error("the saved weights cannot be used: {0}; restore the file or save it again")]
    Damaged(String),
    /// An error from candle.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
    /// An error from a basis or an operator.
    #[error(transparent)]
    Hilbert(#[from] hilbert::Error),
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn check_size(what: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::Size { what, found, expected }) }
}

pub(crate) fn check_finite<T: hilbert::Real>(
    what: &'static str,
    values: &[T],
    remedy: &'static str,
) -> Result<()> {
    match values.iter().position(|value| !value.wide().is_finite()) {
        Some(k) => Err(Error::NotFinite { what, index: k + 1, value: values[k].wide(), remedy }),
        None => Ok(()),
    }
}

/// Refuses layer sizes that make no network, or one too large for memory.
pub(crate) fn check_sizes(sizes: &[usize]) -> Result<()> {
    if sizes.len() < 2 || sizes.contains(&0) {
        return Err(Error::Sizes(sizes.to_vec()));
    }
    sizes
        .windows(2)
        .try_for_each(|l| hilbert::check_dense(l[1], l[0]).map_err(|_| Error::TooLarge(l[1], l[0])))
}
