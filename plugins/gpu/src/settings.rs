//! The variables that steer every GPU. They have the meaning that LLVM gives them.

use omptarget_plugin::log;
use omptarget_plugin::variables::{self, Count, Format, Level, Size, Switch};
use once_cell::race::OnceBox;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub max_teams: u32,
    pub max_threads: u32,
    /// A short loop is spread over more teams, down to this many threads in each.
    pub low_trip_threads: u32,
    /// A long loop gets no more teams than the default.
    pub reuses_teams: bool,
    pub group_memory: u32,
    pub stack: Option<usize>,
    pub heap: Option<usize>,
    pub debug_bits: u32,
}

pub fn variable<F: Format>(name: &str, format: F) -> Option<F::Value> {
    variables::read(name, &format, log::warning)
}

pub fn settings() -> &'static Settings {
    static SETTINGS: OnceBox<Settings> = OnceBox::new();
    SETTINGS.get_or_init(|| Box::new(Settings::read()))
}

impl Settings {
    pub(crate) const DEFAULT: Self = Self {
        max_teams: u32::MAX,
        max_threads: u32::MAX,
        low_trip_threads: 32,
        reuses_teams: true,
        group_memory: 0,
        stack: None,
        heap: None,
        debug_bits: 0,
    };

    fn read() -> Self {
        let count = |name| variable(name, Count(0..=u32::MAX)).filter(|&count| count > 0);
        let default = Self::DEFAULT;
        Self {
            max_teams: count("OMP_NUM_TEAMS").unwrap_or(default.max_teams),
            max_threads: count("OMP_TEAMS_THREAD_LIMIT").unwrap_or(default.max_threads),
            low_trip_threads: count("LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT")
                .unwrap_or(default.low_trip_threads),
            reuses_teams: variable("LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT", Switch)
                .unwrap_or(default.reuses_teams),
            group_memory: variable("LIBOMPTARGET_SHARED_MEMORY_SIZE", Size)
                .map_or(default.group_memory, |size| size.try_into().unwrap_or(u32::MAX)),
            stack: variable("LIBOMPTARGET_STACK_SIZE", Size),
            heap: variable("LIBOMPTARGET_HEAP_SIZE", Size),
            debug_bits: variable("LIBOMPTARGET_DEVICE_RTL_DEBUG", Level).unwrap_or(default.debug_bits),
        }
    }
}
