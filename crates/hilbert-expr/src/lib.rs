//! Maps on a Hilbert space as differentiable expression graphs.
//!
//! A user states a map once, as a closure on [`Term`]s or as a formula. A [`Scope`] turns the term
//! into an [`Expr`], its Galerkin projection on a basis. Derivatives of an `Expr` are `Expr`s too,
//! and a [`Program`] runs them on blocks of samples.
//!
//! ```
//! use hilbert::Basis;
//! use hilbert_expr::{Expr, Function, Scope, Variable, parse};
//!
//! let basis = Basis::sine(8)?;
//! let x = Expr::input(8);
//! let term = parse("integral(x^4)", &Default::default())?;
//! let value = Scope::new(&basis).with(Variable::Xk, &x).scalar(&term)?;
//! let program = Function { outputs: [value.gradient(&x), value], inputs: [x] }.compile();
//!
//! // For x = √2 sin(πs), the integral is 3/2.
//! let [gradient, value] = program.at([&[1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]]);
//! assert!((value[0] - 1.5).abs() < 1e-12 && (gradient[0] - 6.0).abs() < 1e-12);
//! # Ok::<(), hilbert_expr::Error>(())
//! ```

mod error;
mod graph;
mod partition;
mod pointwise;
mod scope;
mod term;

pub use error::{Error, KindError, Result};
pub use graph::{BlockMap, Curve, Each, Expr, Function, Line, Operation, Place, Program, Single, Threshold};
pub use hilbert;
pub use partition::Partition;
pub use pointwise::{Binary, Unary};
pub use scope::Scope;
pub use term::{
    Component, FUNCTIONS, Kind, Layout, MAX_DEPTH, MAX_SIZE, Term, Variable, closest, names_in, parse,
};
