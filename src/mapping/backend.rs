//! What the map rules need from a device.

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use crate::abi::SourceString;
use crate::observe::Origin;
use crate::observe::event::Change;
use crate::support::Span;

/// The most bytes that are copied under a lock: some tens of microseconds.
pub(super) const SHORT_COPY: usize = 1 << 20;

/// What an allocator wants to see again when its block is freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub lane: u8,
    pub chunk: u32,
}

/// A block of this size has to come from the plugin, which is too slow to be called under a lock.
pub struct NotCached {
    pub size: usize,
}

/// A device's cache of memory, for a run of calls. It may hold a lock until it is dropped.
pub trait Memory {
    /// The address for a device copy of `host`.
    fn allocate(&mut self, host: Span) -> Result<(usize, Receipt), NotCached>;
    /// The size of the block that `allocate` takes for `host`.
    fn block_size(&self, host: Span) -> usize;
    /// The block that holds an address from `allocate`.
    fn block_at(&mut self, address: usize, receipt: Receipt) -> Span;
    /// One block for copies of all these. Gives the block, and appends each copy's address to `addresses`,
    /// also when it fails.
    fn allocate_pack(
        &mut self,
        hosts: &[Span],
        addresses: &mut Vec<usize>,
    ) -> Result<(Span, Receipt), NotCached>;
    fn free(&mut self, address: usize, receipt: Receipt);
    /// A pack is free once all its members are.
    fn free_member(&mut self, address: usize, receipt: Receipt);
}

/// Which entries a backend hears of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hearing {
    Nothing,
    /// Those that are made, removed or copied.
    Work,
    /// Also those of which only a count changes.
    Everything,
}

pub trait Backend {
    type Memory: Memory;

    /// Whether mapped data stays where it is on the host, as under `unified_shared_memory`.
    fn shares_host_memory(&self) -> bool;
    /// Whether copies are plain memory operations, short ones of which can run under a lock.
    fn copies_at_once(&self) -> bool;
    /// Whether a construct's small maps should lie side by side, to be copied together.
    fn packs(&self) -> bool;
    fn memory(&self) -> Self::Memory;
    /// Adds blocks of these sizes to the cache, with no lock held. An error comes with the index of its size.
    fn grow(&mut self, sizes: impl Iterator<Item = usize>) -> Result<(), (usize, Box<Fault>)>;
    /// The origin of an item of the current construct.
    fn origin(&mut self, item: SourceString) -> Origin;
    fn hearing(&self) -> Hearing {
        Hearing::Nothing
    }
    /// Hears, under the table's lock and before the copies, what becomes of an entry.
    fn note(&mut self, _: Change) {}
    /// Makes these copies, and returns when they are done.
    fn transfer(&mut self, ops: &[Op]) -> Result<(), Box<Fault>>;
}
