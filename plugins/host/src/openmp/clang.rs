//! The calls with which clang's kernels start teams and threads, and divide loops that have a static schedule.

use std::slice;

use super::league;
use super::libomp::{Location, libomp};
use super::parallel::{self, Outlined};
use super::region::{self, Clauses};
use super::schedule::LoopPart;
use super::shape::if_specified;
use crate::call::{VariadicWords, variadic};

// libomp's numbers for schedules. The others that come here are `schedule(static, chunk)`, with or without `simd`.
const STATIC_BLOCKS: i32 = 34;
const DISTRIBUTE_CHUNKS: i32 = 91;
const DISTRIBUTE_BLOCKS: i32 = 92;
/// `monotonic` and `nonmonotonic`.
const SCHEDULE_MODIFIERS: i32 = 3 << 29;

pub fn replacement(name: &[u8]) -> Option<*const ()> {
    macro_rules! static_init {
        ($bound:ty, $step:ty) => {{
            extern "C" fn init(
                _: Location,
                _thread: i32,
                schedule: i32,
                is_last: &mut i32,
                lower: &mut $bound,
                upper: &mut $bound,
                stride: &mut $step,
                step: $step,
                chunk: $step,
            ) {
                let part = part_of_loop(schedule, chunk.max(1) as u64);
                let bounds = first_chunk(part, (*lower).into(), (*upper).into(), step.into());
                (*lower, *upper, *stride) = (bounds.lower as _, bounds.upper as _, bounds.stride as _);
                *is_last = bounds.is_last.into();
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
        b"__kmpc_for_static_init_4" => static_init!(i32, i32),
        b"__kmpc_for_static_init_4u" => static_init!(u32, i32),
        b"__kmpc_for_static_init_8" => static_init!(i64, i64),
        b"__kmpc_for_static_init_8u" => static_init!(u64, i64),
        b"__kmpc_for_static_fini" => static_fini as _,
        _ => return None,
    })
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
    league::run_clang_teams(location, num_teams, thread_limit, move || body.call());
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

extern "C" fn static_fini() {}

/// libomp would know nothing of the teams. It would also give a lone thread the whole loop as one chunk, and here
/// clang runs only one iteration of each:
///
/// ```c
/// #pragma omp teams distribute parallel for schedule(static, 1)
/// ```
fn part_of_loop(schedule: i32, chunk: u64) -> LoopPart {
    match schedule & !SCHEDULE_MODIFIERS {
        DISTRIBUTE_BLOCKS => LoopPart::of_team(0),
        DISTRIBUTE_CHUNKS => LoopPart::of_team(chunk),
        STATIC_BLOCKS => LoopPart::of_thread(0),
        _ => LoopPart::of_thread(chunk),
    }
}

/// A team's or thread's first chunk of a loop. Both bounds are included.
struct Bounds {
    lower: i128,
    upper: i128,
    /// From one of its chunks to the next.
    stride: i128,
    is_last: bool,
}

fn first_chunk(part: LoopPart, lower: i128, upper: i128, step: i128) -> Bounds {
    let count = ((upper - lower + step) / step).max(0) as u64;
    let (all, chunk) = (0..count, part.chunk);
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
