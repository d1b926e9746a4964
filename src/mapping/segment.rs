//! The entries of one stretch of the address space, under one lock.

use slab::Slab;

use super::entry::{Attachments, Entry};
use crate::support::{Cursor, OrderedMap, Span};

const SPARE_ATTACHMENTS: usize = 64;
/// Room for fewer entries than this is never given back, so that steady use allocates nothing.
const KEPT_CAPACITY: usize = 1 << 16;

/// What the index knows of an entry, so that a search need not touch the entries that it passes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Listed {
    pub slot: u32,
    /// `u32::MAX` for that or more.
    size: u32,
}

impl Listed {
    #[inline]
    fn new(slot: usize, entry: &Entry) -> Self {
        let slot = slot.try_into().expect("fewer than 2^32 mappings");
        Self { slot, size: entry.host.size().try_into().unwrap_or(u32::MAX) }
    }
}

#[derive(Default)]
pub(super) struct Segment {
    /// No entry reaches beyond them.
    pub bounds: Span,
    /// By the entries' host addresses.
    pub index: OrderedMap<Listed>,
    pub entries: Slab<Entry>,
    /// How many reservations there are on its entries.
    pub reserved: usize,
    /// How often a thread has had to wait for the lock.
    pub collisions: usize,
    #[expect(clippy::vec_box, reason = "the boxes are what is kept for reuse")]
    spare: Vec<Box<Attachments>>,
}

impl Segment {
    /// The host range of an item of the index.
    #[inline(always)]
    pub fn span(&self, (start, listed): (usize, Listed)) -> Span {
        if listed.size == u32::MAX {
            self.entries[listed.slot as usize].host
        } else {
            Span { start, end: start + listed.size as usize }
        }
    }

    /// Adds an entry at the place that `index.seek` gave for its start.
    #[inline(always)]
    pub fn insert_at(&mut self, at: Cursor, entry: Entry) -> u32 {
        let listed = Listed::new(self.entries.vacant_key(), &entry);
        self.index.insert_at(at, entry.host.start, listed);
        self.entries.insert(entry);
        listed.slot
    }

    #[inline(always)]
    pub fn remove(&mut self, slot: u32) -> Entry {
        let mut entry = self.entries.remove(slot as usize);
        self.index.remove(entry.host.start);
        if let Some(mut attachments) =
            entry.attachments.take().filter(|_| self.spare.len() < SPARE_ATTACHMENTS)
        {
            attachments.clear();
            self.spare.push(attachments);
        }
        entry
    }

    #[inline]
    pub fn attachments_mut(&mut self, slot: u32) -> &mut Attachments {
        self.entries[slot as usize].attachments.get_or_insert_with(|| self.spare.pop().unwrap_or_default())
    }

    /// The entry that `address` would cut in two.
    pub fn straddling(&self, address: usize) -> Option<Span> {
        Some(self.span(self.index.floor(address.checked_sub(1)?)?)).filter(|host| host.contains(address))
    }

    /// Moves the entries from `address` on into `other`, whose own are all below them.
    pub fn move_from(&mut self, address: usize, other: &mut Self) {
        let first = self.index.seek(address.saturating_sub(1));
        for (start, Listed { slot, .. }) in self.index.iter_after(first).collect::<Vec<_>>() {
            self.index.remove(start);
            let entry = self.entries.remove(slot as usize);
            let reservations = entry.pins as usize + usize::from(entry.is_in_transit);
            self.reserved -= reservations;
            other.reserved += reservations;
            other.insert_at(other.index.seek(start), entry);
        }
    }

    /// Gives back the memory of a table that was once far larger. Slots change.
    #[inline]
    pub fn shrink(&mut self) {
        if self.entries.capacity() > KEPT_CAPACITY && self.entries.len() < self.entries.capacity() / 16 {
            self.compact();
        }
    }

    #[cold]
    fn compact(&mut self) {
        self.entries.compact(|entry, _, slot| {
            self.index.insert(entry.host.start, Listed::new(slot, entry)).is_some()
        });
    }
}
