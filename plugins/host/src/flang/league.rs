//! Runs a kernel once for each team.
//!
//! libomp's own `teams` would not do: it cuts `num_teams` down to the number of processors, and has
//! no place inside the host's parallel regions.

use omptarget_plugin::batch::Geometry;

use super::libomp::libomp;
use super::loops::Share;
use super::shape::{Shape, Style, Wishes};
use super::team::Team;

/// Zero stands for no value.
fn stated(count: impl TryInto<i32>) -> Option<i32> {
    Some(count.try_into().unwrap_or(i32::MAX)).filter(|&count| count > 0)
}

pub fn run(style: Style, max_threads: i32, geometry: &Geometry, kernel: &(dyn Fn() + Sync)) {
    let omp = libomp();
    // flang leaves the `thread_limit` of a `teams` construct out of the launch.
    let other_limits = [max_threads, (omp.omp_get_teams_thread_limit)()].into_iter().filter_map(stated);
    let wishes = Wishes {
        teams: stated(geometry.teams[0]).or_else(|| stated((omp.omp_get_max_teams)())),
        thread_limit: stated(geometry.threads[0]).or_else(|| other_limits.min()),
        iterations: stated(geometry.trip_count),
    };
    let shape = Shape::choose(style, wishes, (omp.omp_get_max_threads)());
    let thread_limit = wishes.thread_limit.unwrap_or_else(|| (omp.omp_get_thread_limit)());
    let active_levels = (omp.omp_get_max_active_levels)();

    // A region starts as an initial thread does, whatever the thread that runs it is a part of.
    let run_team = |number: u64| {
        omp.alone(|| {
            let team = Team::starting_here(number as i32, shape.teams, thread_limit);
            (omp.omp_set_num_threads)(shape.threads);
            (omp.omp_set_max_active_levels)(team.outer_active_levels.saturating_add(active_levels));
            let outer = Team::set(Some(team));
            kernel();
            Team::set(outer);
        });
    };
    let teams = 0..shape.teams as u64;
    if shape.at_once == 1 {
        return teams.for_each(run_team);
    }
    omp.alone(|| {
        (omp.omp_set_max_active_levels)((omp.omp_get_active_level)() + 1);
        omp.parallel(shape.at_once, &|| Share::of_thread(0).of(teams.clone()).flatten().for_each(run_team));
    });
}
