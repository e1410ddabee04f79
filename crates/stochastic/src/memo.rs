//! Operators that depend on a step's length, kept because a solve asks for each again and again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use hilbert::Operator;

/// The cost of all kept operators, about 12 bytes each, past which those that nobody holds are forgotten.
const REMEMBERED: usize = 1 << 22;

/// What keeping an operator costs at the least, in the same units.
const OVERHEAD: usize = 1000;

/// A list of operators for each step length. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Memo(Arc<Mutex<BTreeMap<(u64, usize), Operator>>>);

impl Memo {
    /// The first `N` operators for the length `h`, from `compute` unless they are known.
    pub fn get<const N: usize>(&self, h: f64, compute: impl FnOnce() -> [Operator; N]) -> [Operator; N] {
        let (key, known) = (|i| (h.to_bits(), i), || self.0.lock().unwrap_or_else(PoisonError::into_inner));
        let found: Vec<_> = known().range(key(0)..key(N)).map(|(_, operator)| operator.clone()).collect();
        found.try_into().unwrap_or_else(|_| {
            let (new, mut known) = (compute(), known());
            if known.len() * new.iter().map(Operator::cost).fold(OVERHEAD, usize::max) > REMEMBERED {
                known.retain(|_, operator| operator.is_shared());
            }
            // One that is in use stays, so that graphs see its uses to be equal whatever threads do.
            std::array::from_fn(|i| known.entry(key(i)).or_insert_with(|| new[i].clone()).clone())
        })
    }
}
