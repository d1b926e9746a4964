//! What a context does for the plugin: memory, modules, and making streams.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;
use std::ptr;

use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
use cudarc::driver::sys::{CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_PORTABLE, CUmemAttach_flags};
use omptarget_gpu::Result;
use omptarget_gpu::vendor::{Context, Limits, Marker, Needs};
use omptarget_plugin::abi::{Handles, MemoryKind};
use omptarget_plugin::elf::Elf;

use crate::context::CudaContext;
use crate::driver::{Handle, call, get};
use crate::parameters::argument_counts;
use crate::stream::{CudaStream, Function};

/// A loaded cubin, and what has been read from it.
pub struct Module {
    handle: Handle,
    argument_counts: BTreeMap<Box<[u8]>, usize>,
    /// It calls the driver's `printf`.
    may_print: bool,
}

impl Context for CudaContext {
    type Module = Module;
    type Function = Function;
    type Queue = CudaStream;

    const INIT: &'static CStr = c"nvptx$device$init";
    const FINI: &'static CStr = c"nvptx$device$fini";
    const KERNEL_LOOKUP_MAY_BLOCK: bool = true;
    const QUEUES_SHARE_COPY_ORDER: bool = false;

    fn may_use(_: &Elf, _: &Range<u64>) -> bool {
        true
    }

    #[inline]
    fn enter(&self) -> Result<()> {
        if self.is_current() { Ok(()) } else { self.make_current() }
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize> {
        let everywhere = CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
        // SAFETY: the context is current.
        unsafe {
            match kind {
                MemoryKind::Device => get!(self.driver, cuMemAlloc_v2(size)),
                MemoryKind::Pinned => get!(self.driver, cuMemAllocHost_v2(size)),
                MemoryKind::Managed => get!(self.driver, cuMemAllocManaged(size, everywhere)),
            }
        }
    }

    unsafe fn free(&self, kind: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match kind {
                MemoryKind::Pinned => call!(self.driver, cuMemFreeHost(address)),
                MemoryKind::Device | MemoryKind::Managed => call!(self.driver, cuMemFree_v2(address)),
            }
        }
    }

    fn pin(&self, host: usize, size: usize) -> Result<usize> {
        let flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the driver checks the range.
        unsafe {
            call!(self.driver, cuMemHostRegister_v2(host, size, flags))?;
            // With unified addressing it is the host's on all but a few systems.
            Ok(get!(self.driver, cuMemHostGetDevicePointer_v2(host, 0)).unwrap_or(host))
        }
    }

    fn unpin(&self, host: usize) -> Result<()> {
        // SAFETY: the driver checks the address.
        unsafe { call!(self.driver, cuMemHostUnregister(host)) }
    }

    /// True for memory that is unknown to the driver. Another library may have pinned it, so the driver is asked.
    fn stages_on_one_core(&self, host: usize) -> bool {
        if self.uses_host_page_tables {
            return false;
        }
        let (which, mut kind) = (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, u32::MAX);
        let result = (&raw mut kind).cast();
        // SAFETY: there is one attribute, whose value has 32 bits. The function takes any address.
        let asked = unsafe { call!(self.driver, cuPointerGetAttributes(1, &which, &result, host)) };
        asked.is_ok() && kind == 0
    }

    fn load(&self, image: &[u8], elf: &Elf) -> Result<Module> {
        // SAFETY: the image is a whole ELF file, so the driver reads no further.
        let handle = unsafe {
            get!(self.driver, cuModuleLoadDataEx(image.as_ptr(), 0, ptr::null_mut(), ptr::null_mut()))?
        };
        let may_print = elf.symbols().any(|symbol| symbol.name == c"vprintf");
        Ok(Module { handle, argument_counts: argument_counts(elf), may_print })
    }

    unsafe fn unload(&self, module: &Module) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.driver, cuModuleUnload(module.handle)) }
    }

    fn variable(&self, module: &Module, name: &CStr) -> Result<usize> {
        // SAFETY: the module is loaded, and the size can be written.
        unsafe { get!(self.driver, cuModuleGetGlobal_v2(&mut 0, module.handle, name.as_ptr())) }
    }

    fn function(&self, module: &Module, name: &CStr) -> Result<(Function, Needs)> {
        // SAFETY: the module is loaded.
        let handle = unsafe { get!(self.driver, cuModuleGetFunction(module.handle, name.as_ptr()))? };
        let ask = |which| {
            // SAFETY: the function is the driver's own.
            unsafe { get!(self.driver, cuFuncGetAttribute(which, handle)) }.map(|value| value.max(0) as u32)
        };
        let needs = Needs {
            max_threads: ask(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?.max(1),
            static_group_memory: ask(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            argument_count: module.argument_counts.get(name.to_bytes()).copied(),
        };
        Ok((Function::new(handle, needs.static_group_memory, module.may_print), needs))
    }

    fn queue(&'static self) -> Result<CudaStream> {
        CudaStream::new(self)
    }

    fn wait_for_marker(&self, Marker(event): Marker) -> Result<()> {
        // SAFETY: a stream's events are never destroyed.
        unsafe { call!(self.driver, cuEventSynchronize(Handle(event))) }
    }

    fn lend(&'static self, with_queue: bool) -> Result<Handles> {
        let queue = if with_queue { CudaStream::new(self)?.handle.0 } else { 0 };
        Ok(Handles { device: self.device as usize, context: self.handle.0, queue })
    }

    fn wait_for_lent(&'static self, queue: usize) -> Result<()> {
        // SAFETY: the stream came from `lend`.
        unsafe { call!(self.driver, cuStreamSynchronize(Handle(queue))) }
    }

    unsafe fn destroy_lent(&self, queue: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { call!(self.driver, cuStreamDestroy_v2(Handle(queue))) }
    }
}
