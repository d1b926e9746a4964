//! Messages on standard error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering};
use std::time::Duration;
use std::{process, thread};

use crate::support::sync::{Mutex, Rank};

/// After this many different warnings, more would only bury the program's own output.
const MAX_WARNINGS: usize = 200;

/// How long a failing thread waits for another to end the process.
const PATIENCE: Duration = Duration::from_secs(10);

/// The thread that is running exit handlers after which a driver may be gone, or 0.
static EXITING: AtomicI32 = AtomicI32::new(0);

pub(super) type Warnings = BTreeSet<String>;
pub(super) static WARNINGS: Mutex<Warnings> = Mutex::new(Rank::Warnings, BTreeSet::new());

unsafe extern "C" {
    /// glibc's way to flush every stream as `exit` does.
    fn fcloseall() -> libc::c_int;
}

pub fn line(text: impl Display) {
    omptarget_reports::output::print(&format!("{text}\n"));
}

/// Warns once for each `topic`.
#[cold]
pub fn warning(topic: &str, text: impl Display) {
    let count = {
        let mut warned = WARNINGS.lock();
        if warned.len() >= MAX_WARNINGS || !warned.insert(topic.into()) {
            return;
        }
        warned.len()
    };
    line(format_args!("omptarget: warning: {text}"));
    if count == MAX_WARNINGS {
        line("omptarget: warning: further warnings are left out");
    }
}

/// Warns once for each text.
pub fn warn(text: &str) {
    warning(text, text);
}

fn thread_id() -> libc::pid_t {
    // SAFETY: the call has no preconditions.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

/// From now on, other threads' errors give way to this one's `exit`.
pub fn note_exit() {
    EXITING.store(thread_id(), Ordering::Release);
}

fn is_another_thread_exiting() -> bool {
    ![0, thread_id()].contains(&EXITING.load(Ordering::Acquire))
}

/// Says why the program cannot go on, and aborts, so that a debugger stops here.
///
/// Exit handlers do not run: they could offload, or wait for threads that wait for this one.
#[cold]
pub fn fatal(text: impl Display) -> ! {
    // The process is named so that a child forked just now does not wait for its parent's thread.
    static REPORTING: AtomicU32 = AtomicU32::new(0);
    if is_another_thread_exiting() {
        // The driver has gone from under this thread, which is about to end with the process.
        thread::sleep(PATIENCE);
    }
    if REPORTING.swap(process::id(), Ordering::AcqRel) == process::id() {
        // One message is enough. The limit is for a first thread that is stuck on a stream of ours.
        thread::sleep(PATIENCE);
    } else {
        line(format_args!("omptarget: error: {text}"));
        // SAFETY: nothing uses a stream after this.
        unsafe { fcloseall() };
        // Scripts look for these words of LLVM's.
        line("omptarget fatal error 1: the program cannot go on, and is aborted");
    }
    process::abort()
}

/// The profile aborts on panic. This makes sure that the message says whose fault it is.
pub fn install_panic_hook() {
    std::panic::set_hook(Box::new(|panic| {
        line(format_args!("omptarget: internal error, please report it: {panic}"))
    }));
}
