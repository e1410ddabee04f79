//! The ways in which a command ends badly, and their exit statuses.

use std::io;

use dbdp::store;

/// Why a command has no answer, or a poor one.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The run diverged, a formula gave NaN, or a write failed.
    #[error("{0}")]
    Run(String),
    /// The input was refused before any training.
    #[error("{0}")]
    Input(String),
    /// There is an answer, but it is less accurate than was asked.
    #[error("{0}")]
    Inaccurate(String),
    /// The host interrupted the run before it had an answer.
    #[error("the run was interrupted before it had an answer")]
    Stopped,
    /// The reader of standard output has gone.
    #[error("nobody reads the output any more")]
    ClosedPipe,
}

/// The result of a command.
pub type Result<T = ()> = std::result::Result<T, Failure>;

pub fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure::Input(message.into()))
}

impl Failure {
    pub(crate) fn writing(what: impl std::fmt::Display, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Run(format!("cannot write {what}: {error}")),
        }
    }
}

impl From<dbdp::Error> for Failure {
    fn from(error: dbdp::Error) -> Self {
        match error {
            dbdp::Error::Stopped => Self::Stopped,
            _ if error.is_bad_input() => Self::Input(error.to_string()),
            _ => Self::Run(error.to_string()),
        }
    }
}

impl From<dbdp::stochastic::Error> for Failure {
    fn from(error: dbdp::stochastic::Error) -> Self {
        dbdp::Error::from(error).into()
    }
}

impl From<dbdp::hilbert::Error> for Failure {
    fn from(error: dbdp::hilbert::Error) -> Self {
        dbdp::Error::from(error).into()
    }
}

impl From<dbdp_problems::Error> for Failure {
    fn from(error: dbdp_problems::Error) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        match error {
            store::Error::Write { .. } | store::Error::Unsavable(_) => Self::Run(error.to_string()),
            store::Error::Exists(_) => {
                Self::Input(format!("{error}; choose another folder, or add --resume or --overwrite"))
            }
            store::Error::Differs { .. } => Self::Input(format!(
                "{error}; choose another folder, or use --overwrite in place of --resume"
            )),
            _ => Self::Input(error.to_string()),
        }
    }
}
