//! The messages between ranks. MPI itself ends the job if one of them fails.

use std::sync::{Mutex, MutexGuard, PoisonError};

use mpi::datatype::{Partition, PartitionMut};
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Destination, Root, Source};
use mpi::{Count, Rank, Threading};

use crate::error::{LaunchError, Result};

/// Launchers set one of these. Without one, MPI would spend a third of a second starting a job of one.
const LAUNCHED: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"];

/// The most bytes in one message, whose length MPI counts in 32 bits.
const LONGEST: usize = 1 << 30;

/// Dropping it waits for all ranks. A static is never dropped, so a rank that fails does not wait.
static UNIVERSE: Mutex<Option<Universe>> = Mutex::new(None);

fn universe() -> MutexGuard<'static, Option<Universe>> {
    UNIVERSE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The lock keeps to the one call at a time that MPI was promised.
fn with_world<T>(work: impl FnOnce(SimpleCommunicator) -> T) -> T {
    work(universe().as_ref().expect("a team is not used after it is left").world())
}

pub fn open() -> Result<()> {
    let mut universe = universe();
    if universe.is_some() {
        return Ok(());
    }
    if LAUNCHED.iter().all(|name| std::env::var_os(name).is_none()) {
        return super::launcher::check_alone();
    }
    #[cfg(target_os = "linux")]
    super::launcher::unbind();
    // The solver runs on whichever of rayon's threads is free.
    let (started, granted) =
        mpi::initialize_with_threading(Threading::Serialized).ok_or(LaunchError::JoinedBefore)?;
    if granted < Threading::Serialized {
        return Err(LaunchError::Threading { granted: format!("{granted:?}") }.into());
    }
    *universe = Some(started);
    Ok(())
}

pub fn close() {
    *universe() = None;
}

/// This rank, and the number of ranks.
pub fn place() -> Option<[usize; 2]> {
    universe().as_ref().map(|universe| [universe.world().rank(), universe.world().size()].map(|n| n as usize))
}

/// The counts and the offsets of parts that lie end to end.
fn layout(counts: &[usize]) -> [Vec<Count>; 2] {
    let narrow = |count: usize| Count::try_from(count).expect("the settings keep sums below 2³¹ numbers");
    let offsets = (0..counts.len()).map(|rank| narrow(counts[..rank].iter().sum()));
    [counts.iter().copied().map(narrow).collect(), offsets.collect()]
}

/// Every rank's numbers, of which each has its count.
pub fn gather(mine: &[f64], counts: &[usize]) -> Vec<f64> {
    let (mut all, [counts, offsets]) = (vec![0.0; counts.iter().sum()], layout(counts));
    with_world(|world| {
        world.all_gather_varcount_into(mine, &mut PartitionMut::new(&mut all[..], counts, offsets))
    });
    all
}

/// Sends each rank its count of `outgoing`, and receives its count from each.
pub fn exchange(outgoing: &[f64], sent: &[usize], received: &[usize]) -> Vec<f64> {
    let mut incoming = vec![0.0; received.iter().sum()];
    let ([sent, from], [received, to]) = (layout(sent), layout(received));
    with_world(|world| {
        world.all_to_all_varcount_into(
            &Partition::new(outgoing, sent, from),
            &mut PartitionMut::new(&mut incoming[..], received, to),
        )
    });
    incoming
}

/// The lead's bytes.
pub fn broadcast(mut bytes: Vec<u8>) -> Vec<u8> {
    with_world(|world| {
        let (lead, mut length) = (world.process_at_rank(0), bytes.len());
        lead.broadcast_into(&mut length);
        bytes.resize(length, 0);
        bytes.chunks_mut(LONGEST).for_each(|part| lead.broadcast_into(part));
        bytes
    })
}

pub fn send_to_lead(bytes: &[u8]) {
    with_world(|world| {
        let lead = world.process_at_rank(0);
        // Waiting for the lead keeps a fast rank from filling its memory.
        lead.synchronous_send(&bytes.len());
        bytes.chunks(LONGEST).for_each(|part| lead.send(part));
    })
}

pub fn receive(rank: usize) -> Vec<u8> {
    with_world(|world| {
        let sender = world.process_at_rank(rank as Rank);
        let mut bytes = vec![0; sender.receive::<usize>().0];
        bytes.chunks_mut(LONGEST).for_each(|part| _ = sender.receive_into(part));
        bytes
    })
}
