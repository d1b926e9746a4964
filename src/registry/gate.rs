//! Keeps `fork` from copying a thread that is halfway through the dynamic loader or a constructor.
//!
//! Such work holds no lock of ours, so it holds a pass instead.

use std::time::Duration;

use crate::support::sync::{Condvar, Guard, Mutex, Rank};

/// The forking thread may itself hold the loader's lock, which the holder of a pass is waiting for.
/// That thread has then changed nothing yet, so going on without it is safe.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

static PASSES: Mutex<usize> = Mutex::new(Rank::ForkGate, 0);
static RETURNED: Condvar = Condvar::new();

pub struct Pass(());

impl Pass {
    pub fn new() -> Self {
        *PASSES.lock() += 1;
        Self(())
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut passes = PASSES.lock();
        // A child process has forgotten its parent's passes.
        *passes = passes.saturating_sub(1);
        RETURNED.notify_all();
    }
}

/// No pass is given out while this lives.
pub struct Closed(Guard<'static, usize>);

pub fn close() -> Closed {
    Closed(RETURNED.wait_at_most(PASSES.lock(), LONGEST_WAIT, |passes| *passes > 0))
}

impl Closed {
    /// In a child process, where the other threads are gone.
    pub fn forget_passes(&mut self) {
        *self.0 = 0;
    }
}
