//! Carries out requests in the process where twins run.

use std::ffi::CString;
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

use super::call::call;
use super::flang;
use super::wire::Request;
use crate::arena::{self, ADDRESSES, Access};
use crate::memory::Change;
use crate::report::give_up;

/// # Safety
/// A function that is to be called takes only words. It may do anything to this process.
pub unsafe fn serve(request: Request) -> Vec<u64> {
    match request {
        Request::Protect(changes) => changes.iter().for_each(protect),
        Request::Open(library) => return vec![open(library).into()],
        Request::Resolve(names) => return names.into_iter().map(resolve).collect(),
        // SAFETY: the caller's promise.
        Request::Call { function, arguments } => unsafe { call(function, &arguments) },
    }
    Vec::new()
}

fn protect((pages, access): &Change) {
    // With tens of thousands of blocks Linux runs out of mappings. The guard pages are then given up.
    static ALL_OPEN: AtomicBool = AtomicBool::new(false);
    if !ALL_OPEN.load(Ordering::Relaxed) && arena::protect(pages, *access).is_err() {
        ALL_OPEN.store(true, Ordering::Relaxed);
        arena::protect(&ADDRESSES, Access::Code)
            .unwrap_or_else(|error| give_up(format!("mprotect: {error}")));
    }
}

fn open(library: String) -> bool {
    let Ok(name) = CString::new(library) else { return false };
    // SAFETY: these are the libraries that the program under test was linked with.
    !unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) }.is_null()
}

fn resolve(name: String) -> u64 {
    if let Some(routine) = device_routine(&name) {
        return routine as usize as u64;
    }
    if let Some(routine) = flang::routine(&name) {
        return routine as u64;
    }
    // SAFETY: the name is a C string.
    CString::new(name).map_or(0, |name| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as u64)
}

/// A device environment at its greatest length. The loader pads a shorter one with zeros.
#[repr(C)]
pub(crate) struct DeviceEnvironment {
    debug: u32,
    device_count: u32,
    device_number: u32,
    dynamic_shared_bytes: u32,
    clock_frequency: u64,
    call_table: *const [u64; 2],
    call_table_length: usize,
    parallelism: u64,
}

/// The loader's thunks add the calling image's environment as a second argument.
pub(crate) type DeviceRoutine = extern "C" fn(u64, &DeviceEnvironment) -> u64;

/// The routines of the GPU's device runtime for which libomp would answer as the host.
pub(crate) fn device_routine(name: &str) -> Option<DeviceRoutine> {
    extern "C" fn is_initial_device(_: u64, _: &DeviceEnvironment) -> u64 {
        0
    }
    extern "C" fn device_number(_: u64, environment: &DeviceEnvironment) -> u64 {
        environment.device_number.into()
    }
    extern "C" fn device_count(_: u64, environment: &DeviceEnvironment) -> u64 {
        environment.device_count.into()
    }
    extern "C" fn look_up(host: u64, environment: &DeviceEnvironment) -> u64 {
        if environment.call_table_length == 0 {
            return host;
        }
        // SAFETY: the table was checked before the launch.
        let table = unsafe { slice::from_raw_parts(environment.call_table, environment.call_table_length) };
        table.binary_search_by_key(&host, |pair| pair[0]).map_or(host, |index| table[index][1])
    }
    Some(match name {
        "omp_is_initial_device" => is_initial_device,
        "omp_get_device_num" => device_number,
        "omp_get_num_devices" | "omp_get_initial_device" => device_count,
        "__llvm_omp_indirect_call_lookup" => look_up,
        _ => return None,
    })
}
