//! Reductions across teams. libomp sees each team alone, and would let all of them update the original at once.

use super::libomp::{Location, LockName, libomp};
use super::region::{self, Running};
use crate::kernel::Kernel;

pub fn replacement(name: &[u8]) -> Option<*const ()> {
    Some(match name {
        b"__kmpc_reduce" => begin_reduction::<true> as _,
        b"__kmpc_reduce_nowait" => begin_reduction::<false> as _,
        b"__kmpc_end_reduce" => end_reduction::<true> as _,
        b"__kmpc_end_reduce_nowait" => end_reduction::<false> as _,
        _ => return None,
    })
}

/// clang reduces across teams outside any parallel region. flang does it within one, and does not say when.
fn needs_lock() -> bool {
    let team = region::team();
    // SAFETY: the kernel of a running launch is loaded.
    let is_flang = |launch| unsafe { Kernel::of(launch) }.flang.is_some();
    team.count > 1 && (team.level() == 0 || Running::on_this_thread().launch().is_some_and(is_flang))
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
