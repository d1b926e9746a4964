//! The entries of one stretch of the address space, under one lock.

use slab::Slab;

use super::entry::{Attachments, Entry};
use crate::support::{Cursor, OrderedMap, Span};

const SPARE_ATTACHMENTS: usize = 64;
/// Room for fewer entries than this is never given back, so that steady use allocates nothing.
const KEPT_CAPACITY: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Segment {
    /// No entry reaches beyond them.
    pub bounds: Span,
    /// Slots by the entries' host addresses.
    pub index: OrderedMap<u32>,
    pub entries: Slab<Entry>,
    /// How many reservations there are on its entries.
    pub reserved: usize,
    /// How often a thread has had to wait for the lock.
    pub collisions: usize,
    #[expect(clippy::vec_box, reason = "the boxes are what is kept for reuse")]
    spare: Vec<Box<Attachments>>,
}

impl Segment {
    /// Adds an entry at the place that `index.seek` gave for its start.
    #[inline]
    pub fn insert_at(&mut self, at: Cursor, entry: Entry) -> u32 {
        let start = entry.host.start;
        let slot = u32::try_from(self.entries.insert(entry)).expect("fewer than 2^32 mappings");
        self.index.insert_at(at, start, slot);
        slot
    }

    #[inline]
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
        let (_, slot) = self.index.floor(address.checked_sub(1)?)?;
        Some(self.entries[slot as usize].host).filter(|host| host.contains(address))
    }

    /// Moves the entries from `address` on into `other`, whose own are all below them.
    pub fn move_from(&mut self, address: usize, other: &mut Self) {
        let first = self.index.seek(address.saturating_sub(1));
        for (start, slot) in self.index.iter_after(first).collect::<Vec<_>>() {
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
        self.entries.compact(|entry, _, slot| self.index.insert(entry.host.start, slot as u32).is_some());
    }
}
