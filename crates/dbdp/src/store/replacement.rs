//! Files that appear whole or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The new contents of a file. Until [`commit`](Self::commit), the file is as it was.
#[derive(Debug)]
pub struct Replacement {
    draft: NamedTempFile,
    path: PathBuf,
}

const DRAFT: &str = ".dbdp-draft-";

/// The name of the file that this is a draft of, if it is one.
pub(super) fn drafted_name(name: &str) -> Option<&str> {
    Some(name.strip_prefix('.')?.rsplit_once(DRAFT)?.0)
}

impl Replacement {
    /// Starts a draft beside `path`, since a rename is atomic only within one file system.
    pub fn new(path: &Path) -> io::Result<Self> {
        let prefix = format!(".{}{DRAFT}", path.file_name().unwrap_or_default().display());
        // `create_new` gives the usual permissions, where a temporary file would be private.
        let draft = tempfile::Builder::new()
            .prefix(&prefix)
            .make_in(path.parent().unwrap_or(path), |path| File::create_new(path))?;
        Ok(Self { draft, path: path.into() })
    }

    /// Puts the draft on the disk, and then in the file's place.
    pub fn commit(self) -> io::Result<()> {
        self.draft.as_file().sync_all()?;
        self.draft.persist(self.path)?;
        Ok(())
    }
}

impl Write for Replacement {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.draft.as_file().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
