//! Runs device destructors before a driver stops in an exit handler. Libraries may unregister too late for that.

use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_plugin::elf::Machine;

use super::destructors::destruct_on;
use super::fork_guard::ForkGuard;
use crate::device::{Capabilities, Device};
use crate::observe::report;
use crate::plugin;

/// Exit handlers run in reverse order. So a driver that is loaded before a library's constructors run is
/// still there for that library's static destructors.
pub(super) fn load_driver_for(machine: Machine) {
    match machine {
        Machine::CUDA => load_once::<{ Machine::CUDA.0 }>(&HAS_CUDA_IMAGE),
        Machine::AMDGPU => load_once::<{ Machine::AMDGPU.0 }>(&HAS_AMDGPU_IMAGE),
        _ => {}
    }
}

static HAS_CUDA_IMAGE: AtomicBool = AtomicBool::new(false);
static HAS_AMDGPU_IMAGE: AtomicBool = AtomicBool::new(false);

fn load_once<const MACHINE: u16>(is_loaded: &AtomicBool) {
    extern "C" fn before_driver_stops<const MACHINE: u16>() {
        report::note_exit();
        destruct_on(|device| device.plugin.machine() == Some(Machine(MACHINE)));
    }
    if !is_loaded.swap(true, Ordering::Relaxed) {
        let _no_fork = ForkGuard::new();
        plugin::load_driver_for(Machine(MACHINE), before_driver_stops::<MACHINE>);
        // SAFETY: the handler is a function of a library that is never unloaded.
        unsafe { libc::atexit(before_driver_stops::<MACHINE>) };
    }
}

/// Puts the destructors ahead of every exit handler that the device's driver has set so far.
pub fn precede_exit_handlers_of(device: &Device) {
    extern "C" fn before_drivers_stop() {
        report::note_exit();
        destruct_on(|device| device.has(Capabilities::STOPS_AT_EXIT));
    }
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
