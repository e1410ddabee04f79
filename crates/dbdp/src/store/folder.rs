//! A folder that one run writes its checkpoints and its solution to.

use std::fs::{self, File};
use std::io::{self};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use deeponet::files::{self, Replacement, drafted_name, replace, sha256};
use serde::Deserialize;

use super::error::{damaged, unsavable};
use super::manifest::{Files, MANIFEST, is_weights_name};
use super::{Error, Origin, PROGRAM, Result, read, tensors};
use crate::problem::Fingerprint;
use crate::{Checkpoint, Dbdp, Kolmogorov, Solution};

const CHECKPOINT: &str = "dbdp.checkpoint";
const LOCK: &str = ".dbdp.lock";

/// The least time between checkpoints, and so about the most that a kill can cost.
const PAUSE: Duration = Duration::from_secs(1);

/// The sole right to write in a folder. It ends with the process, however that ends.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    next_checkpoint: Instant,
    _lock: File,
}

impl Folder {
    /// Makes the folder if need be, locks it, and checks that it can be written to.
    pub fn claim(path: &Path) -> Result<Self> {
        let failed = |source| Error::Write { path: path.into(), source };
        fs::create_dir_all(path).map_err(failed)?;
        // Windows locks no file that is open only for appending.
        let lock =
            File::options().create(true).write(true).truncate(false).open(path.join(LOCK)).map_err(failed)?;
        if !files::claim(&lock) {
            return Err(Error::InUse(path.into()));
        }
        Replacement::new(&path.join(MANIFEST)).map_err(failed)?;
        Ok(Self { path: path.into(), next_checkpoint: Instant::now() + PAUSE, _lock: lock })
    }

    /// Refuses a folder that holds a solution, a checkpoint, or a file with one of these names.
    pub fn check_vacant(&self, others: &[&str]) -> Result<()> {
        let mut paths = [MANIFEST, CHECKPOINT].iter().chain(others).map(|name| self.path.join(name));
        paths.find(|path| path.exists()).map_or(Ok(()), |path| Err(Error::Exists(path)))
    }

    /// Replaces one file of the folder, whole or not at all.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = self.path.join(name);
        replace(&path, bytes).map_err(|source| Error::Write { path, source })
    }

    fn remove(&self, is_spent: impl Fn(&str) -> bool) -> Result<()> {
        let remove = |entry: io::Result<fs::DirEntry>| match entry? {
            entry if entry.file_name().to_str().is_some_and(&is_spent) => fs::remove_file(entry.path()),
            _ => Ok(()),
        };
        let outcome = fs::read_dir(&self.path).and_then(|mut entries| entries.try_for_each(remove));
        outcome.map_err(|source| Error::Write { path: self.path.clone(), source })
    }

    /// Saves a solution in place of any earlier one and of the checkpoint. If this fails, they stay.
    pub fn save(&self, solution: &Solution, origin: Option<&Origin>) -> Result<()> {
        let Files { manifest, weights_name, weights } = Files::of(solution, origin)?;
        self.write(&weights_name, &weights)?;
        self.write(MANIFEST, manifest.as_bytes())?;
        self.remove(|name| name != weights_name && is_weights_name(drafted_name(name).unwrap_or(name)))?;
        self.drop_checkpoint()
    }

    /// The saved solution, if there is one. It must be of this problem and these settings.
    pub fn solution(&self, problem: &Kolmogorov, settings: &Dbdp) -> Result<Option<Solution>> {
        let path = self.path.join(MANIFEST);
        let Some(solution) = path.exists().then(|| Solution::load(&self.path)).transpose()? else {
            return Ok(None);
        };
        let fingerprints = Fingerprint::of(solution.problem()).zip(Fingerprint::of(problem));
        if !fingerprints.is_some_and(|(saved, given)| saved.agrees_with(&given)) {
            Err(Error::Differs { path, what: "a different problem" })
        } else if solution.settings() != settings {
            Err(Error::Differs { path, what: "different settings" })
        } else {
            Ok(Some(solution))
        }
    }

    /// Writes a checkpoint, unless the last was so recent that another would slow the run.
    pub fn offer_checkpoint(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let began = Instant::now();
        if began < self.next_checkpoint {
            return Ok(());
        }
        let mut tree = serde_json::to_value(checkpoint).map_err(unsavable)?;
        tree["program"] = PROGRAM.into();
        let mut bytes = tensors::encode(tree).map_err(unsavable)?;
        bytes.extend(sha256(&bytes).bytes());
        self.write(CHECKPOINT, &bytes)?;
        self.next_checkpoint = Instant::now() + PAUSE.max(50 * began.elapsed());
        Ok(())
    }

    /// The last checkpoint, if there is one.
    pub fn checkpoint(&self) -> Result<Option<Checkpoint>> {
        let path = self.path.join(CHECKPOINT);
        let Some(bytes) = path.exists().then(|| read(&path)).transpose()? else { return Ok(None) };
        let tree = match bytes.split_last_chunk::<64>() {
            Some((body, sum)) if sha256(body).as_bytes() == sum => {
                tensors::decode(body).map_err(|why| damaged(&path, why))?
            }
            _ => return Err(damaged(&path, "its checksum does not match")),
        };
        if tree["program"] != PROGRAM {
            return Err(Error::Differs { path, what: "a different release" });
        }
        Checkpoint::deserialize(tree).map(Some).map_err(|why| damaged(&path, why))
    }

    /// Removes the checkpoint.
    pub fn drop_checkpoint(&self) -> Result<()> {
        self.remove(|name| drafted_name(name).unwrap_or(name) == CHECKPOINT)
    }
}
