//! The mappings of a running lazy region, kept in a short list beside a shard's entries.
//!
//! Most regions end before any other construct looks at their shard. Inserting their entries and removing them
//! again would then be wasted work.

use std::cell::Cell;

use super::entry::{Counts, Entry, EntryId, Storage};
use crate::mapping::backend::{BlockId, Memory};
use crate::observe::Origin;
use crate::support::Span;

/// The most lazy entries, and the most attachments. It keeps the linear searches short.
const CAPACITY: usize = if cfg!(test) { 3 } else { 32 };

/// Reusable, so that a region allocates nothing once its vectors have grown.
#[derive(Default)]
pub struct LazyMappings {
    pub is_running: bool,
    /// For each item, the entry of the table whose count it would have raised, or `NONE`.
    pub counted_entries: Vec<Cell<EntryId>>,
    /// They do not overlap. There are none between regions.
    entries: Vec<LazyEntry>,
    /// Encloses the entries.
    hull: Span,
    pub attachments: Vec<LazyAttachment>,
}

/// A mapping that the region creates.
#[derive(Clone, Copy)]
pub struct LazyEntry {
    pub host: Span,
    /// Device address minus host address, wrapping.
    pub shift: usize,
    pub base: usize,
    pub origin: Origin,
    pub block_id: BlockId,
}

/// An attached pointer in a lazy entry.
#[derive(Clone, Copy)]
pub struct LazyAttachment {
    pub pointer: usize,
    /// What the device's copy holds.
    pub value: usize,
}

impl LazyEntry {
    /// The entry that it stands for, without its attachments.
    #[inline(always)]
    pub fn entry(&self) -> Entry {
        let (counts, storage) = (Counts { dynamic: 1, hold: 0 }, Storage::Owned(self.block_id));
        Entry { shift: self.shift, counts, storage, ..Entry::new(self.host, self.base, self.origin) }
    }
}

impl LazyMappings {
    #[inline(always)]
    pub fn entries(&self) -> &[LazyEntry] {
        &self.entries
    }

    /// The first entry that has a byte of `span`, which is not empty.
    #[inline(always)]
    pub fn overlapping(&self, span: Span) -> Option<&LazyEntry> {
        let meets = |other: Span| span.start < other.end && other.start < span.end;
        if meets(self.hull) { self.entries.iter().find(|entry| meets(entry.host)) } else { None }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.entries.len() == CAPACITY
    }

    #[inline(always)]
    pub fn add_entry(&mut self, entry: LazyEntry) {
        self.hull = if self.entries.is_empty() { entry.host } else { self.hull.hull(entry.host) };
        self.entries.push(entry);
    }

    /// False if there is no room for it.
    #[inline(always)]
    pub fn add_attachment(&mut self, attachment: LazyAttachment) -> bool {
        (self.attachments.len() < CAPACITY).then(|| self.attachments.push(attachment)).is_some()
    }

    #[inline(always)]
    pub fn free_entries(&mut self, memory: &mut impl Memory) {
        // Latest first, so that the next construct is given the same blocks again.
        for entry in self.entries.iter().rev() {
            memory.free(entry.host.start.wrapping_add(entry.shift), entry.block_id);
        }
        self.forget_entries();
    }

    #[inline(always)]
    pub fn forget_entries(&mut self) {
        self.entries.clear();
        self.attachments.clear();
        self.hull = Span::default();
    }
}
