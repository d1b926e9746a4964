//! A classic plugin's memory.

use omptarget_plugin::abi::{MemoryKind, Request};
use omptarget_plugin::{Fault, FaultKind};

use super::functions::AllocationKind;
use super::plugin::{Classic, check, lock};

fn kind_of(request: Request) -> AllocationKind {
    match request.kind {
        MemoryKind::Device => AllocationKind::Default,
        MemoryKind::Pinned => AllocationKind::Host,
        MemoryKind::Managed => AllocationKind::Shared,
    }
}

impl Classic {
    pub fn allocate(&self, device: u32, request: Request) -> Result<usize, Box<Fault>> {
        let functions = self.running()?;
        // The interface promises no alignment, and its sizes are signed.
        let size = request.size.saturating_add(request.alignment - 1).min(isize::MAX as usize);
        // SAFETY: the device is open.
        let block = unsafe { (functions.data_alloc)(device as i32, size, 0, kind_of(request)) };
        if block == 0 {
            return Err(Fault::new(FaultKind::OUT_OF_MEMORY, "__tgt_rtl_data_alloc failed"));
        }
        let address = block.next_multiple_of(request.alignment);
        lock(&self.allocations).insert((device, address), block);
        Ok(address)
    }

    /// # Safety
    /// `address` came from `allocate` with this request, and is no longer used.
    pub unsafe fn free(&self, device: u32, request: Request, address: usize) {
        let block = lock(&self.allocations).remove(&(device, address)).expect("it was allocated");
        let Ok(functions) = self.running() else { return };
        // SAFETY: the caller's promise.
        let status = unsafe { (functions.data_delete)(device as i32, block, kind_of(request)) };
        if let Err(fault) = check("data_delete", status) {
            tracing::debug!("{fault}");
        }
    }

    /// Without the function, memory stays as it is, as it does under LLVM.
    pub fn pin(&self, device: u32, host: usize, size: usize) -> Result<usize, Box<Fault>> {
        let Some(pin) = self.running()?.data_lock else { return Ok(host) };
        let mut address = 0;
        // SAFETY: the device is open, and the result can be written.
        check("data_lock", unsafe { pin(device as i32, host, size, &mut address) }).map(|()| address)
    }

    pub fn unpin(&self, device: u32, host: usize) -> Result<(), Box<Fault>> {
        // SAFETY: the device is open.
        check(
            "data_unlock",
            self.running()?.data_unlock.map_or(0, |unpin| unsafe { unpin(device as i32, host) }),
        )
    }
}
