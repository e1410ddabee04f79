//! What can go wrong, each with its remedy.

/// What can be wrong with an SPDE or its simulation.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A term has no meaning where it stands.
    #[error("in the {part}: {source}")]
    Term {
        /// `drift`, `diffusion` or `size`.
        part: &'static str,
        /// What is wrong with it.
        source: hilbert_expr::Error,
    },
    /// A number is out of its range.
    #[error("{name} is {value}; it must be {range}")]
    Range {
        /// The number's name.
        name: &'static str,
        /// Its value.
        value: f64,
        /// What it may be.
        range: &'static str,
    },
    /// The generator does not act on this basis.
    #[error("the {generator} generator needs {needs}")]
    Generator {
        /// The generator's name.
        generator: &'static str,
        /// The bases that it acts on.
        needs: &'static str,
    },
    /// An equation cannot be that of a component.
    #[error(
        "the equation of `{name}` must be on that component's basis, and have no jumps or components \
         of its own; add jumps to the whole system"
    )]
    Component {
        /// The component.
        name: String,
    },
    /// A control has no value that is allowed.
    #[error("the control `{name}` has the min {min} and the max {max}; the min must not be above the max")]
    Bounds {
        /// The control.
        name: String,
        /// Its lower bound.
        min: f64,
        /// Its upper bound.
        max: f64,
    },
    /// The equation has no such boundary.
    #[error("a value at the {side} side needs {needs}")]
    Boundary {
        /// The side.
        side: &'static str,
        /// What the equation lacks.
        needs: &'static str,
    },
    /// Strong Euler would amplify a mode that the equation does not.
    #[error(
        "strong Euler is unstable: the step {step:.3e} is above its limit {limit:.3e} for this generator; \
         use mild Euler or the default scheme, or a step below the limit"
    )]
    Unstable {
        /// The step.
        step: f64,
        /// The largest stable step.
        limit: f64,
    },
    /// The exact step was asked of an equation that has none.
    #[error(
        "the exact step needs a constant drift, a constant diffusion and no jumps; use the default scheme"
    )]
    NotLinear,
    /// A block of noise is far too small to be standard normal.
    #[error(
        "the noise has the variance {variance:.1e}, and must be standard normal; divide increments Δβ by √h = {root:.3e}"
    )]
    NotStandard {
        /// That of its first row.
        variance: f64,
        /// The root of the step's length.
        root: f64,
    },
    /// A grid is not made of whole steps of a Brownian path.
    #[error("{steps} steps do not divide the {own} of the Brownian path; draw it on a common multiple")]
    Indivisible {
        /// The steps of the grid.
        steps: usize,
        /// Those of the path.
        own: usize,
    },
    /// A path stopped being finite.
    #[error(
        "a path is NaN or infinite at t = {time}: the solution blows up, or reaches a state where the drift \
         or the diffusion has no value; check them there, or take more steps"
    )]
    NotFinite {
        /// The first time at which it is.
        time: f64,
    },
    /// Sizes do not agree, or the basis cannot do what is asked.
    #[error(transparent)]
    Space(#[from] hilbert::Error),
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn check_range(
    name: &'static str,
    value: f64,
    is_within: bool,
    range: &'static str,
) -> Result<()> {
    if is_within && value.is_finite() { Ok(()) } else { Err(Error::Range { name, value, range }) }
}

pub(crate) fn check_size(what: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(hilbert::Error::Size { what, found, expected }.into()) }
}
