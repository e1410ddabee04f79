//! The processes that share one run.

mod launcher;
#[cfg_attr(feature = "mpi", path = "mpi.rs")]
#[cfg_attr(not(feature = "mpi"), path = "no_mpi.rs")]
mod link;
mod sum;

use rayon::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, LaunchError, Result};

/// The ranks of an MPI job, or this process by itself.
///
/// Between [`join`](Self::join) and [`leave`](Self::leave), every solve and every estimate of a cost
/// shares its samples among the ranks. All ranks must then make the same calls in the same order,
/// one at a time, and all get the bits that one process would.
///
/// ```
/// use dbdp::{Basis, Dbdp, Gaussian, Kolmogorov, Spde, Team};
///
/// let team = Team::join()?;
/// let problem = Kolmogorov::new(Spde::new(&Basis::euclidean(1)?), Gaussian::at(&[0.0]), 1.0);
/// let solution = Dbdp::new().solve(&problem.terminal(|x| x.norm_squared()))?;
/// team.leave();
/// if team.is_lead() {
///     assert!((solution.value() - 1.0).abs() < 1e-3);
/// }
/// # Ok::<(), dbdp::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Team {
    rank: usize,
    size: usize,
}

impl Team {
    const ALONE: Self = Self { rank: 0, size: 1 };

    /// Joins the job, if `mpirun` or `srun` started this process. That needs the `mpi` feature.
    /// Call it before any thread starts, since it frees a rank that `mpirun` has bound to one core.
    ///
    /// A rank that exits before it [leaves](Self::leave) ends the whole job, so none waits for it.
    pub fn join() -> Result<Self> {
        link::open().map(|()| Self::current())
    }

    /// The team that this process has joined and not left, or else a team of one.
    pub fn current() -> Self {
        link::place().map_or(Self::ALONE, |[rank, size]| Self { rank, size })
    }

    /// Waits until every rank leaves. The process is then by itself for good.
    pub fn leave(self) {
        link::close();
    }

    /// The number of this process, from 0.
    pub fn rank(self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn size(self) -> usize {
        self.size
    }

    /// Whether this is rank 0, which prints and writes for all.
    pub fn is_lead(self) -> bool {
        self.rank == 0
    }

    /// Whether it is so on any rank.
    pub fn any(self, is_so: bool) -> bool {
        self.counts(is_so.into()).contains(&1)
    }

    /// Each rank's count.
    fn counts(self, mine: usize) -> Vec<usize> {
        if self.size == 1 {
            return vec![mine];
        }
        link::gather(&[mine as f64], &vec![1; self.size]).into_iter().map(|count| count as usize).collect()
    }

    /// Every rank's numbers, in the order of the ranks.
    pub(crate) fn gather(self, mine: Vec<f64>) -> Vec<f64> {
        if self.size == 1 { mine } else { link::gather(&mine, &self.counts(mine.len())) }
    }

    /// The lead's value, on every rank.
    pub(crate) fn leads<T: Serialize + DeserializeOwned>(self, value: T) -> Result<T> {
        if self.size == 1 {
            return Ok(value);
        }
        let unsendable =
            |error: serde_json::Error| Error::from(LaunchError::Unsendable { cause: error.to_string() });
        let text = if self.is_lead() { serde_json::to_vec(&value).map_err(unsendable)? } else { Vec::new() };
        let text = link::broadcast(text);
        if self.is_lead() { Ok(value) } else { serde_json::from_slice(&text).map_err(unsendable) }
    }

    /// Refuses a run unless every rank was given the same `task`.
    pub(crate) fn check_same(self, task: &impl Serialize) -> Result<()> {
        if self.size == 1 {
            return Ok(());
        }
        let text = serde_json::to_string(task).ok();
        if self.any(self.leads(text.clone())? != text) {
            return Err(LaunchError::RanksDiffer.into());
        }
        Ok(())
    }

    /// Makes the parts `0..count` on every thread of every rank. The lead takes them in order, and
    /// each thread holds only one at a time.
    pub fn in_order<E: Send>(
        self,
        count: usize,
        make: impl Fn(usize) -> std::result::Result<Vec<u8>, E> + Sync,
        mut take: impl FnMut(&[u8]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let at_once = self.size * rayon::current_num_threads();
        for first in (0..count).step_by(at_once) {
            let round = first..count.min(first + at_once);
            let mine = round.clone().into_par_iter().skip(self.rank).step_by(self.size);
            let mut mine = mine.map(&make).collect::<Vec<_>>().into_iter();
            if !self.is_lead() {
                mine.try_for_each(|part| part.map(|part| link::send_to_lead(&part)))?;
                continue;
            }
            for maker in round.map(|index| index % self.size) {
                let own = if maker == 0 { mine.next() } else { None };
                take(&own.unwrap_or_else(|| Ok(link::receive(maker)))?)?;
            }
        }
        Ok(())
    }
}
