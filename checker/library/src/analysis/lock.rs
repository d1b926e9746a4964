//! The one lock for all of the checker's state. Signal handlers and `free` take it too.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{io, mem, ptr};

use super::{Checker, this_thread};

static CHECKER: OnceLock<Mutex<Checker>> = OnceLock::new();
static OWNER: AtomicU64 = AtomicU64::new(0);

/// While it is held, the program's signal handlers cannot interrupt this thread. Dropping it restores
/// `errno`.
pub struct CheckerGuard {
    guard: Option<MutexGuard<'static, Checker>>,
    mask: libc::sigset_t,
    errno: i32,
}

pub fn start() -> io::Result<()> {
    Checker::new().map(|checker| _ = CHECKER.set(Mutex::new(checker)))
}

/// Whether this thread holds the lock.
pub fn is_held() -> bool {
    OWNER.load(Ordering::Relaxed) == this_thread()
}

/// `None` before `start`, or if this thread holds the lock already: the checker also calls functions that it
/// replaces.
pub fn lock() -> Option<CheckerGuard> {
    let checker = CHECKER.get().filter(|_| !is_held())?;
    // SAFETY: the sets are plain data.
    let (mask, errno) = unsafe {
        let (mut all, mut mask, errno) = (mem::zeroed(), mem::zeroed(), *libc::__errno_location());
        libc::sigfillset(&mut all);
        // This calls the checker's replacement, which never blocks SIGSEGV or SIGTRAP.
        libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut mask);
        (mask, errno)
    };
    let guard = Some(checker.lock().unwrap_or_else(PoisonError::into_inner));
    OWNER.store(this_thread(), Ordering::Relaxed);
    Some(CheckerGuard { guard, mask, errno })
}

/// For calls from the runtime, which always come after `start`.
pub fn with<R>(act: impl FnOnce(&mut Checker) -> R) -> R {
    act(&mut lock().expect("the runtime is called from within the checker"))
}

impl Drop for CheckerGuard {
    fn drop(&mut self) {
        OWNER.store(0, Ordering::Relaxed);
        self.guard = None;
        // SAFETY: the mask is the thread's earlier one.
        unsafe {
            libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, ptr::null_mut());
            *libc::__errno_location() = self.errno;
        }
    }
}

impl Deref for CheckerGuard {
    type Target = Checker;

    fn deref(&self) -> &Checker {
        self.guard.as_ref().expect("it is there until the drop")
    }
}

impl DerefMut for CheckerGuard {
    fn deref_mut(&mut self) -> &mut Checker {
        self.guard.as_mut().expect("it is there until the drop")
    }
}
