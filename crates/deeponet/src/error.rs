//! The crate's errors.

use std::path::PathBuf;

/// What can be wrong with a network, its data or its file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
    /// A number is outside its range.
    #[error("{what} is {value}; make it {needed}")]
    Setting {
        /// What the number is for.
        what: &'static str,
        /// The number.
        value: f64,
        /// Its range.
        needed: &'static str,
    },
    /// The radii of a clipping map are in the wrong order, too close or out of range.
    #[error(
        "f32 cannot clip {dimension} coordinates between the radii {inner} and {outer}; \
         keep 1e-15 ≤ inner < outer ≤ 1e15, and move them further apart"
    )]
    Radii {
        /// d.
        dimension: usize,
        /// R₁.
        inner: f64,
        /// R₂.
        outer: f64,
    },
    /// An accuracy that `f32` cannot give.
    #[error("ε = {epsilon:e} is below the rounding error of f32; ask for at least {rounding:e}")]
    Rounding {
        /// The accuracy asked for.
        epsilon: f64,
        /// The best that can be promised.
        rounding: f64,
    },
    /// Sensors read nothing, or not linearly.
    #[error("sensors need at least one point and one field, and each channel must be linear in the state")]
    Channels,
    /// Two networks to be joined have different activations.
    #[error("one network uses {0:?} and the other {1:?}; give both one activation (clipping needs Relu)")]
    Activations(crate::Activation, crate::Activation),
    /// tanh cannot pass a value through unchanged.
    #[error("tanh(x) − tanh(−x) is not x; use `compose`, which merges the two affine maps")]
    NoIdentity,
    /// Too few samples.
    #[error("there are {found} samples; give at least {needed}")]
    Samples {
        /// The number given.
        found: usize,
        /// The least number.
        needed: usize,
    },
    /// An array does not have one row for each sample.
    #[error("{numbers} numbers are not {count} rows of one length; give a row for each sample")]
    Rows {
        /// The numbers in the array.
        numbers: usize,
        /// The samples.
        count: usize,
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
    Damaged(#[from] Damage),
    /// An error from candle.
    #[error(transparent)]
    Candle(#[from] candle_core::Error),
    /// An error from a basis or an operator.
    #[error(transparent)]
    Hilbert(#[from] hilbert::Error),
}

/// Why saved weights cannot be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Damage {
    /// The bytes are not safetensors, or a tensor is missing.
    #[error(transparent)]
    Format(#[from] safetensors::SafeTensorError),
    /// Another program wrote them.
    #[error("they have no metadata from deeponet")]
    NoHeader,
    /// The metadata is not the JSON that was written.
    #[error(transparent)]
    Header(#[from] serde_json::Error),
    /// A tensor does not hold `f32`.
    #[error("{tensor} holds {found}, not F32")]
    Type {
        /// Its name.
        tensor: String,
        /// What it holds.
        found: safetensors::Dtype,
    },
    /// The tensors make no network.
    #[error(transparent)]
    Layers(Box<Error>),
    /// The contents have changed since they were saved.
    #[error("their checksum does not match")]
    Checksum,
    /// A plain network was opened as a DeepONet.
    #[error("they are those of another kind of model")]
    OtherModel,
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn check_size(what: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::Size { what, found, expected }) }
}

pub(crate) fn check_positive(what: &'static str, value: f64) -> Result<()> {
    let is_fine = value > 0.0 && value.is_finite();
    if is_fine { Ok(()) } else { Err(Error::Setting { what, value, needed: "positive and finite" }) }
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
