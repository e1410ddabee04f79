//! Solutions and checkpoints on disk.
//!
//! A saved solution is a folder with a readable `manifest.json` and its weights as safetensors.
//! [`Solution::save`] and [`Solution::load`] are all that most programs need. A [`Folder`] also
//! keeps checkpoints, for a run that can be resumed.

mod error;
mod folder;
mod format_1;
#[cfg(test)]
mod fuzz;
mod manifest;
mod tensors;

use std::path::Path;

pub use deeponet::files::Replacement;
pub use error::{Error, Result};
pub use folder::Folder;
pub use manifest::{Origin, Saved};

use crate::Solution;

/// The format that this release writes. It reads this one and all earlier ones.
pub const FORMAT: u64 = 2;

const PROGRAM: &str = concat!("dbdp ", env!("CARGO_PKG_VERSION"));

impl Solution {
    /// Saves it in a folder that holds no solution yet. To replace one, use [`Folder::save`].
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = Folder::claim(folder.as_ref())?;
        folder.check_vacant(&[])?;
        folder.save(self, None)
    }

    /// Reads a saved solution, which gives the same bits as it did before it was saved.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        Saved::read(folder.as_ref()).map(|saved| saved.solution)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|source| Error::Read { path: path.into(), source })
}
