//! The one lock for all of the checker's state. Signal handlers and `free` take it too.

use std::io;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Checker, this_thread};
use crate::interrupts::Uninterrupted;

static CHECKER: OnceLock<Mutex<Checker>> = OnceLock::new();
static OWNER: AtomicU64 = AtomicU64::new(0);

pub struct CheckerGuard {
    guard: MutexGuard<'static, Checker>,
    /// Comes last, so that it ends after the lock is released.
    pub thread: Uninterrupted,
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
    let thread = Uninterrupted::begin();
    let guard = checker.lock().unwrap_or_else(PoisonError::into_inner);
    OWNER.store(this_thread(), Ordering::Relaxed);
    Some(CheckerGuard { guard, thread })
}

/// For calls from the runtime, which always come after `start`.
pub fn with<R>(act: impl FnOnce(&mut CheckerGuard) -> R) -> R {
    act(&mut lock().expect("the runtime is called from within the checker"))
}

impl Drop for CheckerGuard {
    fn drop(&mut self) {
        OWNER.store(0, Ordering::Relaxed);
    }
}

impl Deref for CheckerGuard {
    type Target = Checker;

    fn deref(&self) -> &Checker {
        &self.guard
    }
}

impl DerefMut for CheckerGuard {
    fn deref_mut(&mut self) -> &mut Checker {
        &mut self.guard
    }
}
