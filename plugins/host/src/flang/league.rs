//! Runs a kernel once for each team.
//!
//! libomp's own `teams` does not work here: it limits `num_teams` to the number of processors, and cannot be
//! used inside a host parallel region.

use omptarget_plugin::batch::Geometry;

use super::libomp::libomp;
use super::loops::LoopPart;
use super::shape::{ExecMode, Requested, Shape};
use super::team::Team;

/// Zero means that the program gave no value.
fn if_specified(count: impl TryInto<i32>) -> Option<i32> {
    Some(count.try_into().unwrap_or(i32::MAX)).filter(|&count| count > 0)
}

pub fn run(mode: ExecMode, max_threads: i32, geometry: &Geometry, kernel: &(dyn Fn() + Sync)) {
    let omp = libomp();
    // flang leaves the `thread_limit` of a `teams` construct out of the launch.
    let other_limits = [max_threads, (omp.omp_get_teams_thread_limit)()].into_iter().filter_map(if_specified);
    let requested = Requested {
        teams: if_specified(geometry.teams[0]).or_else(|| if_specified((omp.omp_get_max_teams)())),
        thread_limit: if_specified(geometry.threads[0]).or_else(|| other_limits.min()),
        iterations: if_specified(geometry.trip_count),
    };
    let shape = Shape::choose(mode, requested, (omp.omp_get_max_threads)());
    let thread_limit = requested.thread_limit.unwrap_or_else(|| (omp.omp_get_thread_limit)());
    let active_levels = (omp.omp_get_max_active_levels)();

    // Each team starts like an initial thread, even if the thread that runs it is inside a parallel region.
    let run_team = |number: u64| {
        omp.serialized(|| {
            let team = Team::starting_here(number as i32, shape.teams, thread_limit);
            (omp.omp_set_num_threads)(shape.threads);
            (omp.omp_set_max_active_levels)(team.outer_active_levels.saturating_add(active_levels));
            let outer = Team::set(Some(team));
            kernel();
            Team::set(outer);
        });
    };
    let teams = 0..shape.teams as u64;
    if shape.concurrent_teams == 1 {
        return teams.for_each(run_team);
    }
    omp.serialized(|| {
        (omp.omp_set_max_active_levels)((omp.omp_get_active_level)() + 1);
        omp.parallel(shape.concurrent_teams, &|| {
            LoopPart::of_thread(0).of(teams.clone()).flatten().for_each(run_team)
        });
    });
}
