use std::io;
use std::path::{Path, PathBuf};

/// Why a solution was not saved or loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read.
    #[error("cannot read {}: {source}; give a folder that a solution was saved in", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A write failed. What was saved before is whole.
    #[error("cannot write {}: {source}", path.display())]
    Write {
        /// The file or folder.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
    /// A file is not as it was written.
    #[error("{} is truncated or altered ({why}); restore it from a copy, or solve again", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// How that shows.
        why: String,
    },
    /// A later release wrote the solution.
    #[error("{} is in format {format}, and this release reads up to format {known}; use a newer release", path.display(), known = super::FORMAT)]
    Newer {
        /// The manifest.
        path: PathBuf,
        /// Its format.
        format: u64,
    },
    /// Another run has the folder.
    #[error("another run is using {}; wait for it, or choose another folder", .0.display())]
    InUse(PathBuf),
    /// Saving would replace this file.
    #[error("{} exists already", .0.display())]
    Exists(PathBuf),
    /// The folder holds another run than the one to be resumed.
    #[error("{} was made with {what}, so this run cannot resume it", path.display())]
    Differs {
        /// The checkpoint or the manifest.
        path: PathBuf,
        /// What differs.
        what: &'static str,
    },
    /// The equation holds something that has no saved form.
    #[error(transparent)]
    Unsavable(Box<dyn std::error::Error + Send + Sync>),
}

/// The result of saving or loading.
pub type Result<T> = std::result::Result<T, Error>;

pub(super) fn damaged(path: &Path, why: impl ToString) -> Error {
    Error::Damaged { path: path.into(), why: why.to_string() }
}

pub(super) fn unsavable(why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::Unsavable(why.into())
}
