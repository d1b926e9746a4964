//! The team that a thread belongs to, and the OpenMP routines whose results depend on it.
//!
//! On a thread without a team, as in a clang kernel in the same image, they return libomp's results.

use std::cell::Cell;
use std::ffi::c_int;

use super::libomp::libomp;

#[derive(Clone, Copy)]
pub struct Team {
    number: i32,
    pub count: i32,
    thread_limit: i32,
    /// How much of the thread limit is left for a parallel region that this thread starts.
    pub spare_threads: i32,
    /// The nesting levels that libomp counts outside the team. The program must not see them.
    outer_levels: i32,
    pub outer_active_levels: i32,
}

thread_local!(static CURRENT: Cell<Option<Team>> = const { Cell::new(None) });

impl Team {
    pub fn starting_here(number: i32, count: i32, thread_limit: i32) -> Self {
        let (outer_levels, outer_active_levels) =
            ((libomp().omp_get_level)(), (libomp().omp_get_active_level)());
        Self { number, count, thread_limit, spare_threads: thread_limit, outer_levels, outer_active_levels }
    }

    pub fn current() -> Option<Self> {
        CURRENT.get()
    }

    /// Returns the calling thread's previous team.
    pub fn set(team: Option<Self>) -> Option<Self> {
        CURRENT.replace(team)
    }

    /// The team as seen by each thread of a parallel region with `threads` threads.
    pub fn shared_among(self, threads: i32) -> Self {
        Self { spare_threads: (self.spare_threads / threads).max(1), ..self }
    }
}

pub fn replacement(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        // Without `use omp_lib`, a name ends in an underscore and an argument comes by reference.
        b"omp_get_ancestor_thread_num_" => ancestor_by_reference as _,
        b"omp_get_team_size_" => size_by_reference as _,
        b"omp_set_max_active_levels_" => set_max_active_levels_by_reference as _,
        _ => match name.strip_suffix(b"_").unwrap_or(name) {
            b"omp_get_team_num" => number as _,
            b"omp_get_num_teams" => count as _,
            b"omp_get_thread_limit" => thread_limit as _,
            b"omp_get_level" => level as _,
            b"omp_get_active_level" => active_level as _,
            b"omp_in_parallel" => in_parallel as _,
            b"omp_get_ancestor_thread_num" => ancestor as _,
            b"omp_get_team_size" => size as _,
            b"omp_get_max_active_levels" => max_active_levels as _,
            b"omp_set_max_active_levels" => set_max_active_levels as _,
            _ => return None,
        },
    })
}

pub extern "C" fn number() -> c_int {
    Team::current().map_or_else(|| (libomp().omp_get_team_num)(), |team| team.number)
}

pub extern "C" fn count() -> c_int {
    Team::current().map_or_else(|| (libomp().omp_get_num_teams)(), |team| team.count)
}

extern "C" fn thread_limit() -> c_int {
    Team::current().map_or_else(|| (libomp().omp_get_thread_limit)(), |team| team.thread_limit)
}

fn outer_levels() -> c_int {
    Team::current().map_or(0, |team| team.outer_levels)
}

fn outer_active_levels() -> c_int {
    Team::current().map_or(0, |team| team.outer_active_levels)
}

/// A negative level is invalid, and must stay invalid.
fn shifted(level: c_int, by: c_int) -> c_int {
    if level < 0 { level } else { level.saturating_add(by) }
}

extern "C" fn level() -> c_int {
    (libomp().omp_get_level)() - outer_levels()
}

extern "C" fn active_level() -> c_int {
    (libomp().omp_get_active_level)() - outer_active_levels()
}

extern "C" fn in_parallel() -> c_int {
    (active_level() > 0).into()
}

extern "C" fn ancestor(level: c_int) -> c_int {
    (libomp().omp_get_ancestor_thread_num)(shifted(level, outer_levels()))
}

extern "C" fn size(level: c_int) -> c_int {
    (libomp().omp_get_team_size)(shifted(level, outer_levels()))
}

extern "C" fn max_active_levels() -> c_int {
    (libomp().omp_get_max_active_levels)() - outer_active_levels()
}

extern "C" fn set_max_active_levels(levels: c_int) {
    (libomp().omp_set_max_active_levels)(shifted(levels, outer_active_levels()));
}

extern "C" fn ancestor_by_reference(level: &c_int) -> c_int {
    ancestor(*level)
}

extern "C" fn size_by_reference(level: &c_int) -> c_int {
    size(*level)
}

extern "C" fn set_max_active_levels_by_reference(levels: &c_int) {
    set_max_active_levels(*levels);
}
