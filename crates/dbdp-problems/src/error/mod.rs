//! The crate's errors.

mod mistake;
mod table;

use std::path::PathBuf;

pub use mistake::{Hint, Mistake};
pub use table::TableFault;

/// What can be wrong with a problem file or a table of numbers.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read.
    #[error("cannot read {}: {source}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// A file is larger than any real input.
    #[error("{} is larger than the limit of {} MiB", path.display(), limit >> 20)]
    TooLarge {
        /// The file.
        path: PathBuf,
        /// The most bytes that it may have.
        limit: u64,
    },
    /// A file is not the table of numbers that is needed.
    #[error("{}: {fault}", path.display())]
    Table {
        /// The file.
        path: PathBuf,
        /// What is wrong, where, and what to write.
        fault: TableFault,
    },
    /// A problem file has a mistake.
    #[error("{}{mistake}\n{excerpt}", key.iter().map(|key| format!("in `{key}`: ")).collect::<String>())]
    Mistake {
        /// What is wrong, and what to write.
        mistake: Box<Mistake>,
        /// The key whose value is at fault, if the message does not name it.
        key: Option<String>,
        /// The file's name and the line at fault, with the mistake underlined.
        excerpt: String,
    },
    /// A problem is to be changed, and there is no text to change.
    #[error(
        "this solution was stated in Rust, so it has no keys to change; give a problem file, and start from it"
    )]
    NoText,
    /// The values of a sweep cannot be read.
    #[error(
        "`{text}` does not give a key and its values; write define.c=1,2,5, or define.c=0:1:11 for a \
         count from 2 to {most} of even steps"
    )]
    Variation {
        /// What was written.
        text: String,
        /// The limit on the count.
        most: usize,
    },
    /// A name is neither a file nor a problem of the catalogue.
    #[error("`{name}` is neither a file nor a problem of the catalogue; {hint}")]
    Unknown {
        /// The name.
        name: String,
        /// A name that is near it, or all the names.
        hint: Hint,
    },
}

/// The result of anything in this crate that can fail.
pub type Result<T> = std::result::Result<T, Error>;
