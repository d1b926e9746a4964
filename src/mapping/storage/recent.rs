//! By a hash of an address, the entry in which it was last found. In a large table that saves a search, which would
//! miss the cache at every level.

use std::cell::Cell;

use super::entry::EntryId;
use crate::support::hash_of;

const FIRST_PLACES: usize = 256;
/// There are at least this many places for each entry.
const SPARSENESS: usize = 4;

/// An entry that it names may have been removed since, and its slot used again.
pub struct Recent(Box<[Cell<EntryId>]>);

impl Default for Recent {
    fn default() -> Self {
        Self::with_places(FIRST_PLACES)
    }
}

impl Recent {
    fn with_places(count: usize) -> Self {
        Self(vec![Cell::new(EntryId::NONE); count].into())
    }

    #[inline(always)]
    fn place(&self, address: usize) -> Option<&Cell<EntryId>> {
        self.0.get(hash_of(address, self.0.len()))
    }

    #[inline(always)]
    pub fn get(&self, address: usize) -> EntryId {
        self.place(address).map_or(EntryId::NONE, Cell::get)
    }

    #[inline(always)]
    pub fn set(&self, address: usize, id: EntryId) {
        self.place(address).inspect(|place| place.set(id));
    }

    #[inline(always)]
    pub fn is_too_small_for(&self, entries: usize) -> bool {
        entries * SPARSENESS > self.0.len()
    }

    /// `entries` gives the start of each.
    #[cold]
    pub fn grow(&mut self, entries: impl Iterator<Item = (usize, EntryId)>) {
        *self = Self::with_places(2 * self.0.len());
        entries.for_each(|(start, id)| self.set(start, id));
    }
}
