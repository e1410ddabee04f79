//! A program that runs commands inside itself. It gives them their problems, and takes their answers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dbdp::store::Saved;
use dbdp_problems::Stated;
use serde_json::Value;

/// What stands in place of a command's file or folder.
#[derive(Clone)]
pub enum Given {
    /// A problem.
    Problem(Arc<Stated>),
    /// A solution.
    Solution(Arc<Saved>),
}

/// Takes a line of progress.
pub type Listener = Box<dyn Fn(&str) + Send + Sync>;

/// What a command gets from the program that runs it.
pub struct Host {
    /// Its problem or solution.
    pub given: Given,
    /// What stands in place of `--from`.
    pub from: Option<Arc<Saved>>,
    /// Takes what would go to standard error.
    pub listener: Listener,
    /// Once it is set, the command ends as soon as it can, with what it has.
    pub interrupt: Arc<AtomicBool>,
    /// Whether the rows that `--out` would write are kept in the reply, when there is no `--out`.
    pub keeps_rows: bool,
}

/// What a command gives back.
#[derive(Default)]
pub struct Reply {
    /// What it would print with `--json`.
    pub json: Value,
    /// What it would print without.
    pub text: String,
    /// Why it would end with status 3.
    pub shortfall: Option<String>,
    /// What it solved.
    pub solutions: Vec<Arc<Saved>>,
    /// The NumPy type of its rows, if they are kept.
    pub row_type: Option<String>,
    /// Their bytes.
    pub rows: Vec<u8>,
}

/// A host, with the reply so far.
pub(crate) struct Hosted {
    pub host: Host,
    reply: Mutex<Reply>,
}

impl Hosted {
    pub fn new(host: Host) -> Self {
        Self { host, reply: Mutex::default() }
    }

    pub fn reply(&self) -> MutexGuard<'_, Reply> {
        self.reply.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_interrupted(&self) -> bool {
        self.host.interrupt.load(Ordering::Relaxed)
    }
}
