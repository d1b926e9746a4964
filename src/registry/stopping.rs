//! Device destructors on a driver that stops in an exit handler. Libraries unregister too late for it.

use std::sync::atomic::{AtomicBool, Ordering};

use super::registration::destruct_on;
use crate::device::{Capabilities, Device};
use crate::observe::report;

/// Puts the destructors ahead of every exit handler that the device's driver has set so far.
pub fn precede_exit_handlers_of(device: &Device) {
    if device.has(Capabilities::STOPS_AT_EXIT) {
        // SAFETY: the handler is a function of a library that is never unloaded.
        unsafe { libc::atexit(before_drivers_stop) };
    }
}

/// A driver's loader may set a handler on first use. That of LLVM 16's host plugin unmaps the images.
pub(super) fn note_load(device: &Device) {
    static HAS_LOADED: [AtomicBool; 1 << u8::BITS] = [const { AtomicBool::new(false) }; _];
    if !HAS_LOADED[usize::from(device.number)].swap(true, Ordering::Relaxed) {
        precede_exit_handlers_of(device);
    }
}

extern "C" fn before_drivers_stop() {
    report::note_exit();
    destruct_on(|device| device.has(Capabilities::STOPS_AT_EXIT));
}
