//! The device runtime that flang's kernels call. flang compiles for a CPU device as it does for a GPU, and LLVM
//! has these routines only for GPUs. The runtime exports their names, so that images link.
//!
//! flang passes the body of a loop as a function of the iteration number. `plugins/host/flang_loops.ll` has the
//! loop routines once more, in a form that flang can inline. Both get their iterations from `next_iterations`.

use std::ffi::{CStr, c_int};
use std::ops::Range;

use super::libomp::{Location, libomp};
use super::parallel::{self, Outlined};
use super::region;
use super::schedule::LoopPart;
use super::shape::if_specified;

/// What an image's imports reveal about its `do` loops. flang passes neither `ordered` nor `nowait` to the
/// runtime.
#[derive(Clone, Copy)]
pub struct Hints {
    may_be_ordered: bool,
    may_be_cancelled: bool,
}

impl Hints {
    pub fn of(imports: &[&CStr]) -> Self {
        Self {
            may_be_ordered: imports.contains(&c"__kmpc_ordered"),
            may_be_cancelled: imports.contains(&c"__kmpc_cancel"),
        }
    }
}

pub fn replacement(name: &[u8], hints: Hints) -> Option<*const ()> {
    match (hints.may_be_ordered, hints.may_be_cancelled) {
        (false, false) => Runtime::<false, false>::routine(name),
        (false, true) => Runtime::<false, true>::routine(name),
        (true, false) => Runtime::<true, false>::routine(name),
        (true, true) => Runtime::<true, true>::routine(name),
    }
}

/// -1 tells the calling thread to run the team's code. No other thread enters a kernel here.
extern "C" fn start_team() -> c_int {
    -1
}

extern "C" fn end_team() {}

/// `__kmpc_parallel_60` has one more argument than `__kmpc_parallel_51`: whether `num_threads` is strict.
unsafe extern "C" fn parallel_region(
    location: Location,
    _thread: i32,
    condition: i32,
    num_threads: i32,
    _proc_bind: i32,
    body: usize,
    _gpu_wrapper: usize,
    arguments: *const usize,
    count: usize,
) {
    // SAFETY: the compiler passes an outlined function and that many arguments.
    let body = unsafe { Outlined::new(body, (0..count).map(|index| *arguments.add(index))) };
    parallel::run(location, if condition == 0 { Some(1) } else { if_specified(num_threads) }, &body);
}

/// Programs hold these numbers and the layout of [`Loop`], if they were built with the bitcode.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
enum Construct {
    Do = 0,
    Distribute = 1,
    DistributeParallelDo = 2,
}

/// One thread's way through a loop.
#[repr(C)]
struct Loop {
    construct: Construct,
    count: u64,
    team_chunk: u64,
    thread_chunk: u64,
    /// The iterations to run now. Both are zero at the start.
    first: u64,
    end: u64,
}

impl Loop {
    fn new<T: Counter>(construct: Construct, count: T, team_chunk: T, thread_chunk: T) -> Self {
        let [count, team_chunk, thread_chunk] = [count, team_chunk, thread_chunk].map(T::into);
        Self { construct, count, team_chunk, thread_chunk, first: 0, end: 0 }
    }

    fn next_static(&self) -> Option<Range<u64>> {
        let (team, thread) = match self.construct {
            Construct::Do => (LoopPart::WHOLE, LoopPart::of_thread(self.thread_chunk)),
            Construct::Distribute => (LoopPart::of_team(self.team_chunk), LoopPart::WHOLE),
            Construct::DistributeParallelDo => {
                (LoopPart::of_team(self.team_chunk), LoopPart::of_thread(self.thread_chunk))
            }
        };
        let after = |done| team.piece_after(0..self.count, done);
        std::iter::successors(after(self.end), |piece| after(piece.end))
            .find_map(|piece| thread.piece_after(piece, self.end))
    }
}

/// The type of a loop's iteration counter.
trait Counter: Into<u64> + Default + Copy {
    fn narrow(iteration: u64) -> Self;
}

impl Counter for u32 {
    fn narrow(iteration: u64) -> Self {
        iteration as Self
    }
}

impl Counter for u64 {
    fn narrow(iteration: u64) -> Self {
        iteration
    }
}

type Body<T> = unsafe extern "C" fn(T, usize);

/// The routines for an image with these [`Hints`].
struct Runtime<const MAY_BE_ORDERED: bool, const MAY_BE_CANCELLED: bool>;

// flang 22 passes each loop routine one more argument, which says that no thread gets two iterations.
impl<const MAY_BE_ORDERED: bool, const MAY_BE_CANCELLED: bool> Runtime<MAY_BE_ORDERED, MAY_BE_CANCELLED> {
    fn routine(name: &[u8]) -> Option<*const ()> {
        Some(match name {
            b"__kmpc_target_init" => start_team as _,
            b"__kmpc_target_deinit" => end_team as _,
            b"__kmpc_parallel_51" | b"__kmpc_parallel_60" => parallel_region as _,
            b"__kmpc_for_static_loop_4u" => Self::do_loop::<u32> as _,
            b"__kmpc_for_static_loop_8u" => Self::do_loop::<u64> as _,
            b"__kmpc_distribute_static_loop_4u" => Self::distribute::<u32> as _,
            b"__kmpc_distribute_static_loop_8u" => Self::distribute::<u64> as _,
            b"__kmpc_distribute_for_static_loop_4u" => Self::distribute_parallel_do::<u32> as _,
            b"__kmpc_distribute_for_static_loop_8u" => Self::distribute_parallel_do::<u64> as _,
            b"__omptarget_next_iterations" => Self::next_iterations as _,
            _ => return None,
        })
    }

    /// Sets the next iterations of the calling thread. False at the end of the loop.
    extern "C" fn next_iterations(state: &mut Loop) -> bool {
        let omp = libomp();
        // A clang kernel may have called this code, and not yet have entered its team.
        region::team();
        // A thread that cancels the region never arrives here, so the others must not wait for it.
        let can_wait =
            state.construct == Construct::Do && (!MAY_BE_CANCELLED || (omp.omp_get_cancellation)() == 0);
        let next = match MAY_BE_ORDERED && can_wait {
            true => omp.next_ordered(state.count, state.end),
            false => state.next_static(),
        };
        match next {
            Some(Range { start, end }) => (state.first, state.end) = (start, end),
            // flang leaves out the barrier that ends the loop.
            None if can_wait => omp.barrier(),
            None => {}
        }
        next.is_some()
    }

    /// # Safety
    /// `body` may be called with `context` and any iteration of the loop. This applies to the routines below too.
    unsafe fn run<T: Counter>(mut state: Loop, body: Body<T>, context: usize) {
        while Self::next_iterations(&mut state) {
            // SAFETY: `body` accepts `context` and every iteration of the loop.
            (state.first..state.end).for_each(|iteration| unsafe { body(T::narrow(iteration), context) });
        }
    }

    unsafe extern "C" fn do_loop<T: Counter>(
        _: Location,
        body: Body<T>,
        context: usize,
        count: T,
        _threads: T,
        chunk: T,
    ) {
        // SAFETY: the compiler's promise.
        unsafe { Self::run(Loop::new(Construct::Do, count, T::default(), chunk), body, context) }
    }

    unsafe extern "C" fn distribute<T: Counter>(
        _: Location,
        body: Body<T>,
        context: usize,
        count: T,
        chunk: T,
    ) {
        // SAFETY: the compiler's promise.
        unsafe { Self::run(Loop::new(Construct::Distribute, count, chunk, T::default()), body, context) }
    }

    unsafe extern "C" fn distribute_parallel_do<T: Counter>(
        _: Location,
        body: Body<T>,
        context: usize,
        count: T,
        _threads: T,
        team_chunk: T,
        thread_chunk: T,
    ) {
        let state = Loop::new(Construct::DistributeParallelDo, count, team_chunk, thread_chunk);
        // SAFETY: the compiler's promise.
        unsafe { Self::run(state, body, context) }
    }
}
