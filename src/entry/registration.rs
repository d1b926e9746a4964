//! What a program's constructors and destructors call.

use std::ffi::c_void;

use super::or_exit;
use crate::abi::{BinaryDescriptor, Requirements};
use crate::construct::{process, rank};
use crate::observe::report;
use crate::registry;

/// Registers a module's device images. They must stay in memory until it is unregistered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __tgt_register_lib(descriptor: *mut BinaryDescriptor) {
    process::start();
    // SAFETY: the contract of an entry point.
    unsafe {
        match descriptor.as_ref() {
            Some(descriptor) => registry::register(descriptor),
            None => report::warn("__tgt_register_lib was given a null descriptor"),
        }
    }
    process::check_open_devices();
    rank::choose_default_device();
}

/// Runs a module's device destructors and unloads its images.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_unregister_lib(descriptor: *mut BinaryDescriptor) {
    registry::unregister(descriptor as usize);
}

/// The `requires` clauses of the module that registers next.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_register_requires(flags: i64) {
    registry::require(Requirements::from_bits_truncate(flags as u64));
}

/// Opens every device now, even one that no registered image can run on.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_init_all_rtls() {
    process::start();
    or_exit(process::open_all_devices());
}

/// Starts the runtime, as registering a module also does.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_rtl_init() {
    process::start();
}

/// Has nothing to do: the runtime stays usable until the process ends.
#[unsafe(no_mangle)]
pub extern "C" fn __tgt_rtl_deinit() {}

/// LLVM 17's and 18's own plugins call this when they are loaded beside us. They run nothing, so they get nothing.
#[unsafe(no_mangle)]
extern "C" fn ompt_libomptarget_connect(_result: *mut c_void) {}

/// Intel's compilers call this before each construct, which then passes the same location again.
#[cfg(target_arch = "x86_64")]
extern "C" fn push_code_location(_location: *const c_void, _code: *const c_void) {}

// libomp has no such name, so unlike the others it can have LLVM's version, which `dlvsym` asks for.
// Intel's compilers exist only for x86_64, and some releases of Rust have no stable assembly for POWER.
#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".globl omptarget_push_code_location",
    ".set omptarget_push_code_location, {}",
    ".symver omptarget_push_code_location, __tgt_push_code_location@@VERS1.0",
    sym push_code_location,
);

/// The callback is not used, since it takes a C++ object of LLVM's. A request that only it would serve is an error.
#[unsafe(no_mangle)]
extern "C" fn __tgt_register_rpc_callback(_callback: *const c_void) {}

/// Not in unit tests, whose model checker must be running before any of our locks is looked at.
#[cfg_attr(not(test), used, unsafe(link_section = ".init_array"))]
#[cfg_attr(test, expect(dead_code))]
static AT_LOAD: extern "C" fn() = process::note_load;

/// Runs after the destructors of every library that depends on the runtime, so after their last constructs.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_THE_VERY_END: extern "C" fn() = process::finish;
