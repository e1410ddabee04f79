//! Files that appear whole or not at all, and checksums that show damage to them.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

/// The new contents of a file. Until [`commit`](Self::commit), the file is as it was.
#[derive(Debug)]
pub struct Replacement {
    draft: NamedTempFile,
    path: PathBuf,
}

/// A draft of the file `name` is called `.name`, then this, then a few random letters.
const DRAFT: &str = ".dbdp-draft-";

/// The name of the file that this is a draft of, if it is one. A killed process leaves its drafts.
pub fn drafted_name(name: &str) -> Option<&str> {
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

/// Replaces the file at `path` by these bytes, whole or not at all.
pub fn replace(path: impl AsRef<Path>, bytes: &[u8]) -> io::Result<()> {
    let mut file = Replacement::new(path.as_ref())?;
    file.write_all(bytes)?;
    file.commit()
}

/// The SHA-256 checksum, as 64 hexadecimal digits in lower case.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
