//! Problem files, and the catalogue with its answers.
//!
//! ```
//! use dbdp_problems::{Entry, Problem};
//!
//! let entry = Entry::named("heat-control")?;
//! let problem = Problem::parse(&entry.into(), &["space.modes=64".into()])?;
//! assert_eq!(problem.equation.spde.dimension(), 64);
//! # Ok::<(), dbdp_problems::Error>(())
//! ```

mod catalogue;
mod controls;
mod convergence;
mod document;
mod error;
mod exact;
mod formulas;
mod forward;
mod input;
mod layout;
mod measured;
mod problem;
mod settings;
mod source;
mod spaces;
mod stated;
mod table;
mod values;
mod variation;

pub use catalogue::{Answer, CATALOGUE, Entry};
pub use convergence::{Cause, Convergence, Level, Limit, NoLimit, doubled_modes};
pub use dbdp;
pub use error::{Error, Hint, Mistake, Result, TableFault};
pub use exact::{Exact, TrueErrors};
pub use formulas::MAX_DEFINITIONS;
pub use problem::Problem;
pub use settings::MAX_THREADS;
pub use source::{MAX_FILE_BYTES, Source};
pub use stated::{Stated, solver_assignments};
pub use table::{Array, MAX_TABLE_BYTES, Numbers, Table};
pub use variation::{MAX_VALUES, Variation};
