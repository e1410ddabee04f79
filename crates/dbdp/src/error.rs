/// Why a problem was refused, or a solve failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    /// The forward equation or its start is at fault.
    #[error(transparent)]
    Forward(#[from] stochastic::Error),
    /// A term has no meaning where it stands.
    #[error("in the {part}: {source}")]
    Term {
        /// `terminal`, `driver` or `obstacle`.
        part: &'static str,
        /// What is wrong with it.
        source: hilbert_expr::Error,
    },
    /// A setting or an argument is out of its range.
    #[error("{name} is {value}; it must be {range}")]
    Range {
        /// Its name.
        name: &'static str,
        /// Its value.
        value: f64,
        /// What it may be.
        range: String,
    },
    /// What was asked cannot be done for this problem or with these settings.
    #[error("{0}")]
    Refused(String),
    /// A formula gave NaN or infinity at a state that the forward equation reaches.
    #[error(
        "the {part} is NaN or infinite at a state that is reached at t = {time:.4}; check its logarithms, roots, powers and divisions there"
    )]
    NotFinite {
        /// `terminal`, `driver`, `obstacle` or `drift or diffusion`.
        part: &'static str,
        /// The time.
        time: f64,
    },
    /// The backward loop blew up, also with safer settings.
    #[error("the solution diverges at t = {time:.4}, {step} of {steps} steps from the start; {cause}")]
    Diverged {
        /// The time.
        time: f64,
        /// The time step.
        step: usize,
        /// The number of time steps.
        steps: usize,
        /// The likely cause, and what to try.
        cause: &'static str,
    },
    /// The observer asked to stop.
    #[error("the solve was stopped; resume it from its last checkpoint")]
    Stopped,
    /// The networks or their device failed.
    #[error("{0}")]
    Network(String),
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether the input was refused, as opposed to a run having failed.
    pub fn is_bad_input(&self) -> bool {
        !matches!(
            self,
            Self::NotFinite { .. }
                | Self::Diverged { .. }
                | Self::Stopped
                | Self::Network(_)
                | Self::Forward(stochastic::Error::NotFinite { .. })
        )
    }
}

impl From<hilbert::Error> for Error {
    fn from(error: hilbert::Error) -> Self {
        Self::Forward(error.into())
    }
}

impl From<deeponet::Error> for Error {
    fn from(error: deeponet::Error) -> Self {
        Self::Network(error.to_string())
    }
}

pub(crate) fn check_range(name: &'static str, value: f64, low: f64, high: f64) -> Result<()> {
    if (low..=high).contains(&value) {
        Ok(())
    } else {
        Err(Error::Range { name, value, range: format!("from {low} to {high}") })
    }
}
