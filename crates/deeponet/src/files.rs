//! Files that appear whole or not at all, and checksums that show damage to them.

use std::fs::{self, File, TryLockError};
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

/// The most symbolic links in a chain, as on Linux.
const MOST_LINKS: usize = 40;

/// The name of the file that this is a draft of, if it is one. A killed process leaves its drafts.
pub fn drafted_name(name: &str) -> Option<&str> {
    Some(name.strip_prefix('.')?.rsplit_once(DRAFT)?.0)
}

/// Locks a file until it is closed, and says whether nobody else holds it. On a file system that has
/// no locks, nobody does.
pub fn claim(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// The file that a path leads to, which need not exist yet.
fn target(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(link) = fs::read_link(&path) else { return Ok(path) };
        path = folder_of(&path).join(link);
    }
    Err(io::Error::other("its symbolic links go in a circle"))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

impl Replacement {
    /// Starts a draft beside the file that `path` leads to, since a rename is atomic only within one
    /// file system. It removes the drafts of that file which killed processes have left.
    pub fn new(path: &Path) -> io::Result<Self> {
        let path = target(path)?;
        let prefix = format!(".{}{DRAFT}", path.file_name().unwrap_or_default().display());
        for entry in fs::read_dir(folder_of(&path)).into_iter().flatten().flatten() {
            let is_draft = entry.file_name().to_string_lossy().starts_with(&prefix);
            if is_draft && File::options().write(true).open(entry.path()).is_ok_and(|draft| claim(&draft)) {
                fs::remove_file(entry.path()).ok();
            }
        }
        // `create_new` gives the usual permissions, where a temporary file would be private.
        let draft = tempfile::Builder::new()
            .prefix(&prefix)
            .make_in(folder_of(&path), |path| File::create_new(path))?;
        claim(draft.as_file());
        Ok(Self { draft, path })
    }

    /// Where the draft is. Dropping this removes it, but a process that a signal ends drops nothing.
    pub fn draft(&self) -> &Path {
        self.draft.path()
    }

    /// Puts the draft on the disk, and then in the file's place. When it returns, the new name is on
    /// the disk too, so whatever the old file needed can go.
    pub fn commit(self) -> io::Result<()> {
        self.draft.as_file().sync_all()?;
        self.draft.persist(&self.path)?;
        // Windows and some network file systems cannot sync a folder.
        let cannot =
            [io::ErrorKind::PermissionDenied, io::ErrorKind::InvalidInput, io::ErrorKind::Unsupported];
        match File::open(folder_of(&self.path)).and_then(|folder| folder.sync_all()) {
            Err(error) if cannot.contains(&error.kind()) => Ok(()),
            outcome => outcome,
        }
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
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
