//! The thread that saves the reports while the program runs, and once more when it ends.
//!
//! Futexes are its only means of waiting, since a signal handler may be the one that waits.

use std::ffi::c_void;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use omptarget_plugin::threads;
use rustix::thread::futex;

use super::report;
use crate::support::stack;

/// The pause between saves doubles from the first to the longest. So a short run loses little if it is killed.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);
/// How long a signal handler waits for the thread, which may need a lock of the interrupted code.
const PATIENCE_IN_HANDLER: Duration = Duration::from_secs(2);

/// Why the reports are saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// A thread's buffer of events is filling.
    Woken,
    Periodic,
    Final,
}

pub struct Task {
    pub save: fn(Occasion),
    /// The thread ends when this is false. It would otherwise keep alive a process whose threads have all ended.
    pub is_needed: fn() -> bool,
}

const ABSENT: u32 = 0;
const RUNNING: u32 = 1;
const FINISHING: u32 = 2;
const FINISHED: u32 = 3;

static TASK: OnceLock<Task> = OnceLock::new();
static STATE: AtomicU32 = AtomicU32::new(ABSENT);
static WAKEUPS: AtomicU32 = AtomicU32::new(0);

pub fn assign(task: Task) {
    TASK.get_or_init(|| task);
}

fn save(occasion: Occasion) {
    TASK.get().inspect(|task| (task.save)(occasion));
}

fn change_state(from: u32, to: u32) -> bool {
    STATE.compare_exchange(from, to, Ordering::SeqCst, Ordering::SeqCst).is_ok()
}

/// Starts the thread, unless it is there.
pub fn start() {
    if !change_state(ABSENT, RUNNING) {
        return;
    }
    // SAFETY: `main` does not use its argument.
    match unsafe { threads::spawn(main, ptr::null_mut()) } {
        // SAFETY: nobody joins the thread.
        Ok(thread) => _ = unsafe { libc::pthread_detach(thread) },
        Err(error) => {
            report::warn(&format!(
                "the reports are saved only at exit, since no thread can be started: {error}"
            ));
            if !change_state(RUNNING, ABSENT) {
                save_for_the_last_time();
            }
        }
    }
}

extern "C" fn main(_: *mut c_void) -> *mut c_void {
    let is_needed = || TASK.get().is_some_and(|task| (task.is_needed)());
    let (mut pause, mut due, mut seen) = (FIRST_PAUSE, Instant::now() + FIRST_PAUSE, 0);
    while STATE.load(Ordering::SeqCst) == RUNNING {
        sleep_while(&WAKEUPS, seen, due.saturating_duration_since(Instant::now()));
        seen = WAKEUPS.load(Ordering::SeqCst);
        if Instant::now() < due {
            save(Occasion::Woken);
            continue;
        }
        let was_needed = is_needed();
        save(Occasion::Periodic);
        pause = LONGEST_PAUSE.min(2 * pause);
        due = Instant::now() + pause;
        if !was_needed && change_state(RUNNING, ABSENT) {
            // Another thread may have begun to offload, and have seen this one running.
            if is_needed() {
                start();
            } else {
                save(Occasion::Periodic);
            }
            return ptr::null_mut();
        }
    }
    save_for_the_last_time();
    ptr::null_mut()
}

fn save_for_the_last_time() {
    save(Occasion::Final);
    STATE.store(FINISHED, Ordering::SeqCst);
    wake_all(&STATE);
}

/// Has the buffers of events emptied soon. False if that will never happen again.
pub fn wake() -> bool {
    match STATE.load(Ordering::SeqCst) {
        ABSENT => save(Occasion::Woken),
        RUNNING => wake_thread(),
        _ => return false,
    }
    true
}

fn wake_thread() {
    WAKEUPS.fetch_add(1, Ordering::SeqCst);
    wake_all(&WAKEUPS);
}

/// Has the reports completed, and waits for that.
pub fn finish() {
    match STATE.fetch_max(FINISHING, Ordering::SeqCst) {
        ABSENT => return save_for_the_last_time(),
        RUNNING => wake_thread(),
        _ => {}
    }
    let start = Instant::now();
    while STATE.load(Ordering::SeqCst) != FINISHED
        && (start.elapsed() < PATIENCE_IN_HANDLER || !stack::is_in_signal_handler())
    {
        sleep_while(&STATE, FINISHING, PATIENCE_IN_HANDLER);
    }
}

/// In a child process, which has no such thread.
pub fn forget() {
    STATE.store(ABSENT, Ordering::SeqCst);
}

/// It may return early.
fn sleep_while(word: &AtomicU32, value: u32, limit: Duration) {
    let limit = futex::Timespec { tv_sec: limit.as_secs() as i64, tv_nsec: limit.subsec_nanos().into() };
    let _ = futex::wait(word, futex::Flags::PRIVATE, value, Some(&limit));
}

fn wake_all(word: &AtomicU32) {
    let _ = futex::wake(word, futex::Flags::PRIVATE, i32::MAX as u32);
}
