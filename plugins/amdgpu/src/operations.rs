//! What a context does for the plugin: memory, executables, and making streams and queues.

use std::ffi::CStr;
use std::ops::Range;

use omptarget_gpu::Result;
use omptarget_gpu::vendor::{Context, Expected, Limits, Marker, Needs};
use omptarget_plugin::abi::{Handles, MemoryKind};
use omptarget_plugin::elf::Elf;

use crate::context::HsaContext;
use crate::executable::{Executable, Function};
use crate::ring::{Order, Ring};
use crate::runtime::{call, get};
use crate::signals::{self, Chain};
use crate::stream::HsaStream;
use crate::{pools, references};

impl Context for HsaContext {
    type Module = Executable;
    type Function = Function;
    type Queue = HsaStream;

    const INIT: &'static CStr = c"amdgcn.device.init";
    const FINI: &'static CStr = c"amdgcn.device.fini";
    const KERNEL_LOOKUP_MAY_BLOCK: bool = false;
    const QUEUES_SHARE_COPY_ORDER: bool = true;

    fn may_use(image: &Elf, variable: &Range<u64>) -> bool {
        references::reaches(image, variable)
    }

    fn enter(&self) -> Result<()> {
        Ok(())
    }

    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn allocate(&self, kind: MemoryKind, size: usize) -> Result<usize> {
        match kind {
            MemoryKind::Device => self.device_pool.allocate(self.hsa, size, &[]),
            MemoryKind::Pinned | MemoryKind::Managed => {
                self.host_pool.allocate(self.hsa, size, &self.host_guests)
            }
        }
    }

    unsafe fn free(&self, _: MemoryKind, address: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { pools::free(self.hsa, address) }
    }

    fn pin(&self, host: usize, size: usize) -> Result<usize> {
        let mut agent = self.agent;
        // SAFETY: the runtime checks the range.
        unsafe { get!(self.hsa, hsa_amd_memory_lock(host as _, size, &mut agent, 1) -> usize) }
    }

    fn unpin(&self, host: usize) -> Result<()> {
        // SAFETY: whoever asks for this has pinned that address.
        unsafe { call!(self.hsa, hsa_amd_memory_unlock(host as _)) }
    }

    fn load(&self, image: &[u8], elf: &Elf) -> Result<Executable> {
        Executable::load(self.hsa, self.agent, image, elf.abi_version())
    }

    unsafe fn unload(&self, module: &Executable) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { module.destroy(self.hsa) }
    }

    fn variable(&self, module: &Executable, name: &CStr) -> Result<usize> {
        module.variable(self.hsa, self.agent, name)
    }

    fn function(&self, module: &Executable, name: &CStr) -> Result<(Function, Needs)> {
        let function = module.function(self.hsa, self.agent, name)?;
        let needs = Needs {
            max_threads: self.limits.max_threads,
            static_group_memory: function.group_size,
            argument_count: None,
        };
        Ok((function, needs))
    }

    fn queue(&'static self) -> Result<HsaStream> {
        HsaStream::new(self)
    }

    fn wait_for_marker(&self, marker: Marker) -> Result<()> {
        signals::wait_for_marker(self.hsa, self.health, marker)
    }

    fn lend(&'static self, with_queue: bool) -> Result<Handles> {
        let queue = if with_queue { self.new_ring()?.address } else { 0 };
        Ok(Handles { device: self.agent.handle as usize, context: 0, queue })
    }

    fn wait_for_lent(&'static self, queue: usize) -> Result<()> {
        let mut chain = Chain::new(self.hsa, self.health, 0)?;
        // SAFETY: the queue came from `lend`, and the chain keeps its signal until the packet is done.
        chain.step(|_, done| unsafe {
            Ring::at(self.hsa, self.health, queue).barrier(Order::AfterAll, Default::default(), done)
        })?;
        chain.wait(Expected::Short)
    }

    unsafe fn destroy_lent(&self, queue: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { Ring::at(self.hsa, self.health, queue).destroy() }
    }
}
