//! The routines that allocate device memory and ask about mappings.

use std::ffi::{c_int, c_void};
use std::ptr;

use omptarget_plugin::abi::MemoryKind;

use super::{or_warn, status};
use crate::construct::memory;

#[inline(never)]
fn allocate(routine: &str, size: usize, device: c_int, kind: MemoryKind) -> *mut c_void {
    or_warn(routine, memory::allocate(size, device, kind)).unwrap_or(0) as *mut c_void
}

/// # Safety
/// The contract of an entry point.
#[inline(never)]
unsafe fn free(routine: &str, block: *mut c_void, device: c_int) {
    // SAFETY: the caller's promise.
    or_warn(routine, unsafe { memory::free(block as usize, device) });
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_alloc(size: usize, device: c_int) -> *mut c_void {
    match memory::reuse(size, device) {
        Some(block) => block as *mut c_void,
        None => allocate("omp_target_alloc", size, device, MemoryKind::Device),
    }
}

/// Allocates the device's own memory.
#[unsafe(no_mangle)]
pub extern "C" fn llvm_omp_target_alloc_device(size: usize, device: c_int) -> *mut c_void {
    allocate("llvm_omp_target_alloc_device", size, device, MemoryKind::Device)
}

/// Allocates host memory that the device can reach.
#[unsafe(no_mangle)]
pub extern "C" fn llvm_omp_target_alloc_host(size: usize, device: c_int) -> *mut c_void {
    allocate("llvm_omp_target_alloc_host", size, device, MemoryKind::Pinned)
}

/// Allocates memory that moves to whichever side uses it.
#[unsafe(no_mangle)]
pub extern "C" fn llvm_omp_target_alloc_shared(size: usize, device: c_int) -> *mut c_void {
    allocate("llvm_omp_target_alloc_shared", size, device, MemoryKind::Managed)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_target_free(block: *mut c_void, device: c_int) {
    if !memory::free_own(block as usize, device) {
        // SAFETY: the contract of an entry point.
        unsafe { free("omp_target_free", block, device) }
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn llvm_omp_target_free_device(block: *mut c_void, device: c_int) {
    // SAFETY: the contract of an entry point.
    unsafe { free("llvm_omp_target_free_device", block, device) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn llvm_omp_target_free_host(block: *mut c_void, device: c_int) {
    // SAFETY: the contract of an entry point.
    unsafe { free("llvm_omp_target_free_host", block, device) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn llvm_omp_target_free_shared(block: *mut c_void, device: c_int) {
    // SAFETY: the contract of an entry point.
    unsafe { free("llvm_omp_target_free_shared", block, device) }
}

/// Locks host memory in place, and returns the device's address for it, or null.
#[unsafe(no_mangle)]
pub extern "C" fn llvm_omp_target_lock_mem(host: *mut c_void, size: usize, device: c_int) -> *mut c_void {
    or_warn("llvm_omp_target_lock_mem", memory::pin(host as usize, size, device)).unwrap_or(0) as *mut c_void
}

#[unsafe(no_mangle)]
pub extern "C" fn llvm_omp_target_unlock_mem(host: *mut c_void, device: c_int) {
    or_warn("llvm_omp_target_unlock_mem", memory::unpin(host as usize, device));
}

/// Only a GPU's team has dynamic shared memory, and its own runtime answers there.
#[unsafe(no_mangle)]
extern "C" fn llvm_omp_target_dynamic_shared_alloc() -> *mut c_void {
    ptr::null_mut()
}

/// LLVM 14's name for `llvm_omp_target_dynamic_shared_alloc`.
#[unsafe(no_mangle)]
extern "C" fn llvm_omp_get_dynamic_shared() -> *mut c_void {
    ptr::null_mut()
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_present(host: *const c_void, device: c_int) -> c_int {
    or_warn("omp_target_is_present", memory::is_present(host as usize, device)).unwrap_or(false).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_mapped_ptr(host: *const c_void, device: c_int) -> *mut c_void {
    or_warn("omp_get_mapped_ptr", memory::mapped_address(host as usize, device)).flatten().unwrap_or(0)
        as *mut c_void
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_accessible(host: *const c_void, _size: usize, device: c_int) -> c_int {
    or_warn("omp_target_is_accessible", memory::is_accessible(host as usize, device)).unwrap_or(false).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_associate_ptr(
    host: *const c_void,
    block: *const c_void,
    size: usize,
    offset: usize,
    device: c_int,
) -> c_int {
    status("omp_target_associate_ptr", memory::associate(host as usize, block as usize, size, offset, device))
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_disassociate_ptr(host: *const c_void, device: c_int) -> c_int {
    status("omp_target_disassociate_ptr", memory::disassociate(host as usize, device))
}
