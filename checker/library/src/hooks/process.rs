//! Process start, `fork` and exit. At exit, errors change the exit status.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::process;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use omptarget_reports::output::Claimant;

use super::{faults, heap, next};
use crate::analysis;
use crate::model::host;
use crate::report::{REQUEST, Report, Verdict};
use crate::worker::{self, Fork};

/// Replaces exit status 0 if errors were found. The sanitizers use this number too.
const ERRORS_FOUND: c_int = 66;
const NOTHING_CHECKED: c_int = 67;

const NO_OFFLOAD_CODE: &str = "this program has no offload code, and none that it has started was checked. \
    Build with clang or flang and -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu, or for a GPU with -fopenmp-target-jit";

static HAS_OFFLOAD_CODE: AtomicBool = AtomicBool::new(false);

/// The id of the process that must still finish the report. A flag would not do, because a child of `vfork`
/// shares this memory.
static REPORTER: AtomicU32 = AtomicU32::new(0);

/// In the order in which they are released.
type Locks = (host::MemoryGuard, Option<Fork>);
thread_local!(static ACROSS_FORK: Cell<Option<ManuallyDrop<Locks>>> = const { Cell::new(None) });

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, usize), argument: usize) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = loaded;

/// Exit handlers that are registered this early run last: after the program's, and after every library's
/// destructors.
extern "C" fn loaded() {
    worker::remember_start();
    if REQUEST.is_first_process() {
        REPORTER.store(process::id(), Ordering::Release);
    }
    // SAFETY: the library is never unloaded.
    unsafe {
        on_exit(exiting, 0);
        libc::pthread_atfork(Some(before_fork), Some(after_fork_in_parent), Some(after_fork_in_child));
    }
}

pub fn note_offload_code() {
    if !HAS_OFFLOAD_CODE.swap(true, Ordering::AcqRel) {
        REPORTER.store(process::id(), Ordering::Release);
        heap::pad_small_blocks();
    }
}

/// Called when the program is about to use a device.
pub fn activate() {
    REPORTER.store(process::id(), Ordering::Release);
    faults::install_handlers();
}

extern "C" fn before_fork() {
    let fork = Fork::prepare();
    ACROSS_FORK.set(Some(ManuallyDrop::new((host::memory(), fork))));
}

extern "C" fn after_fork_in_parent() {
    ACROSS_FORK.take().map(ManuallyDrop::into_inner);
}

extern "C" fn after_fork_in_child() {
    if let Some((memory, Some(fork))) = ACROSS_FORK.take().map(ManuallyDrop::into_inner) {
        drop(memory);
        REPORTER.store(process::id(), Ordering::Release);
        // The child must not go on, because it would share device memory with its parent.
        if let Err(error) = fork.inherit() {
            eprintln!("omptarget: error: the checker cannot give a forked child devices of its own: {error}");
            _exit(1);
        }
    }
}

/// Finishes the report, and returns the exit status to use.
fn finish(status: c_int) -> c_int {
    let is_due = REPORTER.compare_exchange(process::id(), 0, Ordering::AcqRel, Ordering::Acquire).is_ok();
    if !is_due || analysis::is_held() {
        return status;
    }
    let why_idle =
        if HAS_OFFLOAD_CODE.load(Ordering::Acquire) { analysis::NO_REGION } else { NO_OFFLOAD_CODE };
    let verdict = match analysis::lock() {
        Some(mut checker) => checker.finish(status != 0),
        None => Report::open(Claimant::Idle).finish(why_idle),
    };
    match verdict {
        Verdict::Errors if status as u8 == 0 => ERRORS_FOUND,
        Verdict::NothingChecked if status as u8 == 0 => NOTHING_CHECKED,
        _ => status,
    }
}

extern "C" fn exiting(status: c_int, _: usize) {
    if REPORTER.load(Ordering::Acquire) == process::id() {
        worker::shut_down();
        // SAFETY: the stream is valid. Flushing puts the program's output before the advice.
        unsafe { libc::fflush(worker::stdout) };
        let own = finish(status);
        if own != status {
            // SAFETY: glibc allows `exit` in an exit handler, and then runs the remaining handlers.
            unsafe { libc::exit(own) };
        }
    }
}

macro_rules! exit_at_once {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(status: c_int) -> ! {
            // SAFETY: the original's contract.
            unsafe { next!($name: extern "C" fn(c_int) -> !)(finish(status)) }
        }
    )*};
}
// `quick_exit` needs its own hook, because it calls `_exit` inside libc, where ours is not used.
exit_at_once!(_exit _Exit quick_exit);
