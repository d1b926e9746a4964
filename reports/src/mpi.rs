//! This process's place in an MPI job, from what its launcher puts in the environment.

use std::env;

/// The variables for a process's rank and for the job's size. An MPI's own come before the scheduler's,
/// under which it may have been started.
const RANKS: [(&str, Option<&str>); 5] = [
    ("OMPI_COMM_WORLD_RANK", Some("OMPI_COMM_WORLD_SIZE")),
    ("PMI_RANK", Some("PMI_SIZE")),
    ("PALS_RANKID", None),
    ("SLURM_PROCID", Some("SLURM_STEP_NUM_TASKS")),
    ("PMIX_RANK", None),
];

/// Those for its rank among the processes on its machine: Open MPI's, MPICH's, MVAPICH's, Cray's and Slurm's.
const LOCAL_RANKS: [&str; 5] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];

fn number(name: &str) -> Option<u32> {
    env::var(name).ok()?.trim().parse().ok()
}

/// `None` unless there may be other ranks.
pub fn rank() -> Option<u32> {
    let (rank, size) = RANKS.iter().find_map(|&(rank, size)| Some((number(rank)?, size)))?;
    (rank > 0 || size.is_none_or(|size| number(size) > Some(1))).then_some(rank)
}

pub fn local_rank() -> Option<u32> {
    LOCAL_RANKS.into_iter().find_map(number)
}
