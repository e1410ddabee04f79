use std::ops::Range;

/// What can be wrong with a formula or a closure's term.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The text is not a formula.
    #[error("{message}")]
    Syntax {
        /// The bytes of the text that are at fault.
        span: Range<usize>,
        /// What is wrong, and what to write.
        message: String,
    },
    /// The term has no meaning where it stands.
    #[error("{0}")]
    Meaning(String),
    /// The basis cannot do what the term asks.
    #[error(transparent)]
    Space(#[from] hilbert::Error),
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn meaning<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Meaning(message.into()))
}
