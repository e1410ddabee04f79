//! What can go wrong, each with its remedy.

use std::ops::Range;

/// What can be wrong with a formula or a closure's term.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not a formula.
    #[error("{message}")]
    Syntax {
        /// The bytes of the text that are at fault.
        span: Range<usize>,
        /// What is wrong, and what to write.
        message: String,
    },
    /// A scalar, a field or a sequence stands where another kind is needed.
    #[error(transparent)]
    Kind(#[from] KindError),
    /// A number in a term is infinite or NaN.
    #[error("{0} is not a finite number")]
    NotFinite(f64),
    /// A term chains more operations than this limit.
    #[error("the formula chains more than {0} operations; use sum(...) or group the terms")]
    TooDeep(usize),
    /// A term expands to more operations than this limit.
    #[error("the formula expands to more than {0} operations; simplify it")]
    TooLarge(usize),
    /// An operation of a saved term has this many arguments, and takes another number.
    #[error("an operation has the wrong number of arguments, {0}; the saved term is damaged")]
    Arguments(usize),
    /// A variable is used where it has no value.
    #[error("`{name}` has no meaning here; {home}")]
    Unbound {
        /// The variable's name in formulas.
        name: &'static str,
        /// Where it can be used.
        home: &'static str,
    },
    /// A term that must be one fixed number depends on a variable.
    #[error("a fixed number is needed here, and this varies")]
    Varies,
    /// A field is used with the Euclidean basis.
    #[error(
        "the euclidean basis has no functions of s; write xk and k for x and s, and sum(...) for integral(...)"
    )]
    NoDomain,
    /// The derivative of a field that jumps is needed at points.
    #[error(
        "a field with a step, or a measured one, has a derivative only where that is projected as it stands, \
         as in drift = \"diff(a * diff(x))\"; write project(diff(...)), or smooth the step with tanh"
    )]
    Derivative,
    /// An axis is not 1, 2 or 3.
    #[error("there is no axis {0}; axes are 1, 2 and 3")]
    Axis(f64),
    /// Fields on different domains meet.
    #[error(
        "fields on different domains cannot combine; give them the same `length` and number of axes, \
         or reduce one with integral(...) or at(...)"
    )]
    Domains,
    /// A position does not have one number for each axis.
    #[error("at takes a field and one position for each axis: {axes} here, not {found}")]
    Position {
        /// The numbers that are given.
        found: usize,
        /// The number of axes.
        axes: usize,
    },
    /// A term names a component that the state does not have, or has in another basis.
    #[error("the system has no component `{0}` in this basis, or none that has noise")]
    NoComponent(String),
    /// Two components have this name.
    #[error("two components are called `{0}`; rename one")]
    SameName(String),
    /// The part of a term that belongs to one component has no meaning.
    #[error("for `{name}`: {source}")]
    InComponent {
        /// The component.
        name: String,
        /// What is wrong.
        source: Box<Error>,
    },
    /// Measured values do not fit their points.
    #[error("a measured field needs rising points, at least 2 on each axis, and one value for each")]
    Measured,
    /// A list has no numbers.
    #[error("a list needs at least one number")]
    EmptyList,
    /// A sequence does not have one element for each mode.
    #[error("this sequence has {elements} elements, and there are {modes} modes")]
    Length {
        /// The length of the sequence.
        elements: usize,
        /// The number of modes.
        modes: usize,
    },
    /// Sequences of these two lengths meet.
    #[error("sequences of {0} and {1} elements cannot combine")]
    Lengths(usize, usize),
    /// An index is not that of an element.
    #[error("there is no element {index}; elements count from 1 to {elements}")]
    Element {
        /// The index.
        index: f64,
        /// The length of the sequence.
        elements: usize,
    },
    /// An operator does not fit what it is applied to.
    #[error("an operator with {rows} rows and {columns} columns cannot act on {coefficients} coefficients")]
    Operator {
        /// The dimension of its range.
        rows: usize,
        /// The dimension of its domain.
        columns: usize,
        /// The length of the sequence.
        coefficients: usize,
    },
    /// A fixed function of `s` in an integral or a projection could not be resolved.
    #[error(
        "the integral over s has an error of {error:.1e} of its size, above {limit:.0e}: a function of s in it \
         is not integrable (as 1 / s is not), is too singular, or has thousands of waves or switches; \
         soften it, as in 1 / (s + 0.001)"
    )]
    NotIntegrable {
        /// The error that is left, as a share of the integral of the integrand's size.
        error: f64,
        /// The most that is allowed.
        limit: f64,
    },
    /// The pull-back of a [`BlockMap`](crate::BlockMap) is not the adjoint of its derivative.
    #[error(
        "the pull_back of the BlockMap `{map}` disagrees with its evaluate at {samples} of {lanes} states: \
         at one it gives the slope {claimed:.6e}, and central differences give {measured:.6e}; \
         make it set out[j] to the sum over i of cotangent[i] times the derivative of output i by x[j]",
        lanes = hilbert::LANES
    )]
    PullBack {
        /// The name of the map.
        map: String,
        /// The samples of the block at which they disagree.
        samples: usize,
        /// A directional derivative, by the pull-back.
        claimed: f64,
        /// The same, by differences.
        measured: f64,
    },
    /// The basis cannot do what the term asks.
    #[error(transparent)]
    Space(#[from] hilbert::Error),
}

/// The ways to mistake one [`Kind`](crate::Kind) for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KindError {
    /// A field and a sequence meet in one operation.
    #[error(
        "a field (a function of s) cannot combine with a sequence (indexed by k); reduce one with integral(...) or sum(...)"
    )]
    FieldWithSequence,
    /// A sequence is integrated.
    #[error("integral takes a field, and this is a sequence; write sum(...)")]
    IntegralOfSequence,
    /// A field is summed.
    #[error("sum and mean take a sequence, and this is a field; write integral(...)")]
    SumOfField,
    /// `at` has other arguments than a field and a scalar.
    #[error("at takes a field and a point, as in at(x, 0.7)")]
    At,
    /// An element has other arguments than a sequence and a scalar.
    #[error("only a sequence has elements, as in xk[1]; for a field write at(x, 0.7)")]
    Element,
    /// `apply` has a first argument that is no operator.
    #[error("apply takes a matrix or a kernel in s and r from [define], and then a sequence or a field")]
    Apply,
    /// A list holds something other than scalars.
    #[error("a list holds single numbers, and this has a field or a sequence; reduce it, as in xk[1]")]
    Entry,
    /// A field stands for a scalar.
    #[error(
        "this is a field (a function of s), where one number is needed; write integral(...) or at(..., point)"
    )]
    FieldForScalar,
    /// A sequence stands for a scalar.
    #[error(
        "this is a sequence (indexed by k), where one number is needed; write sum(...), mean(...) or an element such as xk[1]"
    )]
    SequenceForScalar,
    /// A field stands for a sequence.
    #[error("this is a field (a function of s), where a sequence is needed; write it in terms of k")]
    FieldForSequence,
    /// A sequence stands for a field.
    #[error("this is a sequence (indexed by k), where a field is needed; write it in terms of s")]
    SequenceForField,
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;
