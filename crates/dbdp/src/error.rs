/// Why a problem was refused, or a solve failed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The forward equation or its start is at fault.
    #[error(transparent)]
    Forward(#[from] stochastic::Error),
    /// A term has no meaning where it stands.
    #[error("in the {part}: {source}")]
    Term {
        /// `terminal`, `driver`, `obstacle` or a part of the forward equation.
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
    /// Even the fewest samples of a state do not fit in memory.
    #[error(
        "a solve with {dimension} coefficients needs about {gigabytes:.0} GB, above the limit of {limit} GB; use fewer modes"
    )]
    TooLarge {
        /// The coefficients of a state.
        dimension: usize,
        /// What the solve needs.
        gigabytes: f64,
        /// What it may take.
        limit: f64,
    },
    /// The samples that were asked for do not fit in memory.
    #[error(
        "{samples} samples of {dimension} coefficients need about {gigabytes:.0} GB in each process, above the limit of {limit} GB; use fewer samples, or more MPI ranks"
    )]
    Memory {
        /// The samples.
        samples: usize,
        /// The coefficients of a state.
        dimension: usize,
        /// What they need.
        gigabytes: f64,
        /// What they may take.
        limit: f64,
    },
    /// One round with the samples that were asked for is far beyond the budget.
    #[error(
        "one round of {samples} samples at {steps} time steps is at least {work:.0} units of work in each \
         process, above the budget; use fewer samples, or raise --budget above that"
    )]
    Work {
        /// The samples.
        samples: usize,
        /// The time steps.
        steps: usize,
        /// What they need, in the budget's units.
        work: f64,
    },
    /// A formula does so much at each point that its gradient would fill the memory.
    #[error(
        "the {part} has {operations} operations on whole fields, which is too many to differentiate for each \
         sample; collect like terms, as in (a + b) * x^2, or give a long series in s as measured values"
    )]
    LongFormula {
        /// Its key.
        part: &'static str,
        /// The operations that depend on the state.
        operations: usize,
    },
    /// A path has more jumps than the time steps can follow.
    #[error(
        "a path has about {jumps:.0} jumps, and the solver follows at most {most}; so many small jumps act as \
         noise, so state them as a diffusion with the variance rate × E[size²]"
    )]
    ManyJumps {
        /// The rate times the horizon.
        jumps: f64,
        /// The limit.
        most: usize,
    },
    /// A list of numbers does not hold whole states.
    #[error("{numbers} numbers are not whole states; a state has {dimension} coefficients")]
    States {
        /// The length of the list.
        numbers: usize,
        /// The coefficients of a state.
        dimension: usize,
    },
    /// A solution has no finite value at a state that it was asked for.
    #[error(
        "the solution is not finite at one of these states at t = {time}; it is too large, or outside the domain of the equation's formulas"
    )]
    Undefined {
        /// The time.
        time: f64,
    },
    /// The driver is the Hamiltonian of no control problem.
    #[error(
        "the driver is neither concave nor convex in z, so this is not a control problem; simulate it without the control"
    )]
    NotControl,
    /// Nothing holds a control back.
    #[error(
        "the control `{name}` has no price that grows faster than it does; give it one in the cost, such as {name}^2 (in a reward, -{name}^2), or both a min and a max"
    )]
    Free {
        /// The control.
        name: String,
    },
    /// Nothing holds some mixture of the controls back.
    #[error("a combination of the controls has no price; add one to the cost, or give each a min and a max")]
    Unpriced,
    /// The best of these controls would take too long to find.
    #[error(
        "{controls} controls are priced together, and are bounded or have a price that is not a fixed quadratic; \
         the limit is {most}. Price each by itself, or use fewer"
    )]
    Coupled {
        /// Their number.
        controls: usize,
        /// The limit.
        most: usize,
    },
    /// The controls change too much of the noise.
    #[error(
        "the controls change the noise of {coefficients} coefficients; the limit is {most}, so use fewer modes"
    )]
    Touched {
        /// Their number.
        coefficients: usize,
        /// The limit.
        most: usize,
    },
    /// The driver is a Hamiltonian, and there are controls as well.
    #[error(
        "with controls the driver cannot read z; state their price as the cost, and the solver derives the rest"
    )]
    TwoForms,
    /// An infinite horizon has no room for this.
    #[error("an infinite horizon can have no {what}; remove it, or give a finite horizon")]
    Endless {
        /// What the problem has.
        what: &'static str,
    },
    /// The costs do not die away.
    #[error(
        "the cost is infinite: it still grows by {rate:.3e} in each unit of time at t = {time:.4}, under the best \
         control that was found; add a discount, or give a finite horizon"
    )]
    InfiniteCost {
        /// The running cost that is left.
        rate: f64,
        /// How long paths were followed.
        time: f64,
    },
    /// A feedback was to be tried on a problem that it does not fit.
    #[error("a feedback can be tried only on a problem with the same {what}; solve that problem itself")]
    OtherPlant {
        /// What differs.
        what: &'static str,
    },
    /// A constant changes more than numbers.
    #[error(
        "it changes {what}, so the value has no derivative in it that could be estimated; solve again with another value"
    )]
    Sensitivity {
        /// What it changes.
        what: &'static str,
    },
    /// Algorithm 1 was asked for a problem that the paper does not have.
    #[error("the method `paper` does not cover {what}; use the default method")]
    NotInPaper {
        /// What the problem has.
        what: &'static str,
    },
    /// Diagnostics were asked of something that Theorem 6.1 does not speak of.
    #[error("Theorem 6.1 does not cover {what}; do without to get diagnostics")]
    NotCovered {
        /// An obstacle, jumps, or the exact step.
        what: &'static str,
    },
    /// The auxiliary scheme of the diagnostics has no solution at this time step.
    #[error(
        "the fixed point of Lemma 4.1 does not contract at t = {time:.4}: the step {step:.3e} times the \
         driver's Lipschitz constant in y must be below 1; solve with more steps"
    )]
    NoContraction {
        /// The time.
        time: f64,
        /// The length of the step.
        step: f64,
    },
    /// A checkpoint belongs to another problem.
    #[error(
        "the checkpoint is of a different problem; resume with the problem that it was started with, or start afresh"
    )]
    OtherProblem,
    /// A checkpoint was made with other settings.
    #[error(
        "the checkpoint has different settings; resume with the settings that it was started with, or start afresh"
    )]
    OtherSettings,
    /// Saved networks are not those of their problem.
    #[error("the networks do not fit the problem that they were saved with")]
    Misfit,
    /// The ranks or the GPU cannot be used.
    #[error(transparent)]
    Launch(#[from] LaunchError),
    /// A formula gave NaN or infinity at a state that the forward equation reaches.
    #[error(
        "the {part} is NaN or infinite at a state that is reached at t = {time:.4}; check its logarithms, roots, powers and divisions there"
    )]
    NotFinite {
        /// `terminal`, `driver`, `obstacle` or `cost`.
        part: &'static str,
        /// The time.
        time: f64,
    },
    /// u itself is infinite, because ψ grows faster than linearly in y.
    #[error(
        "the solution diverges: the driver's growth in y makes u infinite before about t = {time:.4}; shorten the horizon, or bound the driver"
    )]
    Infinite {
        /// About the latest time at which it is.
        time: f64,
    },
    /// No round of training stayed finite, although each formula is finite on the forward law.
    #[error(
        "training gave NaN or infinity at t = {time:.4}, with {steps} time steps; the {part} may be too steep, or not defined a little beyond the forward law. Try more --steps, or guard its logarithms and roots"
    )]
    Diverged {
        /// The time.
        time: f64,
        /// The number of time steps.
        steps: usize,
        /// The parts of the equation that were being computed.
        part: &'static str,
    },
    /// The observer asked to stop.
    #[error("the solve was stopped; resume it from its last checkpoint")]
    Stopped,
    /// The GPU ran out of memory.
    #[error(
        "the GPU has too little free memory for this solve ({cause}); use fewer samples or a looser tolerance, or the device `cpu`"
    )]
    DeviceMemory {
        /// What the driver said.
        cause: String,
    },
    /// The device that holds the networks failed.
    #[error("the device failed: {cause}")]
    Device {
        /// What candle or `deeponet` said.
        cause: String,
    },
}

/// Why the ranks of an MPI job, or a GPU, cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum LaunchError {
    /// A launcher started several processes, which cannot reach each other.
    #[error(
        "this process cannot share a run among {ranks} ranks; build it with `--features mpi`, and give srun `--mpi=pmix`. If they are separate runs, unset {variable}"
    )]
    NoMpi {
        /// The number of ranks, as the launcher gave it.
        ranks: String,
        /// The variable of the environment that has it.
        variable: &'static str,
    },
    /// MPI can be started only once.
    #[error("MPI was started before; a process can join a team only once")]
    JoinedBefore,
    /// The MPI library cannot be called from several threads in turn.
    #[error("this MPI offers only {granted} threading; use Open MPI")]
    Threading {
        /// What it offers.
        granted: String,
    },
    /// The run cannot be sent to the other ranks.
    #[error("the ranks cannot share this run: {cause}")]
    Unsendable {
        /// Why not.
        cause: String,
    },
    /// The ranks were given different tasks.
    #[error("the ranks have different problems or settings; give every machine the same files")]
    RanksDiffer,
    /// Ranks and a GPU were asked for together.
    #[error("{ranks} ranks can share a solve only on the device `cpu`; run one process on a GPU")]
    RanksOnGpu {
        /// The number of ranks.
        ranks: usize,
    },
    /// A GPU was asked of a build without CUDA.
    #[error("this build has no GPU support; build it with `--features cuda`")]
    NoCuda,
    /// No card can be opened.
    #[error(
        "no GPU can be used: {cause}; check that `nvidia-smi` lists one with free memory and a CUDA version no older than the toolkit of this build, or use the device `cpu`"
    )]
    NoGpu {
        /// What the driver said.
        cause: String,
    },
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Whether the input was refused, as opposed to a run having failed.
    pub fn is_bad_input(&self) -> bool {
        !(self.is_numerical()
            || matches!(self, Self::Stopped | Self::DeviceMemory { .. } | Self::Device { .. }))
    }

    /// Whether a number stopped being finite, as it would again in the same run.
    pub fn is_numerical(&self) -> bool {
        matches!(
            self,
            Self::NotFinite { .. }
                | Self::Infinite { .. }
                | Self::Diverged { .. }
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
        Self::Device { cause: error.to_string() }
    }
}

pub(crate) fn check_range(name: &'static str, value: f64, low: f64, high: f64) -> Result<()> {
    if (low..=high).contains(&value) {
        Ok(())
    } else {
        Err(Error::Range { name, value, range: format!("from {low} to {high}") })
    }
}
