//! The lock under `FastMutex`. It needs few atomic operations, because each costs as much as a hundred others.
//!
//! Unlocking is a load and a plain store. In a process with one thread so is locking, as it is for glibc's mutexes.
//! A waiter spins, then yields, then sleeps. The holder hands the lock directly to a sleeper, so that a thread which
//! locks again at once cannot starve it.

use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU32, Ordering};
use std::time::Duration;
use std::{hint, ptr, thread};

use lock_api::{GuardNoSend, RawMutex};

/// A few microseconds of the one, and some tens of the other.
const SPINS: u32 = 64;
const YIELDS: u32 = 64;
/// A holder can miss a thread that goes to sleep just as it unlocks, so each sleep has a limit, which doubles.
const FIRST_SLEEP: Duration = Duration::from_millis(1);
const LONGEST_SLEEP: Duration = Duration::from_millis(128);

const UNLOCKED: u32 = 0;
const LOCKED: u32 = 1;
/// Unlocked, but only for a thread that has waited long enough to sleep.
const HANDED_OVER: u32 = 2;

pub type Lock<T> = lock_api::Mutex<RawFastMutex, T>;
pub type Guard<'a, T> = lock_api::MutexGuard<'a, RawFastMutex, T>;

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

#[inline]
fn is_single_threaded() -> bool {
    // SAFETY: it points to one of two bytes that last as long as the process.
    unsafe { &*IS_SINGLE_THREADED.load(Ordering::Relaxed) }.load(Ordering::Relaxed) != 0
}

pub struct RawFastMutex {
    state: AtomicU32,
    may_have_sleepers: AtomicBool,
}

// SAFETY: only one thread can change the state to `LOCKED`. The only thread needs no atomic step for that, and
// one that it starts later sees what it has stored.
unsafe impl RawMutex for RawFastMutex {
    const INIT: Self = Self { state: AtomicU32::new(UNLOCKED), may_have_sleepers: AtomicBool::new(false) };

    type GuardMarker = GuardNoSend;

    #[inline]
    fn try_lock(&self) -> bool {
        if is_single_threaded() && self.state.load(Ordering::Acquire) == UNLOCKED {
            self.state.store(LOCKED, Ordering::Relaxed);
            return true;
        }
        self.take(UNLOCKED)
    }

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            self.wait();
        }
    }

    #[inline]
    unsafe fn unlock(&self) {
        if self.may_have_sleepers.load(Ordering::Relaxed) {
            return self.hand_over();
        }
        self.state.store(UNLOCKED, Ordering::Release);
    }
}

impl RawFastMutex {
    #[inline]
    fn take(&self, from: u32) -> bool {
        self.state.compare_exchange(from, LOCKED, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    #[cold]
    fn wait(&self) {
        for attempt in 0..SPINS + YIELDS {
            if self.state.load(Ordering::Relaxed) == UNLOCKED && self.take(UNLOCKED) {
                return;
            }
            if attempt < SPINS { hint::spin_loop() } else { thread::yield_now() }
        }
        let mut limit = FIRST_SLEEP;
        loop {
            self.may_have_sleepers.store(true, Ordering::SeqCst);
            match self.state.load(Ordering::SeqCst) {
                LOCKED => {
                    let timeout = libc::timespec { tv_sec: 0, tv_nsec: limit.subsec_nanos().into() };
                    self.futex(libc::FUTEX_WAIT, LOCKED, &timeout);
                    limit = LONGEST_SLEEP.min(2 * limit);
                }
                // Other threads may still be asleep.
                free if self.take(free) => return self.may_have_sleepers.store(true, Ordering::Relaxed),
                _ => {}
            }
        }
    }

    /// The kernel wakes sleepers in order. It also knows if there is none, as in a child after `fork`.
    #[cold]
    fn hand_over(&self) {
        self.may_have_sleepers.store(false, Ordering::Relaxed);
        self.state.store(HANDED_OVER, Ordering::SeqCst);
        if self.futex(libc::FUTEX_WAKE, 1, ptr::null()) <= 0 {
            let _ = self.state.compare_exchange(HANDED_OVER, UNLOCKED, Ordering::AcqRel, Ordering::Relaxed);
        }
    }

    fn futex(&self, operation: libc::c_int, value: u32, timeout: *const libc::timespec) -> libc::c_long {
        // SAFETY: the state is a live 32-bit word, and the timeout is null or valid.
        unsafe {
            libc::syscall(libc::SYS_futex, &self.state, operation | libc::FUTEX_PRIVATE_FLAG, value, timeout)
        }
    }
}

#[inline]
pub fn lock<T>(lock: &Lock<T>) -> Guard<'_, T> {
    lock.lock()
}

#[inline]
pub fn try_lock<T>(lock: &Lock<T>) -> Option<Guard<'_, T>> {
    lock.try_lock()
}

#[inline]
pub fn try_with<T, R>(lock: &Lock<T>, work: impl FnOnce(&mut T) -> R) -> Option<R> {
    let result = work(&mut ManuallyDrop::new(lock.try_lock()?));
    // SAFETY: this thread has the lock, and its guard is gone.
    unsafe { lock.raw() }.state.store(UNLOCKED, Ordering::Release);
    Some(result)
}

/// What `pthread_self` gives.
#[inline]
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

#[cfg(test)]
mod tests {
    use super::*;

    /// `cargo xtask test` runs this under ThreadSanitizer too.
    #[test]
    fn threads_that_spin_and_threads_that_sleep_exclude_each_other() {
        static COUNT: Lock<u32> = Lock::new(0);
        let count = || {
            for round in 0..20_000 {
                if round % 2 == 1 && try_with(&COUNT, |count| *count += 1).is_some() {
                    continue;
                }
                let mut count = COUNT.try_lock().unwrap_or_else(|| COUNT.lock());
                let seen = *count;
                if round % 500 == 0 {
                    thread::sleep(2 * FIRST_SLEEP);
                }
                *count = seen + 1;
            }
        };
        [(); 4].map(|()| thread::spawn(count)).into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(*COUNT.lock(), 80_000);
    }
}
