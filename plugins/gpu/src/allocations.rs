//! A GPU's memory: alignment beyond the driver's, and which allocation an address is in.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{PoisonError, RwLock};

use omptarget_plugin::abi::{MemoryKind, Request};
use omptarget_plugin::{FaultKind, log};

use crate::Result;
use crate::vendor::{ALIGNMENT, Context};

#[derive(Clone, Copy, Debug)]
pub struct Allocation {
    /// What the driver gave.
    pub base: usize,
    pub end: usize,
    pub kind: MemoryKind,
}

#[derive(Default)]
pub struct Allocations {
    /// By the address that was handed out.
    all: RwLock<BTreeMap<usize, Allocation>>,
    freed: AtomicU64,
}

/// A stream's latest look-up: the address, its allocation, and `freed` at that time. Any later free makes it stale.
#[derive(Default)]
pub struct LastFound(Cell<Option<(usize, Allocation, u64)>>);

impl Allocations {
    pub fn allocate(
        &self,
        context: &impl Context,
        Request { kind, size, alignment }: Request,
    ) -> Result<usize> {
        // Large blocks come aligned, and padding one could cost a whole large page.
        let mut base = context.allocate(kind, size)?;
        if !base.is_multiple_of(alignment) {
            // SAFETY: nobody has seen it.
            unsafe { context.free(kind, base)? };
            base = context.allocate(kind, size + alignment.max(ALIGNMENT))?;
        }
        let address = base.next_multiple_of(alignment);
        let allocation = Allocation { base, end: address + size, kind };
        self.all.write().unwrap_or_else(PoisonError::into_inner).insert(address, allocation);
        Ok(address)
    }

    /// # Safety
    /// `address` came from `allocate`, and is no longer used.
    pub unsafe fn free(&self, context: &impl Context, address: usize) {
        let removed = self.all.write().unwrap_or_else(PoisonError::into_inner).remove(&address);
        if let Some(Allocation { base, kind, .. }) = removed {
            self.freed.fetch_add(1, Ordering::AcqRel);
            // SAFETY: the caller's promise.
            warn_if_failed("free memory", unsafe { context.free(kind, base) });
        }
    }

    /// The allocation that holds all of these bytes. A copy may not run from one into the next.
    #[inline]
    pub fn holding(&self, start: usize, end: usize, last: &LastFound) -> Option<Allocation> {
        let freed = self.freed.load(Ordering::Acquire);
        let is_live_and_holds_start = |&(address, found, then): &(usize, Allocation, u64)| {
            then == freed && (address..found.end).contains(&start)
        };
        let search = || {
            let all = self.all.read().unwrap_or_else(PoisonError::into_inner);
            let found = all.range(..=start).next_back().map(|(&address, &found)| (address, found, freed));
            found.filter(is_live_and_holds_start).inspect(|&found| last.0.set(Some(found)))
        };
        last.0
            .get()
            .filter(is_live_and_holds_start)
            .or_else(search)
            .map(|(_, found, _)| found)
            .filter(|found| end <= found.end)
    }
}

/// For giving something back, which has no way to report failure. A driver that has gone has taken all back.
pub fn warn_if_failed(what: &str, outcome: Result<()>) {
    if let Some(fault) = outcome.err().filter(|fault| fault.kind != FaultKind::UNAVAILABLE) {
        log::warning(&format!("a GPU could not {what}: {fault}"));
    }
}
