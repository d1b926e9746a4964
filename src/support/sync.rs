//! Mutexes with a rank, which debug builds hold every thread to.
//!
//! They are the standard library's: a futex word with no queue of owners, so the thread that
//! forked can simply unlock them in the child.

use std::ops::{Deref, DerefMut};
use std::sync::{PoisonError, TryLockError};
use std::time::Duration;

#[cfg(all(test, feature = "model-check"))]
use shuttle::{self as threads, thread_local};
#[cfg(not(all(test, feature = "model-check")))]
use std as threads;
pub use threads::sync::atomic;

/// A thread takes locks in this order. Within one rank, it takes them in rising order of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    ForkGate,
    Registry,
    /// A device, then its segments, then its progress.
    Table(u8, u8),
    PoolLane(u8, u8),
    Pages,
    Page,
    Profile,
    Blocks,
    ToolDevices,
    Traces,
    Origins,
    Warnings,
}

pub struct Mutex<T> {
    inner: threads::sync::Mutex<T>,
    rank: Rank,
}

pub struct Guard<'a, T> {
    inner: threads::sync::MutexGuard<'a, T>,
    _held: Held,
}

impl<T> Mutex<T> {
    pub const fn new(rank: Rank, value: T) -> Self {
        Self { inner: threads::sync::Mutex::new(value), rank }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        let held = Held::new(self.rank);
        Guard { inner: self.inner.lock().unwrap_or_else(PoisonError::into_inner), _held: held }
    }

    /// `None` if another thread has it.
    #[inline]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        let inner = match self.inner.try_lock() {
            Ok(inner) => inner,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => return None,
        };
        Some(Guard { inner, _held: Held::new(self.rank) })
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for Guard<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

pub struct Condvar(threads::sync::Condvar);

impl Condvar {
    pub const fn new() -> Self {
        Self(threads::sync::Condvar::new())
    }

    pub fn wait_while<'a, T>(
        &self,
        guard: Guard<'a, T>,
        condition: impl FnMut(&mut T) -> bool,
    ) -> Guard<'a, T> {
        Guard {
            inner: self.0.wait_while(guard.inner, condition).unwrap_or_else(PoisonError::into_inner),
            ..guard
        }
    }

    pub fn wait_at_most<'a, T>(
        &self,
        guard: Guard<'a, T>,
        limit: Duration,
        condition: impl FnMut(&mut T) -> bool,
    ) -> Guard<'a, T> {
        let waited = self.0.wait_timeout_while(guard.inner, limit, condition);
        Guard { inner: waited.unwrap_or_else(PoisonError::into_inner).0, ..guard }
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// Keeps a value that one thread writes off the cache lines of its neighbours.
#[repr(align(128))]
pub struct Padded<T>(pub T);

/// A thread's record that it holds a lock. It is nothing in a release build.
struct Held(#[cfg(debug_assertions)] Rank);

#[cfg(debug_assertions)]
thread_local! {
    // Without a destructor, so that it works while the thread ends. It is freed whenever it empties.
    static HELD: std::cell::RefCell<std::mem::ManuallyDrop<Vec<Rank>>> = Default::default();
}

impl Held {
    #[cfg(not(debug_assertions))]
    #[inline]
    fn new(_: Rank) -> Self {
        Self()
    }

    #[cfg(debug_assertions)]
    fn new(rank: Rank) -> Self {
        HELD.with(|held| {
            let highest = held.borrow().last().copied();
            assert!(highest < Some(rank), "lock order: {rank:?} taken while holding {highest:?}");
            held.borrow_mut().push(rank);
        });
        Self(rank)
    }
}

#[cfg(debug_assertions)]
impl Drop for Held {
    fn drop(&mut self) {
        HELD.with(|held| {
            let mut held = held.borrow_mut();
            held.retain(|&rank| rank != self.0);
            if held.is_empty() {
                held.shrink_to_fit();
            }
        });
    }
}

/// Debug builds check that the dynamic loader, or code of the program's, is called with no lock held.
#[inline]
pub fn assert_no_lock_held() {
    #[cfg(debug_assertions)]
    HELD.with(|held| {
        assert!(held.borrow().is_empty(), "lock order: calling out while holding {:?}", held.borrow())
    });
}

#[cfg(all(test, debug_assertions, not(feature = "model-check")))]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "Registry taken while holding Some(Origins)")]
    fn a_wrong_order_is_caught_on_one_thread() {
        let (first, second) = (Mutex::new(Rank::Registry, ()), Mutex::new(Rank::Origins, ()));
        drop((first.lock(), second.lock()));
        let _second = second.lock();
        let _first = first.lock();
    }
}
