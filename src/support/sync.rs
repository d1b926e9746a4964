//! Mutexes with a rank. Debug builds check that every thread takes them in order.
//!
//! Each is one word with no queue of owners, so the thread that forked can simply unlock it in the child.

use std::ops::{Deref, DerefMut};
use std::sync::PoisonError;
use std::time::Duration;

#[cfg(all(test, feature = "model-check"))]
use shuttle::{self as threads, thread_local};
#[cfg(not(all(test, feature = "model-check")))]
use std as threads;
pub use threads::sync::atomic;

#[cfg(not(all(test, feature = "model-check")))]
use super::fast_mutex;

/// A thread takes locks in this order. Within one rank, it takes them in rising order of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    ForkGate,
    Registry,
    /// A device, then its split state, its shards, its progress and its offers.
    Table(u8, u8),
    ThreadCache(u8, u8),
    ReportFiles,
    AllStats,
    Transfers,
    Startup,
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

/// A lock's own guard, and the record of its rank.
pub struct Ranked<G> {
    inner: G,
    _held: Held,
}

pub type Guard<'a, T> = Ranked<threads::sync::MutexGuard<'a, T>>;

impl<T> Mutex<T> {
    pub const fn new(rank: Rank, value: T) -> Self {
        Self { inner: threads::sync::Mutex::new(value), rank }
    }

    #[inline]
    pub fn lock(&self) -> Guard<'_, T> {
        let held = Held::new(self.rank);
        Guard { inner: self.inner.lock().unwrap_or_else(PoisonError::into_inner), _held: held }
    }
}

impl<G: Deref> Deref for Ranked<G> {
    type Target = G::Target;

    #[inline]
    fn deref(&self) -> &G::Target {
        &self.inner
    }
}

impl<G: DerefMut> DerefMut for Ranked<G> {
    #[inline]
    fn deref_mut(&mut self) -> &mut G::Target {
        &mut self.inner
    }
}

/// For a lock that every construct takes, and that threads seldom share. `fast_mutex.rs` says why it is cheaper.
pub struct FastMutex<T> {
    inner: fast_mutex::Lock<T>,
    rank: Rank,
}

pub type FastGuard<'a, T> = Ranked<fast_mutex::Guard<'a, T>>;

impl<T> FastMutex<T> {
    pub fn new(rank: Rank, value: T) -> Self {
        Self { inner: fast_mutex::Lock::new(value), rank }
    }

    #[inline]
    pub fn lock(&self) -> FastGuard<'_, T> {
        let held = Held::new(self.rank);
        Ranked { inner: fast_mutex::lock(&self.inner), _held: held }
    }

    /// `None` if another thread has it.
    #[inline]
    pub fn try_lock(&self) -> Option<FastGuard<'_, T>> {
        fast_mutex::try_lock(&self.inner).map(|inner| Ranked { inner, _held: Held::new(self.rank) })
    }

    /// As `try_lock`, for `work` of a few instructions. It wakes nobody afterwards, and so makes no call. A thread
    /// that has gone to sleep in that short time wakes by itself.
    #[inline]
    pub fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let _held = Held::new(self.rank);
        fast_mutex::try_with(&self.inner, work)
    }
}

#[cfg(all(test, feature = "model-check"))]
mod fast_mutex {
    pub use shuttle::sync::{Mutex as Lock, MutexGuard as Guard};

    pub fn try_lock<T>(lock: &Lock<T>) -> Option<Guard<'_, T>> {
        lock.try_lock().ok()
    }

    pub fn try_with<T, R>(lock: &Lock<T>, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        try_lock(lock).map(|mut guard| work(&mut guard))
    }

    pub fn lock<T>(lock: &Lock<T>) -> Guard<'_, T> {
        lock.lock().unwrap()
    }

    pub fn thread() -> usize {
        shuttle::thread::current().id().into()
    }
}

/// Tells a thread from the others that are alive. Unlike `ThreadId`, it costs no access to thread-local storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread(pub usize);

impl Thread {
    #[inline]
    pub fn current() -> Self {
        Self(fast_mutex::thread())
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
