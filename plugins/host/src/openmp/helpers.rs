//! libomp's hidden helper threads, which run the tasks of `target nowait` from libomp 12 on.

use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_plugin::imports;
use omptarget_plugin::modules::Module;

use super::cores;
use super::libomp::libomp;

static ARE_NEEDED: AtomicBool = AtomicBool::new(false);
static ARE_STARTED: AtomicBool = AtomicBool::new(false);

/// The helpers are one team, and their thread ids start at 1. A thread of another team can look the same, and
/// then only takes a slower way.
pub fn is_this_thread() -> bool {
    let omp = libomp();
    let is_helper = (omp.omp_get_level)() == 1 && omp.thread() == (omp.omp_get_thread_num)() + 1;
    ARE_STARTED.fetch_or(is_helper, Ordering::Relaxed);
    is_helper
}

/// Learns whether the executable or library that holds an image has a `nowait` construct.
pub fn note_host_code(module: &Module) {
    // SAFETY: a module stays while its image is being loaded.
    if unsafe { imports::has(module, c"__kmpc_omp_target_task_alloc") } {
        ARE_NEEDED.store(true, Ordering::Relaxed);
    }
}

/// Starts the helpers now, if another thread of the host's team could do that while this one's region starts
/// threads. libomp would give the helpers' thread ids to those threads, and abort later.
///
/// Threads that the program has made itself are left to race. libomp stops its helpers for good when such a
/// thread ends, so an early start would break a later `nowait`.
pub fn start_if_racing(host_threads: i32) {
    let are_pending = ARE_NEEDED.load(Ordering::Relaxed) && !ARE_STARTED.load(Ordering::Acquire);
    if are_pending && host_threads > 1 {
        // This keeps out the regions of other threads.
        let _all_cores = cores::reserve(libomp().processors(), 1);
        libomp().start_empty_target_task();
        ARE_STARTED.store(true, Ordering::Release);
    }
}
