//! What libomp 21 and later call for OpenMP 6.0's `omp_get_device_allocator` and its relatives.
//!
//! libomp describes a memory space by a sorted list of resources. Here each is a device's number, or `HOST`.

use std::ffi::{c_int, c_void};
use std::slice;

use super::or_warn;
use crate::construct::memory;
use crate::construct::memory_space::{self, MemorySpace};

/// The start of libomp's `kmp_memspace_t`.
#[repr(C)]
struct LibompSpace {
    _predefined: usize,
    resource_count: c_int,
    resources: *const c_int,
}

/// The start of libomp's `kmp_allocator_t`.
#[repr(C)]
struct LibompAllocator {
    space: &'static LibompSpace,
    _memkind: usize,
    alignment: usize,
}

impl LibompAllocator {
    fn space(&self) -> MemorySpace {
        // SAFETY: libomp keeps what `__tgt_get_mem_resources` gave.
        MemorySpace::of(unsafe {
            slice::from_raw_parts(self.space.resources, self.space.resource_count as usize)
        })
    }
}

/// Returns the number of resources, and writes them unless `resources` is null. 0 means that there is no such space.
#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_get_mem_resources(
    count: c_int,
    devices: *const c_int,
    needs_host_access: c_int,
    _predefined: usize,
    resources: *mut c_int,
) -> c_int {
    // SAFETY: the contract of an entry point. libomp first asks how much room `resources` needs.
    unsafe {
        let devices = if count > 0 { slice::from_raw_parts(devices, count as usize) } else { &[] };
        let found = memory_space::resources(devices, needs_host_access != 0);
        let found = or_warn("omp_get_devices_memspace", found).unwrap_or_default();
        if !resources.is_null() {
            resources.copy_from_nonoverlapping(found.as_ptr(), found.len());
        }
        found.len() as c_int
    }
}

#[unsafe(no_mangle)]
extern "C" fn __tgt_omp_alloc(size: usize, allocator: &LibompAllocator) -> *mut c_void {
    or_warn("omp_alloc", allocator.space().allocate(size, allocator.alignment)).unwrap_or(0) as *mut c_void
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __tgt_omp_free(block: *mut c_void, allocator: &LibompAllocator) {
    // SAFETY: the contract of an entry point.
    or_warn("omp_free", unsafe { memory::free(block as usize, allocator.space().device) });
}
