//! Keeps signal handlers from running on a thread that holds one of the checker's locks, which they might need.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, ptr};

use omptarget_trap::stepping;

/// Blocking signals takes two system calls, which most programs do not need.
static HAS_HANDLERS: AtomicBool = AtomicBool::new(false);

/// Call this before the program installs a signal handler.
pub fn note_handler() {
    HAS_HANDLERS.store(true, Ordering::SeqCst);
}

/// While it lives, this thread is not single-stepped and runs none of the program's handlers. Dropping it restores
/// `errno`.
pub struct Uninterrupted {
    /// Whether the thread was single-stepped before, and will be afterwards.
    pub is_stepped: bool,
    mask: Option<libc::sigset_t>,
    errno: i32,
}

impl Uninterrupted {
    pub fn begin() -> Self {
        let is_stepped = stepping::stop();
        // SAFETY: the sets are plain data.
        unsafe {
            let errno = *libc::__errno_location();
            let mask = HAS_HANDLERS.load(Ordering::SeqCst).then(|| {
                let (mut all, mut mask) = (mem::zeroed(), mem::zeroed());
                libc::sigfillset(&mut all);
                // This calls the checker's replacement, which never blocks SIGSEGV or SIGTRAP.
                libc::pthread_sigmask(libc::SIG_BLOCK, &all, &mut mask);
                mask
            });
            Self { is_stepped, mask, errno }
        }
    }
}

impl Drop for Uninterrupted {
    fn drop(&mut self) {
        // SAFETY: the mask is the thread's earlier one.
        unsafe {
            if let Some(mask) = &self.mask {
                libc::pthread_sigmask(libc::SIG_SETMASK, mask, ptr::null_mut());
            }
            *libc::__errno_location() = self.errno;
        }
        if self.is_stepped {
            stepping::start();
        }
    }
}
