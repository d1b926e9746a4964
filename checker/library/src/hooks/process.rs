//! Process start, `fork` and exit. At exit, errors change the exit status.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::process;
use std::sync::MutexGuard;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{faults, next};
use crate::analysis;
use crate::model::host;
use crate::worker::{self, Fork};

/// Replaces exit status 0 if errors were found. The sanitizers use this number too.
const ERRORS_FOUND: c_int = 66;

/// The id of the process that must still finish the report. A flag would not do, because a child of `vfork`
/// shares this memory.
static REPORTER: AtomicU32 = AtomicU32::new(0);

type Locks = (Option<Fork>, MutexGuard<'static, host::Memory>);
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
    // SAFETY: the library is never unloaded.
    unsafe {
        on_exit(exiting, 0);
        libc::pthread_atfork(Some(before_fork), Some(after_fork_in_parent), Some(after_fork_in_child));
    }
}

/// Called when the program is known to use offloading.
pub fn activate() {
    REPORTER.store(process::id(), Ordering::Release);
    faults::install_handlers();
}

extern "C" fn before_fork() {
    ACROSS_FORK.set(Some(ManuallyDrop::new((Fork::prepare(), host::memory()))));
}

extern "C" fn after_fork_in_parent() {
    ACROSS_FORK.take().map(ManuallyDrop::into_inner);
}

extern "C" fn after_fork_in_child() {
    if let Some((Some(fork), memory)) = ACROSS_FORK.take().map(ManuallyDrop::into_inner) {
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
    let errors = is_due.then(analysis::lock).flatten().map_or(0, |mut checker| checker.finish(status != 0));
    if errors > 0 && status as u8 == 0 { ERRORS_FOUND } else { status }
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
