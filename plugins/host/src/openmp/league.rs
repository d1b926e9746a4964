//! The `teams` construct, for clang and flang alike.
//!
//! The threads of one parallel region run the teams, each in a serialized parallel region of its own.

use omptarget_plugin::batch::Launch;

use super::libomp::{Location, UNKNOWN_LOCATION, libomp};
use super::region::{self, Running};
use super::schedule::LoopPart;
use super::shape::{Requested, Shape, if_specified};
use super::team::{Cores, Team};
use super::{cores, shape};
use crate::kernel::{ExecMode, FlangEnvironment};

/// A flang kernel is the code of one team.
pub fn run_flang_kernel(environment: FlangEnvironment, launch: &Launch, kernel: &(dyn Fn(&Launch) + Sync)) {
    let (geometry, running) = (&launch.geometry, Running::on_this_thread());
    // flang leaves the `thread_limit` of a `teams` construct out of the launch.
    let other_limits = [environment.max_threads, libomp().teams_thread_limit()].map(if_specified);
    let requested = Requested {
        teams: if_specified(geometry.teams[0]),
        thread_limit: if_specified(geometry.threads[0]).or(other_limits.into_iter().flatten().min()),
        iterations: if_specified(geometry.trip_count),
    };
    run(UNKNOWN_LOCATION, environment.mode, requested, move || running.launch().into_iter().for_each(kernel));
}

/// clang's kernel passes the code of one team, and does not say whether that is all one parallel region.
pub fn run_clang_teams(location: Location, num_teams: i32, thread_limit: i32, body: impl Fn() + Sync) {
    let geometry = Running::on_this_thread().launch().map(|launch| launch.geometry).unwrap_or_default();
    let mut requested = Requested {
        teams: if_specified(num_teams),
        thread_limit: if_specified(thread_limit).or_else(|| if_specified(libomp().teams_thread_limit())),
        iterations: if_specified(geometry.trip_count),
    };
    // The launch has the `num_threads` of a combined construct, where it is less than the thread limit:
    // #pragma omp target teams distribute parallel for num_threads(4)
    let is_num_threads = |&threads: &i32| threads != thread_limit && (2..shape::GPU_SIZED).contains(&threads);
    let num_threads = if_specified(geometry.threads[0]).filter(is_num_threads);
    requested.thread_limit = [requested.thread_limit, num_threads].into_iter().flatten().min();
    run(location, if num_threads.is_some() { ExecMode::Spmd } else { ExecMode::Generic }, requested, body);
}

fn run(location: Location, mode: ExecMode, mut requested: Requested, body: impl Fn() + Sync) {
    let (omp, region, running) = (libomp(), region::team(), Running::on_this_thread());
    requested.teams = requested.teams.or_else(|| if_specified(omp.max_teams()));
    let (thread_limit, is_in_league) =
        (requested.thread_limit.unwrap_or(region.thread_limit), requested.teams != Some(1));
    let max_active_levels = region.max_active_levels();

    // The number of teams must not depend on what else is running.
    let mut shape = Shape::choose(mode, requested, (omp.omp_get_max_threads)());
    let (mut cores, mut _reservation) = (region.cores, None);
    if let (Cores::ToReserve { host_threads }, 2..) = (cores, shape.concurrent_teams) {
        let reservation = cores::reserve(shape.concurrent_teams * shape.threads, host_threads);
        shape = Shape::choose(mode, Requested { teams: Some(shape.teams), ..requested }, reservation.threads);
        (cores, _reservation) = (Cores::Reserved, Some(reservation));
    }

    // By value, so that another thread finds what it needs in few cache lines.
    let run_teams = move |part: LoopPart| {
        omp.serialized(|| {
            let team = Team { count: shape.teams, cores, is_in_league, ..region };
            let team = team.start_here(shape.threads, thread_limit, max_active_levels);
            for number in part.piece_after(0..shape.teams as u64, 0).unwrap_or_default() {
                region::as_member(running, Team { number: number as i32, ..team }, &body);
            }
        });
    };
    if shape.concurrent_teams == 1 {
        return run_teams(LoopPart::WHOLE);
    }
    let outer_limit = (omp.omp_get_max_active_levels)();
    (omp.omp_set_max_active_levels)(region.outer_active_levels + 1);
    omp.parallel(location, shape.concurrent_teams, move || run_teams(LoopPart::of_thread(0)));
    (omp.omp_set_max_active_levels)(outer_limit);
}
