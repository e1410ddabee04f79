//! What can go wrong, each with its remedy.

/// What can be wrong with a basis, an operator or a covariance.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The number of modes is zero or past [`MAX_MODES`](crate::MAX_MODES).
    #[error("{0} modes is out of range; choose from 1 to {max} modes", max = crate::MAX_MODES)]
    Modes(usize),
    /// The interval has no positive, finite length.
    #[error("the length is {0}; give a positive, finite number")]
    Length(f64),
    /// A product of bases has no axis, or more than [`MAX_AXES`](crate::MAX_AXES).
    #[error("a basis has from 1 to {max} axes, not {0}", max = crate::MAX_AXES)]
    Axes(usize),
    /// An axis is named that the basis does not have.
    #[error("there is no axis {axis}; this space has {axes}")]
    NoAxis {
        /// The axis, counted from 1.
        axis: usize,
        /// The number of axes.
        axes: usize,
    },
    /// A number of values is not that of a grid with equal sides.
    #[error("{count} values do not fill a grid with the same number of points on each of {axes} axes")]
    NotEvenSides {
        /// The number of values.
        count: usize,
        /// The number of axes.
        axes: usize,
    },
    /// A mesh would not fit in memory.
    #[error("this needs a grid of {0} points, above the limit of {max}; use fewer modes or points", max = crate::MAX_POINTS)]
    TooManyPoints(usize),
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
    /// An eigenvalue of a covariance is negative or not finite.
    #[error("the variance of mode {mode} is {value}; variances must be finite and at least 0")]
    Variance {
        /// The mode, counted from 1.
        mode: usize,
        /// Its variance.
        value: f64,
    },
    /// A weight of a norm is not positive.
    #[error("the weight of coordinate {index} is {value}; weights must be positive and finite")]
    Weight {
        /// The coordinate, counted from 1.
        index: usize,
        /// Its weight.
        value: f64,
    },
    /// A kernel or matrix is not a covariance.
    #[error("this is not a covariance: {0}; use a symmetric, positive semi-definite kernel")]
    NotCovariance(CovarianceError),
    /// The integrals of a kernel against the basis did not converge.
    #[error(
        "the kernel's integrals against the basis have an error of {error:.1e} of their size, above {limit:.0e}: \
         it is not integrable, or varies too fast; smooth it, or give the covariance's eigenvalues or matrix"
    )]
    RoughKernel {
        /// The error that is left, as a share of the integral of the kernel's size.
        error: f64,
        /// The most that is allowed.
        limit: f64,
    },
    /// Something that needs functions of `s` was asked of the Euclidean basis.
    #[error("{0} needs functions of s, which the euclidean basis does not have; choose another basis")]
    NoDomain(&'static str),
    /// A point lies outside the interval.
    #[error("the point {point} is outside the domain; choose one from 0 to {length}")]
    Point {
        /// The point.
        point: f64,
        /// The length of the interval.
        length: f64,
    },
    /// An even grid has fewer than two points.
    #[error("an even grid includes both ends, so it needs at least 2 points, not {0}")]
    Points(usize),
    /// A dense matrix would not fit in memory.
    #[error("this needs a dense {0} × {1} matrix, above the limit of {max} entries; use fewer modes or points", max = crate::MAX_DENSE)]
    TooDense(usize, usize),
    /// An operator has no inverse, or one that rounding would decide.
    #[error(
        "the operator is singular on mode {mode} and those coupled with it; add a multiple of the identity before inverting it"
    )]
    Singular {
        /// The first of those modes, counted from 1.
        mode: usize,
    },
}

/// Why a matrix is not a covariance.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum CovarianceError {
    /// It has no entries, or one that is infinite or NaN.
    #[error("it is empty or not finite")]
    NotFinite,
    /// It differs from its transpose by this much.
    #[error("it differs from its transpose by {0:.3e}")]
    Asymmetric(f64),
    /// Its eigenvalues could not be found.
    #[error("its eigenvalues did not converge")]
    NoEigenvalues,
    /// It has this negative eigenvalue.
    #[error("it has the negative eigenvalue {0:.3e}")]
    Negative(f64),
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;

pub(crate) fn check_size(what: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(Error::Size { what, found, expected }) }
}

/// Refuses a dense matrix of more than [`MAX_DENSE`](crate::MAX_DENSE) entries.
pub fn check_dense(rows: usize, columns: usize) -> Result<()> {
    if rows.saturating_mul(columns) <= crate::MAX_DENSE {
        Ok(())
    } else {
        Err(Error::TooDense(rows, columns))
    }
}
