//! What a thread knows about its team, beyond what libomp does.

use super::libomp::libomp;

/// What a region takes over from the task that launched it.
#[derive(Clone, Copy)]
pub struct Inherited {
    max_threads: i32,
    thread_limit: i32,
    max_active_levels: i32,
    /// The threads of the host parallel regions around the launch.
    pub host_threads: i32,
}

impl Inherited {
    pub fn from_this_thread() -> Self {
        let omp = libomp();
        let sizes = (1..=(omp.omp_get_level)()).map(|level| (omp.omp_get_team_size)(level));
        Self {
            max_threads: (omp.omp_get_max_threads)(),
            thread_limit: (omp.omp_get_thread_limit)(),
            max_active_levels: (omp.omp_get_max_active_levels)(),
            host_threads: sizes.fold(1, i32::saturating_mul),
        }
    }

    /// For a helper thread, whose team does no work of the program's own.
    pub fn without_host_team(self) -> Self {
        Self { host_threads: 1, ..self }
    }
}

/// Whether a thread must reserve cores before it starts more threads.
#[derive(Clone, Copy)]
pub enum Cores {
    ToReserve { host_threads: i32 },
    Reserved,
}

#[derive(Clone, Copy)]
pub struct Team {
    pub number: i32,
    pub count: i32,
    pub thread_limit: i32,
    /// How much of the thread limit is left for a parallel region that this thread starts.
    pub spare_threads: i32,
    /// The nesting levels that libomp counts outside the team. The program must not see them.
    pub outer_levels: i32,
    pub outer_active_levels: i32,
    pub cores: Cores,
    /// It is one of the teams of a `teams` construct that does not say `num_teams(1)`.
    pub is_in_league: bool,
}

impl Team {
    /// For device code outside a region, such as a constructor. It gets libomp's answers.
    pub const OF_HOST: Self = Self {
        number: 0,
        count: 1,
        thread_limit: i32::MAX,
        spare_threads: i32::MAX,
        outer_levels: 0,
        outer_active_levels: 0,
        cores: Cores::Reserved,
        is_in_league: false,
    };

    /// The team of a region's initial thread, which has just entered a serialized parallel region.
    pub fn of_region(inherited: Inherited) -> Self {
        let Inherited { max_threads, thread_limit, max_active_levels, host_threads } = inherited;
        let cores = Cores::ToReserve { host_threads };
        Self { cores, ..Self::OF_HOST }.start_here(max_threads, thread_limit, max_active_levels)
    }

    /// Makes the calling thread's serialized parallel region this team's level 0.
    pub fn start_here(self, max_threads: i32, thread_limit: i32, max_active_levels: i32) -> Self {
        let omp = libomp();
        let (outer_levels, outer_active_levels) = ((omp.omp_get_level)(), (omp.omp_get_active_level)());
        // Setting the same number again could make libomp give up threads that it keeps ready.
        if (omp.omp_get_max_threads)() != max_threads {
            (omp.omp_set_num_threads)(max_threads);
        }
        (omp.omp_set_max_active_levels)(outer_active_levels.saturating_add(max_active_levels));
        Self { thread_limit, spare_threads: thread_limit, outer_levels, outer_active_levels, ..self }
    }

    /// The team as seen by each thread of a parallel region with `threads` threads.
    pub fn shared_among(self, threads: i32) -> Self {
        let cores = if threads > 1 { Cores::Reserved } else { self.cores };
        Self { spare_threads: (self.spare_threads / threads).max(1), cores, ..self }
    }

    pub fn level(self) -> i32 {
        (libomp().omp_get_level)() - self.outer_levels
    }

    pub fn max_active_levels(self) -> i32 {
        (libomp().omp_get_max_active_levels)() - self.outer_active_levels
    }
}
