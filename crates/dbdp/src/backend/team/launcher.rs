//! What a launcher tells a process through its environment.

use std::env::var;

use crate::error::{LaunchError, Result};

/// The number of processes, as Open MPI, MPICH and Slurm's `srun` give it.
const SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Refuses a process that is one of several but has joined no team. Each would do the whole run, and write the same files.
pub fn check_alone() -> Result<()> {
    match SIZES.into_iter().find_map(|variable| Some((variable, var(variable).ok()?))) {
        Some((variable, ranks)) if ranks != "1" => Err(LaunchError::NoMpi { ranks, variable }.into()),
        _ => Ok(()),
    }
}

/// `mpirun` binds each rank to one core or socket unless it is told otherwise, and threads inherit that.
/// This gives a rank its share of the whole machine instead, as far as the system allows.
#[cfg(all(feature = "mpi", target_os = "linux"))]
pub fn unbind() -> Option<()> {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

    let is_chosen =
        ["hwloc_base_binding_policy", "hwloc_base_cpu_list", "rmaps_base_mapping_policy", "orte_rankfile"]
            .iter()
            .any(|key| var(format!("OMPI_MCA_{key}")).is_ok());
    let number = |name| var(name).ok()?.parse::<usize>().ok().filter(|_| !is_chosen);
    let (rank, ranks) = (number("OMPI_COMM_WORLD_LOCAL_RANK")?, number("OMPI_COMM_WORLD_LOCAL_SIZE")?);
    let (mut all, mut own) = (CpuSet::new(), CpuSet::new());
    (0..CpuSet::MAX_CPU).for_each(|core| all.set(core));
    // The system leaves out the cores that the job may not use.
    let allowed = sched_setaffinity(None, &all).and_then(|()| sched_getaffinity(None)).ok()?;
    let cores = Vec::from_iter((0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)));
    cores
        .get(rank * cores.len() / ranks..(rank + 1) * cores.len() / ranks)?
        .iter()
        .for_each(|&core| own.set(core));
    sched_setaffinity(None, &own).ok()
}
