//! When the process began, and what it has spent on getting devices ready.

use std::sync::atomic::{AtomicU64, Ordering};

use omptarget_plugin::timing::{self, Interval};

use crate::support::sync::{Mutex, Rank};

/// Bounds the memory of a process that loads libraries again and again, with no profile to take the steps.
const MAX_STEPS: usize = 256;

static BEGINNING: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub(super) struct Startup {
    pub nanoseconds: u64,
    /// Those that the profile does not have yet.
    pub steps: Vec<(&'static str, Interval)>,
}

pub(super) static STARTUP: Mutex<Startup> =
    Mutex::new(Rank::Startup, Startup { nanoseconds: 0, steps: Vec::new() });

/// Wall time counts from now.
pub fn begin() {
    BEGINNING.store(timing::now(), Ordering::Relaxed);
}

#[inline]
pub(super) fn beginning() -> u64 {
    BEGINNING.load(Ordering::Relaxed)
}

pub fn timed<R>(name: &'static str, step: impl FnOnce() -> R) -> R {
    let start = timing::now();
    let result = step();
    let (end, mut startup) = (timing::now(), STARTUP.lock());
    startup.nanoseconds += end - start;
    if startup.steps.len() < MAX_STEPS {
        startup.steps.push((name, Interval { start, end }));
    }
    result
}
