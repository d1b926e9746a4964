//! A team's parallel regions and reductions.

use std::slice;

use smallvec::SmallVec;

use super::libomp::{Location, LockName, libomp};
use super::team::Team;
use crate::call::call;

/// Implements `__kmpc_parallel_51` and `__kmpc_parallel_60`. The latter has one more argument, which says
/// whether `num_threads` is strict.
///
/// # Safety
/// `body` takes pointers to two thread numbers, and then the `count` words at `arguments`.
pub unsafe extern "C" fn region(
    _: Location,
    _thread: i32,
    condition: i32,
    num_threads: i32,
    _proc_bind: i32,
    body: usize,
    _gpu_wrapper: usize,
    arguments: *const usize,
    count: usize,
) {
    let (omp, team) = (libomp(), Team::current());
    // SAFETY: `arguments` points to `count` words.
    let arguments = if count == 0 { &[] } else { unsafe { slice::from_raw_parts(arguments, count) } };
    let wanted = match (condition, num_threads) {
        (0, _) => 1,
        (_, 1..) => num_threads,
        _ => (omp.omp_get_max_threads)(),
    };
    let threads = team.map_or(wanted, |team| wanted.min(team.spare_threads));
    omp.parallel(threads, &|| {
        Team::set(team.map(|team| team.shared_among((omp.omp_get_num_threads)())));
        let numbers = [omp.thread(), (omp.omp_get_thread_num)()];
        let pointers = numbers.iter().map(|number| &raw const *number as usize);
        let words: SmallVec<[usize; 4]> = pointers.chain(arguments.iter().copied()).collect();
        // SAFETY: `body` takes the two pointers and then the arguments.
        unsafe { call(body, words.as_ptr(), words.len()) };
        // A thread must stay in the team until the region's last task has run, so wait at a barrier. With
        // cancellation, some threads may not reach that barrier, so each stays in the team until its next
        // region.
        if (omp.omp_get_cancellation)() == 0 {
            omp.barrier();
            Team::set(None);
        }
    });
    Team::set(team);
}

pub fn replacement(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        b"__kmpc_reduce" => begin_reduction::<true> as _,
        b"__kmpc_reduce_nowait" => begin_reduction::<false> as _,
        b"__kmpc_end_reduce" => end_reduction::<true> as _,
        b"__kmpc_end_reduce_nowait" => end_reduction::<false> as _,
        _ => return None,
    })
}

/// libomp lets one thread of a team update the original variable without a lock, and flang does not say which
/// reductions are shared with other teams. So with several teams, every thread takes the lock.
fn needs_lock() -> bool {
    Team::current().is_some_and(|team| team.count > 1)
}

/// Tells the caller to combine its value with the original, and then to end the reduction.
const COMBINE: i32 = 1;

unsafe extern "C" fn begin_reduction<const WAITS: bool>(
    location: Location,
    thread: i32,
    variables: i32,
    size: usize,
    values: usize,
    combiner: usize,
    lock: LockName,
) -> i32 {
    let omp = libomp();
    let begin = if WAITS { omp.__kmpc_reduce } else { omp.__kmpc_reduce_nowait };
    // SAFETY: the compiler made these arguments for libomp.
    unsafe {
        if !needs_lock() {
            return begin(location, thread, variables, size, values, combiner, lock);
        }
        (omp.__kmpc_critical)(location, thread, lock);
    }
    COMBINE
}

unsafe extern "C" fn end_reduction<const WAITS: bool>(location: Location, thread: i32, lock: LockName) {
    let omp = libomp();
    let end = if WAITS { omp.__kmpc_end_reduce } else { omp.__kmpc_end_reduce_nowait };
    // SAFETY: the compiler made these arguments for libomp.
    unsafe {
        if !needs_lock() {
            return end(location, thread, lock);
        }
        (omp.__kmpc_end_critical)(location, thread, lock);
    }
    if WAITS {
        omp.barrier();
    }
}
