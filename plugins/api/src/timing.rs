//! The clock that the runtime and its plugins share, and the runtime's requests for a batch's times.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, Ordering};

/// Nanoseconds of `CLOCK_MONOTONIC`. An end of 0 stands for "unknown".
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub start: u64,
    pub end: u64,
}

#[inline]
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` can be written, and this clock always exists.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Saves a program that never asks for times the cost of thread-local storage.
static WAS_EVER_REQUESTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static REQUEST: Cell<Option<NonNull<[Interval]>>> = const { Cell::new(None) };
}

/// Where the runtime wants the times of a batch's operations.
pub struct TimeRequest(NonNull<[Interval]>);

// SAFETY: the runtime leaves the array to the batch, whichever thread has it.
unsafe impl Send for TimeRequest {}

impl TimeRequest {
    /// # Safety
    /// The time that `request_times` allows is not over.
    pub unsafe fn answer(&mut self, op: usize, time: Interval) {
        // SAFETY: the runtime keeps the array until then.
        if let Some(slot) = unsafe { self.0.as_mut() }.get_mut(op) {
            *slot = time;
        }
    }
}

pub(crate) unsafe extern "C" fn request_times(times: *mut Interval, count: usize) {
    if !WAS_EVER_REQUESTED.load(Ordering::Relaxed) {
        WAS_EVER_REQUESTED.store(true, Ordering::Relaxed);
    }
    REQUEST.set(NonNull::new(ptr::slice_from_raw_parts_mut(times, count)).filter(|_| count > 0));
}

#[inline(always)]
pub(crate) fn may_be_requested() -> bool {
    WAS_EVER_REQUESTED.load(Ordering::Relaxed)
}

/// The request for the batch that this thread is starting.
pub(crate) fn take_request() -> Option<TimeRequest> {
    may_be_requested().then(|| REQUEST.take().map(TimeRequest)).flatten()
}
