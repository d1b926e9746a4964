//! By a hash of an address, the entry in which it was last found. In a large table that saves a search, which would
//! miss the cache at every level.

use std::cell::Cell;
use std::mem;

use super::entry::EntryId;
use crate::support::{prefetch, prepare_to_add, scramble};

const FIRST_BUCKETS: usize = 64;
/// The most entries for each bucket, on average. A bucket has room for twice as many.
const LOAD: usize = 2;

/// Each word has an entry's id in its low bits. The others are a *tag*: a part of the hash that did not choose the
/// bucket. So a look-up seldom reads an entry that belongs to another address.
type Bucket = [u32; 2 * LOAD];

/// An entry that it names may have been removed since, and its slot used again.
pub struct Recent {
    buckets: Vec<Cell<Bucket>>,
    /// Leaves the bits of a hash that choose the bucket.
    shift: u32,
    /// The bits of a word that hold its tag.
    tag_mask: u32,
}

impl Default for Recent {
    fn default() -> Self {
        Self::with_buckets(FIRST_BUCKETS, Vec::new())
    }
}

impl Recent {
    /// It reuses the memory of `buckets`.
    fn with_buckets(count: usize, mut buckets: Vec<Cell<Bucket>>) -> Self {
        let capacity = u32::try_from(count * LOAD).expect("at most 2^31 entries");
        buckets.clear();
        prepare_to_add(&mut buckets, count);
        buckets.resize(count, Cell::new([u32::MAX; _]));
        Self { buckets, shift: u64::BITS - count.ilog2(), tag_mask: !(capacity - 1) }
    }

    #[inline(always)]
    fn bucket_and_tag(&self, address: usize) -> (&Cell<Bucket>, u32) {
        let hash = scramble(address);
        (&self.buckets[(hash >> self.shift) as usize], hash as u32 & self.tag_mask)
    }

    /// The bucket's words, each XORed with the address's tag. That leaves an id if the tags match, and otherwise a
    /// number too large to be one.
    #[inline(always)]
    pub fn candidates(&self, address: usize) -> impl Iterator<Item = EntryId> {
        let (bucket, tag) = self.bucket_and_tag(address);
        (bucket as &Cell<[u32]>).as_slice_of_cells().iter().map(move |word| EntryId(word.get() ^ tag))
    }

    /// The candidate whose tag matches, or else a number too large to be an id. It has no branch.
    #[inline(always)]
    pub fn guess(&self, address: usize) -> EntryId {
        self.candidates(address).min().unwrap_or(EntryId::NONE)
    }

    /// Takes the place of the word with the same tag, or else of the oldest.
    #[inline(always)]
    pub fn set(&self, address: usize, id: EntryId) {
        let (bucket, tag) = self.bucket_and_tag(address);
        let words = (bucket as &Cell<[u32]>).as_slice_of_cells();
        match words.iter().find(|word| word.get() & self.tag_mask == tag) {
            Some(word) => word.set(tag | id.0),
            None => replace_oldest(bucket, tag | id.0),
        }
    }

    #[inline(always)]
    pub fn hint(&self) -> BucketHint {
        BucketHint { start: self.buckets.as_ptr().addr(), shift: self.shift }
    }

    #[inline(always)]
    pub fn has_room_for(&self, id: EntryId) -> bool {
        id.0 & self.tag_mask == 0
    }

    /// `entries` gives the start of each.
    #[cold]
    pub fn grow(&mut self, entries: impl Iterator<Item = (usize, EntryId)>) {
        *self = Self::with_buckets(2 * self.buckets.len(), mem::take(&mut self.buckets));
        // Not `set`, whose search would wait for each bucket in turn.
        for (start, id) in entries {
            let (bucket, tag) = self.bucket_and_tag(start);
            replace_oldest(bucket, tag | id.0);
        }
    }
}

/// Where the buckets were when the shard was last locked. If they have moved since, that costs only time.
#[derive(Clone, Copy, Debug)]
pub struct BucketHint {
    start: usize,
    shift: u32,
}

impl BucketHint {
    #[inline(always)]
    pub fn prefetch(self, address: usize) {
        prefetch(self.start + (scramble(address) >> self.shift) as usize * size_of::<Bucket>());
    }
}

#[inline(always)]
fn replace_oldest(bucket: &Cell<Bucket>, word: u32) {
    bucket.update(|[first, second, third, _]| [word, first, second, third]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_finds_nearly_all_its_entries_and_few_others() {
        const COUNT: u32 = 1 << 14;
        let address = |id: u32| 0x5555_0000_0000 + (id as usize * 400 + id.pow(2) as usize % 17 * 16);
        let recent = Recent::with_buckets(COUNT as usize / LOAD, Vec::new());
        // The second round replaces what the first has set.
        for shift in [1, 0] {
            (0..COUNT).for_each(|id| recent.set(address(id), EntryId((id + shift) % COUNT)));
        }
        let found =
            (0..COUNT).filter(|&id| recent.candidates(address(id)).min() == Some(EntryId(id))).count();
        assert!(found > COUNT as usize * 95 / 100, "{found}");
        let others = (0..COUNT).flat_map(|id| recent.candidates(address(id) + 8));
        assert!(others.filter(|&id| recent.has_room_for(id)).count() < 10);
    }
}
