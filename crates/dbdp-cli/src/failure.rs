//! The ways in which a command ends badly, and their exit statuses.

use std::io;
use std::process::ExitCode;

use crate::console;

#[derive(Debug)]
pub enum Failure {
    /// The run diverged, a formula gave NaN, or a write failed.
    Run(String),
    /// The input was refused before any training.
    Input(String),
    /// There is an answer, but it is less accurate than was asked.
    Inaccurate(String),
    /// Nobody reads the output any more.
    ClosedPipe,
}

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Failure::Input(message.into()))
}

impl Failure {
    pub fn writing(what: impl std::fmt::Display, error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Run(format!("cannot write {what}: {error}")),
        }
    }

    pub fn report(self) -> ExitCode {
        let (status, label, message) = match self {
            Self::ClosedPipe => return ExitCode::SUCCESS,
            Self::Run(message) => (1, "error", message),
            Self::Input(message) => (2, "error", message),
            Self::Inaccurate(message) => (3, "warning", message),
        };
        console::tell(format_args!("{label}: {message}"));
        ExitCode::from(status)
    }
}

impl From<dbdp::Error> for Failure {
    fn from(error: dbdp::Error) -> Self {
        if error.is_bad_input() { Self::Input(error.to_string()) } else { Self::Run(error.to_string()) }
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
