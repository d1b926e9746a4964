//! The mappings of a running lazy region, kept in a short list beside a shard's entries.
//!
//! Most regions end before any other construct looks at their shard. Inserting their entries and removing them
//! again would then be wasted work.

use std::cell::Cell;

use super::entry::{Counts, Entry, EntryId, Storage};
use crate::mapping::backend::{Memory, Original};
use crate::observe::Origin;
use crate::support::Span;

/// The most lazy entries, and the most attachments. It keeps the linear searches short.
const CAPACITY: usize = if cfg!(test) { 3 } else { 32 };

/// Reusable, so that a region allocates nothing once its vectors have grown.
#[derive(Default)]
pub struct LazyMappings {
    pub is_running: bool,
    /// Other threads may not see the entries, because the region's copies are queued or have failed.
    pub is_in_transit: bool,
    /// For each item, the entry of the table whose count it would have raised, or `NONE`.
    pub counted_entries: Vec<Cell<EntryId>>,
    /// They do not overlap. There are none between regions.
    entries: Vec<LazyEntry>,
    /// Encloses the entries.
    hull: Span,
    /// The items that lie in the entries.
    pub absent_items: Vec<AbsentItem>,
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
    pub storage: Storage,
}

#[derive(Clone, Copy)]
pub struct AbsentItem {
    /// Indices into the region's items, and into the lazy entries.
    pub item: u32,
    pub entry: u32,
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
        let &Self { host, shift, base, origin, storage } = self;
        Entry { shift, counts: Counts::ONE, storage, ..Entry::new(host, base, origin) }
    }

    #[inline(always)]
    pub fn original(&self) -> Original {
        Original { span: self.host, base: self.base }
    }

    /// Gives it device memory.
    #[inline(always)]
    pub fn place(&mut self, address: usize, storage: Storage) {
        (self.shift, self.storage) = (address.wrapping_sub(self.host.start), storage);
    }
}

impl LazyMappings {
    #[inline(always)]
    pub fn entries(&self) -> &[LazyEntry] {
        &self.entries
    }

    #[inline(always)]
    pub fn entries_mut(&mut self) -> &mut [LazyEntry] {
        &mut self.entries
    }

    /// The index of the first entry that has a byte of `span`, which is not empty.
    #[inline(always)]
    pub fn overlapping(&self, span: Span) -> Option<usize> {
        let meets = |other: Span| span.start < other.end && other.start < span.end;
        if meets(self.hull) { self.entries.iter().position(|entry| meets(entry.host)) } else { None }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.entries.len() == CAPACITY
    }

    /// Gives its index.
    #[inline(always)]
    pub fn add_entry(&mut self, entry: LazyEntry) -> usize {
        self.hull = if self.entries.is_empty() { entry.host } else { self.hull.hull(entry.host) };
        self.entries.push(entry);
        self.entries.len() - 1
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
            entry.storage.release(entry.host.start.wrapping_add(entry.shift), memory);
        }
        self.forget_entries();
    }

    #[inline(always)]
    pub fn forget_entries(&mut self) {
        self.entries.clear();
        self.absent_items.clear();
        self.attachments.clear();
        (self.hull, self.is_in_transit) = (Span::default(), false);
    }
}
