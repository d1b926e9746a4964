//! Keeps `fork` from copying a thread that is halfway through the dynamic loader or a constructor.
//!
//! Such work may hold no lock of ours, so it holds a `ForkGuard` instead, for which `fork` waits.

use std::time::Duration;

use crate::support::sync::{Condvar, Guard, Mutex, Rank};

/// The forking thread may itself hold the loader's lock, which a thread with a guard is waiting for. That thread
/// has then changed nothing yet, so it is safe to fork without waiting for it.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

static GUARDS: Mutex<usize> = Mutex::new(Rank::ForkGate, 0);
static RELEASED: Condvar = Condvar::new();

pub struct ForkGuard(());

impl ForkGuard {
    pub fn new() -> Self {
        *GUARDS.lock() += 1;
        Self(())
    }
}

impl Drop for ForkGuard {
    fn drop(&mut self) {
        let mut guards = GUARDS.lock();
        // A child process has forgotten its parent's guards.
        *guards = guards.saturating_sub(1);
        RELEASED.notify_all();
    }
}

/// No new guard can be made while this lives.
pub struct Closed(Guard<'static, usize>);

pub fn close() -> Closed {
    Closed(RELEASED.wait_at_most(GUARDS.lock(), LONGEST_WAIT, |guards| *guards > 0))
}

impl Closed {
    /// In a child process, where the other threads are gone.
    pub fn forget_guards(&mut self) {
        *self.0 = 0;
    }
}
