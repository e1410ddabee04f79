//! Scratch space that threads borrow and give back.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Spare buffers. Kept across training steps, it makes about one for each thread and then
/// allocates no more. A buffer holds whatever its last user left, and clones start empty.
#[derive(Debug)]
pub struct Pool<T>(Mutex<Vec<T>>);

impl<T> Pool<T> {
    /// Runs `work` on a spare buffer, or on one from `make` if none is free.
    pub fn with<R>(&self, make: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let mut buffer = self.take().unwrap_or_else(make);
        let result = work(&mut buffer);
        self.give(buffer);
        result
    }

    pub(crate) fn take(&self) -> Option<T> {
        self.spares().pop()
    }

    pub(crate) fn give(&self, buffer: T) {
        self.spares().push(buffer);
    }

    fn spares(&self) -> MutexGuard<'_, Vec<T>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Default for Pool<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Clone for Pool<T> {
    fn clone(&self) -> Self {
        Self::default()
    }
}
