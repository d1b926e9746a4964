//! What the map rules need from a device.

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use crate::abi::{MapItem, SourceString};
use crate::observe::Origin;
use crate::observe::event::Change;
use crate::support::Span;

/// The most bytes that are copied under a lock: some tens of microseconds.
pub(super) const SHORT_COPY: usize = 1 << 20;

/// Tells the allocator where a block came from, when it is freed. It is packed to keep entries small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(Rust, packed)]
pub struct BlockId {
    pub cache: u8,
    pub chunk: u32,
}

/// The host's storage that a device copy is made for.
#[derive(Clone, Copy)]
pub struct Original {
    pub span: Span,
    /// The start of the variable, or the value of the pointer, that `span` is a part of.
    pub base: usize,
}

impl From<&MapItem> for Original {
    #[inline(always)]
    fn from(&MapItem { span, base, .. }: &MapItem) -> Self {
        Self { span, base }
    }
}

/// A block of this size has to come from the plugin, which is too slow to be called under a lock.
pub struct NotCached {
    pub size: usize,
}

/// A device's cached memory. It may keep a lock from its first call until it is dropped.
pub trait Memory {
    /// The address for a device copy of `host`.
    fn allocate(&mut self, host: Original) -> Result<(usize, BlockId), NotCached>;
    /// The size of the block that `allocate` takes for `host`.
    fn block_size(&self, host: Original) -> usize;
    /// The block that holds an address from `allocate`.
    fn block_at(&mut self, address: usize, block_id: BlockId) -> Span;
    /// One block for the device copies of all `hosts`. It appends each copy's address to `addresses`. If it fails,
    /// it appends meaningless ones.
    fn allocate_pack(
        &mut self,
        hosts: impl ExactSizeIterator<Item = Original>,
        addresses: &mut Vec<usize>,
    ) -> Result<(Span, BlockId), NotCached>;
    fn free(&mut self, address: usize, block_id: BlockId);
    /// A pack is free once all its members are.
    fn free_member(&mut self, address: usize, block_id: BlockId);
}

/// Which changes to the table a backend wants to be told about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EventLevel {
    Nothing,
    /// Entries that are created, removed or copied.
    Work,
    /// Also entries in which only a reference count changes.
    Everything,
}

pub trait Backend {
    type Memory: Memory;

    /// Whether mapped data stays where it is on the host, as under `unified_shared_memory`.
    fn shares_host_memory(&self) -> bool;
    /// Whether copies are plain memory operations, so that short ones can run under a lock.
    fn copies_are_memcpy(&self) -> bool;
    /// Whether a construct's small maps should lie side by side, to be copied together.
    fn packs(&self) -> bool;
    fn memory(&self) -> Self::Memory;
    /// Adds blocks of these sizes to the cache, with no lock held. An error comes with the index of its size.
    fn grow(&mut self, sizes: impl Iterator<Item = usize>) -> Result<(), (usize, Box<Fault>)>;
    /// The origin of an item of the current construct.
    fn origin(&mut self, item: SourceString) -> Origin;
    fn event_level(&self) -> EventLevel {
        EventLevel::Nothing
    }
    /// Reports a change to an entry. It is called under the table's lock, before the copies.
    fn note(&mut self, _: Change) {}
    /// Makes these copies, and returns when they are done.
    fn transfer(&mut self, ops: &[Op]) -> Result<(), Box<Fault>>;
}
