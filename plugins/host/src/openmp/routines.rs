//! The OpenMP routines whose results depend on the team or the task.

use std::ffi::c_int;

use super::libomp::{FORWARDED, libomp};
use super::region::team;

pub fn replacement(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        // Without `use omp_lib`, a name ends in an underscore and an argument comes by reference.
        b"omp_get_ancestor_thread_num_" => ancestor_by_reference as _,
        b"omp_get_team_size_" => size_by_reference as _,
        b"omp_set_max_active_levels_" => set_max_active_levels_by_reference as _,
        b"omp_set_nested" => set_nested as _,
        _ => match name.strip_suffix(b"_").unwrap_or(name) {
            b"omp_get_team_num" => team_number as _,
            b"omp_get_num_teams" => team_count as _,
            b"omp_get_thread_limit" => thread_limit as _,
            b"omp_get_level" => level as _,
            b"omp_get_active_level" => active_level as _,
            b"omp_in_parallel" => in_parallel as _,
            b"omp_get_ancestor_thread_num" => ancestor as _,
            b"omp_get_team_size" => size as _,
            b"omp_get_max_active_levels" => max_active_levels as _,
            b"omp_set_max_active_levels" => set_max_active_levels as _,
            b"omp_get_nested" => nested as _,
            _ => return forwarder(name),
        },
    })
}

fn forwarder(name: &[u8]) -> Option<*const ()> {
    extern "C" fn forward<const INDEX: usize>(first: usize, second: usize) -> usize {
        team();
        let routine = libomp().forwarded[INDEX].expect("an image imports only what its libomp has");
        // SAFETY: these are the caller's own arguments. None of the routines takes more, or floating point.
        unsafe { routine(first, second) }
    }
    macro_rules! instances {
        ($($index:literal)*) => { [$(forward::<$index> as *const ()),*] };
    }
    let instances: [_; FORWARDED.len()] = instances!(0 1 2 3 4 5 6 7 8 9);
    FORWARDED.iter().position(|routine| routine.as_bytes() == name).map(|index| instances[index])
}

extern "C" fn team_number() -> c_int {
    team().number
}

extern "C" fn team_count() -> c_int {
    team().count
}

extern "C" fn thread_limit() -> c_int {
    team().thread_limit
}

/// A negative level is invalid, and must stay invalid.
fn shifted(level: c_int, by: c_int) -> c_int {
    if level < 0 { level } else { level.saturating_add(by) }
}

extern "C" fn level() -> c_int {
    team().level()
}

extern "C" fn active_level() -> c_int {
    let outer = team().outer_active_levels;
    (libomp().omp_get_active_level)() - outer
}

extern "C" fn in_parallel() -> c_int {
    (active_level() > 0).into()
}

extern "C" fn ancestor(level: c_int) -> c_int {
    (libomp().omp_get_ancestor_thread_num)(shifted(level, team().outer_levels))
}

extern "C" fn size(level: c_int) -> c_int {
    (libomp().omp_get_team_size)(shifted(level, team().outer_levels))
}

extern "C" fn max_active_levels() -> c_int {
    team().max_active_levels()
}

extern "C" fn set_max_active_levels(levels: c_int) {
    (libomp().omp_set_max_active_levels)(shifted(levels, team().outer_active_levels));
}

extern "C" fn nested() -> c_int {
    (max_active_levels() > 1).into()
}

extern "C" fn set_nested(is_nested: c_int) {
    set_max_active_levels(if is_nested == 0 { 1 } else { c_int::MAX });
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
