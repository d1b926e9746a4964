//! The calls with which clang's kernels start teams and threads, and divide loops among teams.

use std::slice;

use super::league;
use super::libomp::{Location, StaticInit, libomp};
use super::parallel::{self, Outlined};
use super::region::{self, Clauses};
use super::schedule::LoopPart;
use super::shape::if_specified;
use crate::call::{VariadicWords, variadic};

// libomp's numbers for schedules.
const STATIC_CHUNKS: i32 = 33;
const STATIC: i32 = 34;
const DISTRIBUTE_CHUNKS: i32 = 91;
const DISTRIBUTE_BLOCKS: i32 = 92;
/// `monotonic` and `nonmonotonic`.
const SCHEDULE_MODIFIERS: i32 = 3 << 29;

pub fn replacement(name: &[u8]) -> Option<*const ()> {
    macro_rules! static_init {
        ($name:ident, $bound:ty, $step:ty) => {{
            unsafe extern "C" fn init(
                location: Location,
                thread: i32,
                schedule: i32,
                is_last: &mut i32,
                lower: &mut $bound,
                upper: &mut $bound,
                stride: &mut $step,
                step: $step,
                chunk: $step,
            ) {
                let init: StaticInit<$bound, $step> = libomp().$name;
                let is_distribute = matches!(schedule, DISTRIBUTE_CHUNKS | DISTRIBUTE_BLOCKS);
                // For `distribute`, libomp gives the team's one thread every iteration, and tells its tools.
                let for_libomp = if is_distribute { STATIC } else { schedule };
                // SAFETY: the compiler made these arguments for libomp.
                unsafe { init(location, thread, for_libomp, is_last, lower, upper, stride, step, chunk) };
                if is_distribute {
                    let chunk = if schedule == DISTRIBUTE_CHUNKS { chunk.max(1) as u64 } else { 0 };
                    let bounds = distribute((*lower).into(), (*upper).into(), step.into(), chunk);
                    (*lower, *upper, *stride) = (bounds.lower as _, bounds.upper as _, bounds.stride as _);
                    *is_last = bounds.is_last.into();
                } else if is_cyclic_on_one_thread(schedule, chunk.into()) && *lower < *upper {
                    (*upper, *stride) = (*lower, step);
                }
            }
            init as _
        }};
    }
    Some(match name {
        b"__kmpc_push_num_teams" => push_num_teams as _,
        b"__kmpc_push_num_teams_51" => push_range_of_teams as _,
        b"__kmpc_push_num_threads" | b"__kmpc_push_num_threads_strict" => push_num_threads as _,
        b"__kmpc_fork_teams" => variadic!(omptarget_fork_teams),
        b"__kmpc_fork_call" => variadic!(omptarget_fork_call),
        b"__kmpc_fork_call_if" => fork_call_if as _,
        b"__kmpc_serialized_parallel" => serialized_parallel as _,
        b"__kmpc_for_static_init_4" => static_init!(__kmpc_for_static_init_4, i32, i32),
        b"__kmpc_for_static_init_4u" => static_init!(__kmpc_for_static_init_4u, u32, i32),
        b"__kmpc_for_static_init_8" => static_init!(__kmpc_for_static_init_8, i64, i64),
        b"__kmpc_for_static_init_8u" => static_init!(__kmpc_for_static_init_8u, u64, i64),
        _ => return None,
    })
}

/// libomp gives a lone thread the whole loop as one chunk. But here clang runs one iteration of each chunk:
///
/// ```c
/// #pragma omp teams distribute parallel for schedule(static, 1)
/// ```
fn is_cyclic_on_one_thread(schedule: i32, chunk: i64) -> bool {
    schedule & !SCHEDULE_MODIFIERS == STATIC_CHUNKS && chunk == 1 && (libomp().omp_get_num_threads)() == 1
}

extern "C" fn push_num_teams(_: Location, _thread: i32, num_teams: i32, thread_limit: i32) {
    region::set_clauses(Clauses { num_teams, thread_limit, ..Clauses::default() });
}

/// `num_teams(lower : upper)`
extern "C" fn push_range_of_teams(
    location: Location,
    thread: i32,
    _lower: i32,
    upper: i32,
    thread_limit: i32,
) {
    push_num_teams(location, thread, upper, thread_limit);
}

extern "C" fn push_num_threads(_: Location, _thread: i32, num_threads: i32) {
    region::set_clauses(Clauses { num_threads, ..Clauses::default() });
}

#[cfg_attr(target_arch = "powerpc64", unsafe(no_mangle))]
unsafe extern "C" fn omptarget_fork_teams(location: Location, count: i32, body: usize, words: VariadicWords) {
    let Clauses { num_teams, thread_limit, .. } = region::take_clauses();
    // SAFETY: the compiler passes an outlined function and its arguments.
    let body = unsafe { Outlined::new(body, words.take(count as usize)) };
    league::run_clang_teams(location, num_teams, thread_limit, &|| body.call());
}

#[cfg_attr(target_arch = "powerpc64", unsafe(no_mangle))]
unsafe extern "C" fn omptarget_fork_call(location: Location, count: i32, body: usize, words: VariadicWords) {
    // SAFETY: the compiler passes an outlined function and its arguments.
    let body = unsafe { Outlined::new(body, words.take(count as usize)) };
    parallel::run(location, if_specified(region::take_clauses().num_threads), &body);
}

unsafe extern "C" fn fork_call_if(
    location: Location,
    _count: i32,
    body: usize,
    condition: i32,
    shared: usize,
) {
    let num_threads = if_specified(region::take_clauses().num_threads);
    // SAFETY: the outlined function takes at most this one argument.
    let body = unsafe { Outlined::new(body, slice::from_ref(&shared).iter().copied()) };
    parallel::run(location, if condition == 0 { Some(1) } else { num_threads }, &body);
}

/// `parallel if(false)`. Its `num_threads` must not reach the next parallel region.
unsafe extern "C" fn serialized_parallel(location: Location, thread: i32) {
    region::take_clauses();
    // SAFETY: the compiler made these arguments for libomp.
    unsafe { (libomp().__kmpc_serialized_parallel)(location, thread) }
}

/// A team's first chunk of a loop. Both bounds are included.
struct Bounds {
    lower: i128,
    upper: i128,
    /// From one of its chunks to the next.
    stride: i128,
    is_last: bool,
}

/// The calling team's part of the loop from `lower` to `upper`.
fn distribute(lower: i128, upper: i128, step: i128, chunk: u64) -> Bounds {
    let count = ((upper - lower + step) / step).max(0) as u64;
    let (part, all) = (LoopPart::of_team(chunk), 0..count);
    let Some(piece) = part.piece_after(all.clone(), 0) else {
        return Bounds { lower: upper + step, upper, stride: step, is_last: false };
    };
    let value = |iteration: u64| lower + i128::from(iteration) * step;
    let stride = if chunk == 0 { count } else { chunk.saturating_mul(part.parts).min(count) };
    Bounds {
        lower: value(piece.start),
        upper: value(piece.end - 1),
        stride: i128::from(stride) * step,
        is_last: part.piece_after(all, count - 1).is_some(),
    }
}
