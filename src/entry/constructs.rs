//! The calls that compilers make for directives.
//!
//! The compiler has already put a `nowait` construct in a task and resolved `depend`, so it may finish
//! before it returns. Some compilers pass dependence arguments after those declared here, and others
//! garbage, so they are never read.

use std::ffi::{c_char, c_int, c_void};

use super::{FAILURE, SUCCESS, or_exit};
use crate::abi::{Columns, Decoder, Ident, KernelArgs, KernelCall, MapArrays, Phase, SourceString, Wait};
use crate::construct::{self, Error, Pending, Ran};

/// # Safety
/// The contract of an entry point.
#[inline(always)]
pub(super) unsafe fn launch(location: *const Ident, device: i64, call: &mut KernelCall) -> c_int {
    // SAFETY: the caller's promise.
    match or_exit(construct::target(unsafe { SourceString::of(location) }, device, call)) {
        Ran::OnDevice => SUCCESS,
        Ran::NotHere => FAILURE,
    }
}

/// # Safety
/// The contract of an entry point.
#[inline(always)]
pub(super) unsafe fn data(location: *const Ident, device: i64, arrays: MapArrays, phase: Phase, wait: Wait) {
    /// A function for each phase, which has none of the others' code.
    macro_rules! in_phase {
        ($phase:ident) => {{
            #[inline(never)]
            unsafe fn run(location: *const Ident, device: i64, arrays: MapArrays, wait: Wait) {
                // SAFETY: the caller's promise.
                let directive = unsafe { SourceString::of(location) };
                or_exit(construct::data(directive, device, &arrays, Phase::$phase, wait));
            }
            run
        }};
    }
    let run = match phase {
        Phase::Enter | Phase::Region => in_phase!(Enter),
        Phase::Exit => in_phase!(Exit),
        Phase::Update => in_phase!(Update),
    };
    // SAFETY: the caller's promise.
    unsafe { run(location, device, arrays, wait) }
}

/// # Safety
/// The contract of an entry point.
#[inline(never)]
unsafe fn kernel(
    location: *const Ident,
    device: i64,
    teams: i32,
    threads: i32,
    key: *mut c_void,
    args: *mut KernelArgs,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        launch(
            location,
            device,
            &mut or_exit(KernelCall::read(key as usize, teams, threads, args).map_err(Error::new)),
        )
    }
}

/// Runs a `target` region. Anything but 0 tells the caller to run it on the host.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_target_kernel(
    location: *const Ident,
    device: i64,
    teams: i32,
    threads: i32,
    key: *mut c_void,
    args: *mut KernelArgs,
) -> c_int {
    // SAFETY: the contract of an entry point.
    unsafe { kernel(location, device, teams, threads, key, args) }
}

/// Clang 15's call for a region with `nowait`. Later releases set a flag in the arguments of `__tgt_target_kernel`.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_target_kernel_nowait(
    location: *const Ident,
    device: i64,
    teams: i32,
    threads: i32,
    key: *mut c_void,
    args: *mut KernelArgs,
) -> c_int {
    // SAFETY: the contract of an entry point.
    unsafe { kernel(location, device, teams, threads, key, args) }
}

macro_rules! data_directives {
    ($($phase:ident: $($name:ident $wait:ident),*;)*) => {$($(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            location: *const Ident,
            device: i64,
            count: i32,
            bases: *mut *mut c_void,
            begins: *const *mut c_void,
            sizes: *const i64,
            types: *const i64,
            names: *const *const c_char,
            mappers: *const *const c_void,
        ) {
            let columns = &Columns { bases, begins, sizes, types, names, mappers };
            // SAFETY: the contract of an entry point.
            unsafe { data(location, device, MapArrays::new(count, columns), Phase::$phase, Wait::$wait) }
        }
    )*)*};
}

data_directives! {
    Enter: __tgt_target_data_begin_mapper Blocking, __tgt_target_data_begin_nowait_mapper Nowait;
    Exit: __tgt_target_data_end_mapper Blocking, __tgt_target_data_end_nowait_mapper Nowait;
    Update: __tgt_target_data_update_mapper Blocking, __tgt_target_data_update_nowait_mapper Nowait;
}

/// libomp asks whether a `nowait` construct has finished, and a null handle says yes.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_target_nowait_query(handle: Option<&mut Option<Box<Pending>>>) {
    if let Some(handle) = handle {
        *handle = handle.take().and_then(|pending| or_exit(pending.resume()));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_mapper_num_components(handle: *mut Decoder) -> i64 {
    // SAFETY: the handle is the one that the running mapper was given.
    unsafe { (*handle).component_count() as i64 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_push_mapper_component(
    handle: *mut Decoder,
    base: *mut c_void,
    begin: *mut c_void,
    size: i64,
    map_type: i64,
    name: *const c_char,
) {
    // SAFETY: the handle is the one that the running mapper was given.
    unsafe {
        let pushed = (*handle).push_component(base as usize, begin as usize, size, map_type, name);
        or_exit(pushed.map_err(|error| construct::at_directive((*handle).directive, error)));
    }
}
