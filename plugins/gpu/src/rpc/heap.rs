//! Device memory for `malloc` and `free` in a kernel.
//!
//! A driver's `free` may wait for running kernels, and one of them is waiting for the server. So a freed
//! block is kept for later requests, and goes back to the driver when the GPU is idle.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use omptarget_plugin::abi::MemoryKind;
use omptarget_plugin::{Fault, FaultKind};

use crate::Result;
use crate::allocations::warn_if_failed;
use crate::device::Device;
use crate::vendor::{ALIGNMENT, Context};

/// The allocator of LLVM's libc asks for blocks of this size or more, and needs them aligned to it.
const SLAB: usize = 2 << 20;

/// Ordered by size.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct HeapBlock {
    size: usize,
    address: usize,
    /// What the driver gave.
    base: usize,
}

#[derive(Default)]
pub struct Heap {
    /// By address.
    live: BTreeMap<usize, HeapBlock>,
    freed: BTreeSet<HeapBlock>,
    /// The driver has given a slab that was not aligned, so later ones are padded.
    pads_slabs: bool,
}

impl Heap {
    /// 0 if there is no room.
    pub fn allocate<C: Context>(&mut self, device: &Device<C>, size: u64) -> Result<u64> {
        let Ok(size) = isize::try_from(size) else { return Ok(0) };
        let size = (size as usize).max(1).next_multiple_of(ALIGNMENT);
        let block = match self.reuse(size).map_or_else(|| self.grow(device, size), Ok) {
            Err(fault) if fault.kind == FaultKind::OUT_OF_MEMORY => return Ok(0),
            block => block?,
        };
        self.live.insert(block.address, block);
        Ok(block.address as u64)
    }

    fn reuse(&mut self, size: usize) -> Option<HeapBlock> {
        let smallest = *self.freed.range(HeapBlock { size, address: 0, base: 0 }..).next()?;
        (smallest.size / 2 <= size).then(|| self.freed.take(&smallest)).flatten()
    }

    fn grow<C: Context>(&mut self, device: &Device<C>, size: usize) -> Result<HeapBlock> {
        let alignment = if size < SLAB { ALIGNMENT } else { SLAB };
        let padding = if self.pads_slabs { alignment - ALIGNMENT } else { 0 };
        let base = device.enter()?.allocate(MemoryKind::Device, size + padding)?;
        let address = base.next_multiple_of(alignment);
        if address - base <= padding {
            return Ok(HeapBlock { size, address, base });
        }
        self.pads_slabs = true;
        self.freed.insert(HeapBlock { size: 0, address: base, base });
        self.grow(device, size)
    }

    pub fn free(&mut self, address: u64) -> Result<()> {
        if address != 0 {
            let not_live = || Fault::other(format_args!("{address:#x} is not a live block from malloc"));
            self.freed.insert(self.live.remove(&(address as usize)).ok_or_else(not_live)?);
        }
        Ok(())
    }

    pub fn has_freed_blocks(&self) -> bool {
        !self.freed.is_empty()
    }

    /// Moves the freed blocks to a heap of their own, which can be released without a lock.
    pub fn take_freed(&mut self) -> Self {
        Self { freed: mem::take(&mut self.freed), ..Self::default() }
    }

    /// # Safety
    /// No kernel uses its blocks.
    pub unsafe fn release<C: Context>(self, device: &Device<C>) {
        for HeapBlock { base, .. } in self.live.into_values().chain(self.freed) {
            // SAFETY: the caller's promise.
            let freed = device.enter().and_then(|context| unsafe { context.free(MemoryKind::Device, base) });
            warn_if_failed("free a kernel's memory", freed);
        }
    }
}
