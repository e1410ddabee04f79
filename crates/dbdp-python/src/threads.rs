//! Work on the package's own threads, without the interpreter's lock.

use std::sync::{Arc, Mutex, PoisonError};

use dbdp_cli::{Failure, Result};
use dbdp_problems::MAX_THREADS;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{raised, refused};

/// The pool of all cores, and the process that has its threads. A child of `fork` has none of them.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

fn pool(threads: Option<usize>) -> Result<Arc<ThreadPool>> {
    let start = |count| {
        let pool = ThreadPoolBuilder::new().num_threads(count).build();
        pool.map(Arc::new)
            .map_err(|error| Failure::Run(format!("cannot start the threads: {error}; ask for fewer")))
    };
    match (threads, &mut *POOL.lock().unwrap_or_else(PoisonError::into_inner)) {
        (Some(count), _) if (1..=MAX_THREADS.into()).contains(&count) => start(count),
        (Some(count), _) => Err(refused(format!("threads is {count}; choose from 1 to {MAX_THREADS}"))),
        (None, Some((owner, pool))) if *owner == std::process::id() => Ok(pool.clone()),
        (None, shared) => {
            let pool = start(0)?;
            // Dropping the parent's pool would signal threads that are not there.
            std::mem::forget(shared.replace((std::process::id(), pool.clone())));
            Ok(pool)
        }
    }
}

/// Does the work on this many threads of its own, or else on those that all calls share.
pub fn detached_on<T: Send>(
    py: Python,
    threads: Option<usize>,
    work: impl FnOnce() -> Result<T> + Send,
) -> PyResult<T> {
    let pool = pool(threads).map_err(raised)?;
    py.detach(|| pool.install(work)).map_err(raised)
}

pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    detached_on(py, None, work)
}
