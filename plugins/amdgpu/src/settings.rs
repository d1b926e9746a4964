//! The variables that steer AMD GPUs. They have the names and meaning that LLVM gives them.

use std::time::Duration;

use omptarget_gpu::settings::variable;
use omptarget_plugin::variables::{Count, Size, Switch};

pub struct Settings {
    pub teams_per_unit: u32,
    /// The most hardware queues that a GPU gets, and the packets in each.
    pub rings: usize,
    pub ring_size: u32,
    pub staged_copy: usize,
    pub initial_signals: u32,
    /// How long a wait spins before it sleeps.
    pub spin: Duration,
    /// Leave mapped data on the host wherever kernels can reach it, and not only on an APU.
    pub prefers_zero_copy: bool,
}

impl Settings {
    pub fn read() -> Self {
        let count = |name: &str, range| variable(&format!("LIBOMPTARGET_AMDGPU_{name}"), Count(range));
        Self {
            teams_per_unit: count("TEAMS_PER_CU", 1..=1 << 16).unwrap_or(4),
            rings: count("NUM_HSA_QUEUES", 1..=1024).unwrap_or(4) as usize,
            ring_size: count("HSA_QUEUE_SIZE", 1..=1 << 30).unwrap_or(512).next_power_of_two(),
            staged_copy: variable("LIBOMPTARGET_AMDGPU_MAX_ASYNC_COPY_BYTES", Size).unwrap_or(1 << 20),
            initial_signals: count("NUM_INITIAL_HSA_SIGNALS", 0..=1 << 16).unwrap_or(0),
            spin: Duration::from_micros(count("STREAM_BUSYWAIT", 0..=u32::MAX).unwrap_or(20_000).into()),
            prefers_zero_copy: variable("OMPX_APU_MAPS", Switch).unwrap_or(false),
        }
    }
}
