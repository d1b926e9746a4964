//! A shard's entries in the order of their host addresses.
//!
//! A program that unmaps many arrays in a row often unmaps them all. So after some removals in a row, the index becomes
//! *outdated*: it still lists the entries that are removed from then on. It is updated before the next insertion. If
//! most of its entries are gone, it is then built anew, which costs less than a search for each removed entry.

use std::mem;

use super::entry::{Entry, EntryId};
use super::removal_hint::RemovalHint;
use crate::support::{Cursor, OrderedMap, Position, Slots, prefetch, push};

/// Up to this many removals in a row change the index at once. Small in tests, so that they reach the other case.
const IMMEDIATE_REMOVALS: usize = if cfg!(test) { 1 } else { 256 };
/// `update` prefetches for this many removed entries at a time.
const PREFETCHED_REMOVALS: usize = 16;

/// What the index knows of an entry, so that a search need not touch the entries that it passes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Indexed {
    pub id: EntryId,
    /// `u32::MAX` for that or more.
    pub size: u32,
}

#[derive(Default)]
pub struct AddressIndex {
    map: OrderedMap<Indexed>,
    /// One for each slot of the entries.
    hints: Vec<RemovalHint>,
    /// How many entries have been removed since the last `update`.
    removals: usize,
}

impl AddressIndex {
    #[inline(always)]
    fn is_outdated(&self) -> bool {
        self.removals > IMMEDIATE_REMOVALS
    }

    /// Whether an entry that it lists is still there. A removed one is empty until its slot is used again.
    #[inline(always)]
    pub fn is_live(&self, id: EntryId, entries: &Slots<Entry>) -> bool {
        !(self.is_outdated() && entries[id.0].host.is_empty())
    }

    #[inline(always)]
    pub fn seek(&self, address: usize) -> Position<'_, Indexed> {
        self.map.seek(address)
    }

    #[inline(always)]
    pub fn at(&self, cursor: Cursor) -> Position<'_, Indexed> {
        self.map.at(cursor)
    }

    /// The start of each entry.
    pub fn iter(&self) -> impl Iterator<Item = (usize, EntryId)> {
        self.map.iter().map(|(start, indexed)| (start, indexed.id))
    }

    /// `at` was found after an `update`, so no listed entry has this `id`.
    #[inline(always)]
    pub fn insert(&mut self, at: Cursor, id: EntryId, entry: &Entry) {
        debug_assert!(!self.is_outdated());
        let hint = RemovalHint::new(entry.on_device(entry.host.start), at.leaf_hint());
        match self.hints.get_mut(id.0 as usize) {
            Some(earlier) => *earlier = hint,
            None => push(&mut self.hints, hint),
        }
        let indexed = Indexed { id, size: entry.host.size().try_into().unwrap_or(u32::MAX) };
        let moved = |Indexed { id, .. }, leaf| self.hints[id.0 as usize].leaf = leaf;
        self.map.insert_at(at, entry.host.start, indexed, moved);
    }

    /// Fetches the entry's device copy, and what `remove` will need. Any `id` will do.
    #[inline(always)]
    pub fn prefetch_for_removal(&self, id: EntryId) {
        if let Some(hint) = self.hints.get(id.0 as usize) {
            prefetch(hint.device_address());
            if self.removals < IMMEDIATE_REMOVALS {
                self.map.prefetch(hint.leaf);
            }
        }
    }

    /// For an entry whose slot has just been vacated.
    #[inline(always)]
    pub fn remove(&mut self, id: EntryId, start: usize) {
        self.removals += 1;
        if !self.is_outdated() {
            self.remove_now(id, start);
        }
    }

    #[inline(always)]
    fn remove_now(&mut self, id: EntryId, start: usize) {
        self.map.start_at(self.hints[id.0 as usize].leaf);
        self.map.remove(start);
    }

    /// Drops the removed entries that it still lists.
    #[inline(always)]
    pub fn update(&mut self, entries: &Slots<Entry>) {
        if self.is_outdated() {
            self.drop_removed(entries);
        }
        self.removals = 0;
    }

    #[cold]
    #[inline(never)]
    fn drop_removed(&mut self, entries: &Slots<Entry>) {
        let removed = entries.latest_vacated(self.removals - IMMEDIATE_REMOVALS);
        if removed.len() > entries.len() {
            return self.rebuild(entries);
        }
        for group in removed.chunks(PREFETCHED_REMOVALS) {
            for &slot in group {
                entries.prefetch(slot);
                self.map.prefetch(self.hints[slot as usize].leaf);
            }
            group.iter().for_each(|&slot| self.remove_now(EntryId(slot), entries[slot].host.start));
        }
    }

    fn rebuild(&mut self, entries: &Slots<Entry>) {
        self.removals = 0;
        for (start, Indexed { id, .. }) in mem::take(&mut self.map).iter() {
            if !entries[id.0].host.is_empty() {
                self.insert(self.seek(start).cursor, id, &entries[id.0]);
            }
        }
    }
}
