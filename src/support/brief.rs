//! The lock under `BriefMutex`, made to need few atomic operations: each costs as much as a hundred others.
//!
//! Its waiters poll, so unlocking is a plain store. In a process with one thread so is locking, as it
//! is for glibc's mutexes.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, Ordering};
use std::time::Duration;
use std::{hint, ptr, thread};

use lock_api::{GuardNoSend, RawMutex};

/// A few microseconds of the one, some tens of the other, and then sleep.
const SPINS: u32 = 64;
const YIELDS: u32 = SPINS + 64;
const NAP: Duration = Duration::from_micros(50);

pub type Lock<T> = lock_api::Mutex<Flag, T>;
pub type Guard<'a, T> = lock_api::MutexGuard<'a, Flag, T>;

static UNKNOWN: AtomicU8 = AtomicU8::new(0);
/// Points to a byte that is not zero only while the process has one thread.
static IS_SINGLE_THREADED: AtomicPtr<AtomicU8> = AtomicPtr::new(ptr::from_ref(&UNKNOWN).cast_mut());

/// Looks up glibc's flag, which it has from 2.32 on.
pub fn learn_of_threads() {
    // SAFETY: the name is a C string.
    let flag = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__libc_single_threaded".as_ptr()) };
    if !flag.is_null() {
        IS_SINGLE_THREADED.store(flag.cast(), Ordering::Relaxed);
    }
}

#[inline(always)]
fn is_single_threaded() -> bool {
    // SAFETY: it points to one of two bytes that last as long as the process.
    unsafe { &*IS_SINGLE_THREADED.load(Ordering::Relaxed) }.load(Ordering::Relaxed) != 0
}

pub struct Flag(AtomicBool);

// SAFETY: only one thread can change the flag from false to true. The only thread needs no atomic step
// for that, and one that it starts later sees what it has stored.
unsafe impl RawMutex for Flag {
    const INIT: Self = Self(AtomicBool::new(false));

    type GuardMarker = GuardNoSend;

    #[inline(always)]
    fn try_lock(&self) -> bool {
        if !is_single_threaded() {
            return !self.0.swap(true, Ordering::Acquire);
        }
        let was_free = !self.0.load(Ordering::Acquire);
        self.0.store(true, Ordering::Relaxed);
        was_free
    }

    #[inline(always)]
    fn lock(&self) {
        if !self.try_lock() {
            self.wait();
        }
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        self.0.store(false, Ordering::Release);
    }
}

impl Flag {
    #[cold]
    fn wait(&self) {
        let mut attempts = 0;
        while self.0.load(Ordering::Relaxed) || !self.try_lock() {
            match attempts {
                ..SPINS => hint::spin_loop(),
                SPINS..YIELDS => thread::yield_now(),
                YIELDS.. => thread::sleep(NAP),
            }
            attempts = attempts.saturating_add(1);
        }
    }
}

#[inline(always)]
pub fn lock<T>(lock: &Lock<T>) -> Guard<'_, T> {
    lock.lock()
}

#[inline(always)]
pub fn try_lock<T>(lock: &Lock<T>) -> Option<Guard<'_, T>> {
    lock.try_lock()
}

/// What `pthread_self` gives.
#[inline(always)]
pub fn thread() -> usize {
    #[cfg(target_arch = "x86_64")]
    {
        let thread;
        // SAFETY: by the ELF ABI for thread-local storage, this word points to the thread's own block.
        unsafe {
            std::arch::asm!("mov {}, fs:0", out(reg) thread, options(nostack, readonly, preserves_flags))
        };
        thread
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: pthread_self has no preconditions.
    unsafe {
        libc::pthread_self() as usize
    }
}
