//! Divides the iterations of a loop among teams and threads. flang passes the loop body as a function of the
//! iteration number.
//!
//! flang 22 passes one more argument, which says that no thread gets two iterations. It is ignored here.

use std::ops::Range;

use omptarget_plugin::elf::Elf;

use super::libomp::{Location, libomp};
use super::team;

/// One thread's or one team's part of a static schedule.
#[derive(Clone, Copy)]
pub struct LoopPart {
    index: u64,
    parts: u64,
    /// Zero gives each part one contiguous block, which suits a CPU's caches.
    chunk: u64,
}

impl LoopPart {
    pub fn of_thread(chunk: u64) -> Self {
        let omp = libomp();
        Self { index: (omp.omp_get_thread_num)() as u64, parts: (omp.omp_get_num_threads)() as u64, chunk }
    }

    fn of_team(chunk: u64) -> Self {
        Self { index: team::number() as u64, parts: team::count() as u64, chunk }
    }

    /// The ranges of `all` that belong to this part.
    pub fn of(self, all: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let Self { index, parts, chunk } = self;
        let count = all.end - all.start;
        let (first, length, step) = if chunk == 0 {
            let (each, left_over) = (count / parts, count % parts);
            (index * each + index.min(left_over), each + u64::from(index < left_over), u64::MAX)
        } else {
            (index.saturating_mul(chunk), chunk, parts.saturating_mul(chunk))
        };
        std::iter::successors(Some(first), move |offset| offset.checked_add(step))
            .take_while(move |&offset| offset < count)
            .map(move |offset| all.start + offset..all.start + offset + length.min(count - offset))
    }
}

/// The type of a loop's iteration counter.
pub trait Counter: Into<u64> {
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

/// # Safety
/// `body` may be called with `context` and any iteration of the loop. This applies to every function below.
unsafe fn run<T: Counter>(body: Body<T>, context: usize, pieces: impl Iterator<Item = Range<u64>>) {
    // SAFETY: `body` accepts `context` and every iteration of the loop.
    pieces.flatten().for_each(|iteration| unsafe { body(T::narrow(iteration), context) });
}

/// What an image's imports reveal about its `do` loops. flang passes neither `ordered` nor `nowait` to the
/// runtime.
#[derive(Clone, Copy, Default)]
pub struct Hints {
    may_be_ordered: bool,
    may_be_cancelled: bool,
}

impl Hints {
    pub fn of(elf: &Elf) -> Self {
        let imports = |name| elf.dynamic_symbols().any(|symbol| symbol.name == name);
        Self { may_be_ordered: imports(c"__kmpc_ordered"), may_be_cancelled: imports(c"__kmpc_cancel") }
    }

    /// The routine for `do`.
    pub fn do_loop<T: Counter>(self) -> *const () {
        match (self.may_be_ordered, self.may_be_cancelled) {
            (false, false) => do_loop::<T, false, false> as _,
            (false, true) => do_loop::<T, false, true> as _,
            (true, false) => do_loop::<T, true, false> as _,
            (true, true) => do_loop::<T, true, true> as _,
        }
    }
}

unsafe extern "C" fn do_loop<T: Counter, const MAY_BE_ORDERED: bool, const MAY_BE_CANCELLED: bool>(
    _: Location,
    body: Body<T>,
    context: usize,
    count: T,
    _threads: T,
    chunk: T,
) {
    let omp = libomp();
    // A thread that cancels the region never arrives here, so the others must not wait for it.
    let all_threads_arrive = !MAY_BE_CANCELLED || (omp.omp_get_cancellation)() == 0;
    if MAY_BE_ORDERED && all_threads_arrive {
        // SAFETY: `body` accepts `context` and every iteration of the loop.
        omp.ordered_loop(count.into(), |iteration| unsafe { body(T::narrow(iteration), context) });
    } else {
        // SAFETY: `body` accepts `context` and every iteration of the loop.
        unsafe { run(body, context, LoopPart::of_thread(chunk.into()).of(0..count.into())) }
    }
    // flang leaves out the barrier that ends the loop.
    if all_threads_arrive {
        omp.barrier();
    }
}

/// `distribute`
pub unsafe extern "C" fn distribute_loop<T: Counter>(
    _: Location,
    body: Body<T>,
    context: usize,
    count: T,
    chunk: T,
) {
    // SAFETY: `body` accepts `context` and every iteration of the loop.
    unsafe { run(body, context, LoopPart::of_team(chunk.into()).of(0..count.into())) }
}

/// `distribute parallel do`
pub unsafe extern "C" fn distribute_parallel_do_loop<T: Counter>(
    _: Location,
    body: Body<T>,
    context: usize,
    count: T,
    _threads: T,
    team_chunk: T,
    thread_chunk: T,
) {
    let (team, thread) = (LoopPart::of_team(team_chunk.into()), LoopPart::of_thread(thread_chunk.into()));
    // SAFETY: `body` accepts `context` and every iteration of the loop.
    unsafe { run(body, context, team.of(0..count.into()).flat_map(|piece| thread.of(piece))) }
}

#[cfg(test)]
mod tests {
    use super::LoopPart;

    fn owners(count: u64, parts: u64, chunk: u64) -> Vec<u64> {
        let start = u64::MAX - count;
        let mut taken: Vec<_> = (0..parts)
            .flat_map(|index| {
                LoopPart { index, parts, chunk }.of(start..u64::MAX).flatten().map(move |i| (i, index))
            })
            .collect();
        taken.sort_unstable();
        assert!(taken.iter().map(|&(iteration, _)| iteration).eq(start..u64::MAX));
        taken.into_iter().map(|(_, owner)| owner).collect()
    }

    #[test]
    fn each_iteration_has_the_owner_that_a_static_schedule_gives_it() {
        assert_eq!(owners(8, 3, 0), [0, 0, 0, 1, 1, 1, 2, 2]);
        assert_eq!(owners(2, 5, 0), [0, 1]);
        assert_eq!(owners(0, 2, 0), []);
        assert_eq!(owners(9, 3, 2), [0, 0, 1, 1, 2, 2, 0, 0, 1]);
        assert_eq!(owners(3, 4, u64::MAX), [0, 0, 0]);
    }
}
