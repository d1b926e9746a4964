//! The entries under one lock: the part of a table that a rule sees.
//!
//! Every shard spans the whole address space. Addresses that another shard owns are covered by placeholder
//! entries. A rule that meets one stops, so it need not check beforehand that it is in the right shard.

use std::mem;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::entry::{Attachments, Entry, EntryId, Marks, Storage};
use super::gaps::Gaps;
use super::index::{AddressIndex, Indexed};
use super::lazy_mappings::LazyMappings;
use super::reach::ExtendedRanges;
use super::recent::{BucketHint, Recent};
use super::stop::Stop;
use crate::abi::MapItem;
use crate::support::{Cursor, Slots, Span};

const SPARE_ATTACHMENTS: usize = 64;
/// Room for fewer entries than this is never given back, so that steady use allocates nothing.
const KEPT_CAPACITY: usize = 1 << 16;
/// Up to this many entries mostly stay in the processor's cache.
const CACHED_ENTRIES: usize = if cfg!(test) { 2 } else { 4096 };
/// The lines of more look-ups than this would leave the cache again before their turn.
const MAX_PREFETCHED: usize = 256;

/// Changes when an entry leaves the shard, or a lazy region is materialized. Either makes an `EntryId` stale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Epoch(u64);

impl Epoch {
    /// No shard has it, so ids that come with it are always looked up again.
    pub const STALE: Self = Self(u64::MAX);
}

/// How a range lies among the entries.
pub enum Found {
    Within(EntryId),
    /// With the place where its entry would go, until the shard changes.
    Absent(Cursor),
    /// It overlaps at least one entry, and none covers it.
    Overlapping,
}

/// As `Found`, for a rule that inserts nothing.
pub enum Location {
    Within(EntryId),
    Absent,
    Overlapping,
}

pub struct Shard {
    pub number: u8,
    entries: Slots<Entry>,
    index: AddressIndex,
    recent: Recent,
    gaps: Gaps,
    pub lazy: LazyMappings,
    placeholders: Vec<EntryId>,
    epoch: Epoch,
    reach: Arc<ExtendedRanges>,
    #[expect(clippy::vec_box, reason = "the boxes are what is kept for reuse")]
    spare: Vec<Box<Attachments>>,
    /// How many reservations there are on its entries.
    pub reserved: usize,
    /// How often a thread has had to wait for the lock.
    pub collisions: usize,
    /// A data directive has mapped a member of a region's pack, which may thus outlive the others.
    /// Once this has happened, the shard makes no more packs.
    pub has_stopped_packing: bool,
}

impl Shard {
    /// Shard 0 starts with all addresses, and the others with none.
    pub fn new(number: u8, reach: Arc<ExtendedRanges>) -> Self {
        let mut shard = Self {
            number,
            entries: Slots::default(),
            index: AddressIndex::default(),
            recent: Recent::default(),
            gaps: Gaps::new(),
            lazy: LazyMappings::default(),
            placeholders: Vec::new(),
            epoch: Epoch(u64::from(number) << 56),
            reach,
            spare: Vec::new(),
            reserved: 0,
            collisions: 0,
            has_stopped_packing: false,
        };
        if number > 0 {
            shard.cover(Span::EVERYTHING);
        }
        shard
    }

    #[inline(always)]
    pub fn epoch(&self) -> Epoch {
        self.epoch
    }

    #[inline(always)]
    pub fn end_epoch(&mut self) {
        self.epoch.0 += 1;
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline(always)]
    fn end_of(&self, (start, indexed): (usize, Indexed)) -> usize {
        #[cold]
        fn of_huge(entry: &Entry) -> usize {
            entry.host.end
        }
        if indexed.size == u32::MAX { of_huge(&self[indexed.id]) } else { start + indexed.size as usize }
    }

    /// The entry that covers `span`, if that takes no search.
    #[inline(always)]
    pub fn recently(&self, span: Span) -> Option<(EntryId, &Entry)> {
        let (id, entry) =
            self.recent.candidates(span.start).find_map(|id| Some((id, self.entries.get(id.0)?)))?;
        (entry.host.contains(span.start) && span.end <= entry.host.end).then_some((id, entry))
    }

    #[inline(always)]
    fn is_large(&self) -> bool {
        self.entries.peak() > CACHED_ENTRIES
    }

    /// Lets the thread's next construct prefetch before it has locked the shard. `None` if that would gain nothing.
    #[inline(always)]
    pub fn bucket_hint(&self) -> Option<BucketHint> {
        self.is_large().then(|| self.recent.hint())
    }

    /// Comes before a rule looks for these items. In a large shard, their misses of the cache then overlap.
    #[inline(always)]
    pub fn prefetch(&self, items: &[MapItem]) {
        if items.len() > 1 && self.is_large() {
            self.prefetch_entries(items);
        }
    }

    /// Comes before the entry at `start` is found, copied out and removed. In a large shard, those misses of the cache
    /// then overlap.
    #[inline(always)]
    pub fn prefetch_for_removal(&self, start: usize) {
        if self.is_large() {
            let id = self.recent.guess(start);
            self.entries.prefetch(id.0);
            self.index.prefetch_for_removal(id);
        }
    }

    #[inline(never)]
    fn prefetch_entries(&self, items: &[MapItem]) {
        let starts = || items.iter().take(MAX_PREFETCHED).map(|item| item.span.start);
        starts().for_each(|start| self.recent.hint().prefetch(start));
        starts().for_each(|start| self.entries.prefetch(self.recent.guess(start).0));
    }

    /// An empty `span` is within the entry that holds its address, or else absent.
    #[inline(always)]
    pub fn find(&mut self, span: Span) -> Found {
        match self.recently(span) {
            Some((id, _)) => Found::Within(id),
            None => self.search(span),
        }
    }

    /// The entry that covers `span`. Unlike `find`, it does not update the index.
    #[inline(always)]
    pub fn covering(&self, span: Span) -> Option<EntryId> {
        if let Some((id, _)) = self.recently(span) {
            return Some(id);
        }
        let id = self.at(span.start).filter(|&id| span.end <= self[id].host.end)?;
        self.recent.set(span.start, id);
        Some(id)
    }

    /// As `find`, and it remembers gaps too.
    #[inline(always)]
    pub fn locate(&mut self, span: Span) -> Location {
        if let Some((id, _)) = self.recently(span) {
            return Location::Within(id);
        }
        if self.is_known_gap(span) { Location::Absent } else { self.search_and_remember(span) }
    }

    /// Whether `locate` has found that nothing is mapped there, and that still holds.
    #[inline(always)]
    pub fn is_known_gap(&self, span: Span) -> bool {
        self.gaps.hold(span)
    }

    #[inline(never)]
    fn search_and_remember(&mut self, span: Span) -> Location {
        match self.search(span) {
            Found::Within(id) => Location::Within(id),
            Found::Overlapping => Location::Overlapping,
            Found::Absent(cursor) => {
                let place = self.index.at(cursor);
                let start = place.before().map_or(0, |pair| self.end_of(pair));
                let end = place.after().map_or(usize::MAX, |(start, _)| start);
                self.gaps.remember(span.start, Span { start, end });
                Location::Absent
            }
        }
    }

    #[inline(always)]
    pub fn update_index(&mut self) {
        self.index.update(&self.entries);
    }

    #[inline(always)]
    fn search(&mut self, span: Span) -> Found {
        self.update_index();
        let place = self.index.seek(span.start);
        if let Some(pair) = place.before() {
            let end = self.end_of(pair);
            if span.start < end {
                self.recent.set(span.start, pair.1.id);
                return if span.end <= end { Found::Within(pair.1.id) } else { Found::Overlapping };
            }
        }
        match place.after() {
            Some((start, _)) if start < span.end => Found::Overlapping,
            _ => Found::Absent(place.cursor),
        }
    }

    /// The entry that holds this byte.
    #[inline(always)]
    pub fn at(&self, address: usize) -> Option<EntryId> {
        let (_, Indexed { id, .. }) =
            self.index.seek(address).before().filter(|&pair| address < self.end_of(pair))?;
        self.index.is_live(id, &self.entries).then_some(id)
    }

    /// The entry that starts at `address`, whether or not it is in transit. `earlier` is a guess that saves the search.
    #[inline(always)]
    pub fn starting_at<E>(&self, address: usize, earlier: EntryId) -> Result<Option<EntryId>, Stop<E>> {
        let starts_there = |entry: &Entry| {
            entry.host.start == address && address < entry.host.end && entry.storage != Storage::Elsewhere
        };
        if self.entries.get(earlier.0).is_some_and(starts_there) {
            Ok(Some(earlier))
        } else {
            self.search_start(address)
        }
    }

    #[cold]
    fn search_start<E>(&self, address: usize) -> Result<Option<EntryId>, Stop<E>> {
        match self.at(address) {
            Some(id) if self[id].storage == Storage::Elsewhere => Err(Stop::Elsewhere),
            found => Ok(found.filter(|&id| self[id].host.start == address)),
        }
    }

    /// The entries that overlap `span`, in order.
    pub fn overlapping(&self, span: Span) -> impl Iterator<Item = EntryId> {
        let place = self.index.seek(span.start);
        let first = place.before().filter(|&pair| span.start < self.end_of(pair));
        let rest = place.rest().take_while(move |&(start, _)| start < span.end);
        first
            .into_iter()
            .chain(rest)
            .map(|(_, indexed)| indexed.id)
            .filter(|&id| self.index.is_live(id, &self.entries))
    }

    /// The entry that a pointer points to: the one that holds the address, or else a neighbour whose
    /// extended range does (OpenMP 5.2, 5.8.6).
    #[inline(always)]
    pub fn pointee<E>(&mut self, address: usize) -> Result<Option<EntryId>, Stop<E>> {
        match self.find(Span::at(address)) {
            Found::Within(id) => Ok(Some(id)),
            _ => self.extended(address),
        }
    }

    #[inline(never)]
    pub fn extended<E>(&mut self, address: usize) -> Result<Option<EntryId>, Stop<E>> {
        self.update_index();
        let place = self.index.seek(address);
        let neighbour = |pair: Option<(usize, Indexed)>| match pair.map(|(_, indexed)| indexed.id) {
            Some(id) if self[id].storage == Storage::Elsewhere => Err(Stop::Widen),
            id => Ok(id),
        };
        let below = neighbour(place.before().filter(|_| self.reach.may_follow(address)))?;
        if let Some(id) = below.filter(|&id| address <= self[id].base) {
            return Ok(Some(id));
        }
        let above = neighbour(place.after().filter(|_| self.reach.may_precede(address)))?;
        Ok(above.filter(|&id| self[id].base <= address))
    }

    /// Notes that pointers from `base` up to `host` will find a mapping.
    #[inline(always)]
    pub fn expect_pointers_from(&self, base: usize, host: Span) {
        if !host.contains(base) {
            self.reach.include(host, base);
        }
    }

    #[inline(always)]
    pub fn may_be_in_extended_range(&self, address: usize) -> bool {
        self.reach.may_follow(address) || self.reach.may_precede(address)
    }

    /// The entry, unless it is in transit or a placeholder.
    #[inline(always)]
    pub fn settled<E>(&self, id: EntryId) -> Result<EntryId, Stop<E>> {
        self[id].check_settled().map(|()| id)
    }

    /// Stops if an entry that overlaps `span` is in transit or a placeholder.
    #[cold]
    pub fn check_settled<E>(&self, span: Span) -> Result<(), Stop<E>> {
        self.overlapping(span).try_for_each(|id| self[id].check_settled())
    }

    /// False if no entry can be in transit or a placeholder.
    #[inline]
    pub fn may_hide(&self) -> bool {
        self.reserved > 0 || !self.placeholders.is_empty()
    }

    /// The id that the next `insert` will return.
    #[inline(always)]
    pub fn next_id(&self) -> EntryId {
        EntryId(self.entries.next())
    }

    #[inline(always)]
    pub fn insert(&mut self, at: Cursor, entry: Entry) -> EntryId {
        let Entry { host, base, .. } = entry;
        self.expect_pointers_from(base, host);
        self.gaps.forget(host);
        self.index.insert(at, self.next_id(), &entry);
        let id = EntryId(self.entries.insert(entry));
        if self.recent.has_room_for(id) {
            self.recent.set(host.start, id);
        } else {
            self.recent.grow(self.index.iter());
        }
        id
    }

    /// Where to insert an entry that starts at an absent address.
    #[inline]
    pub fn gap_at(&mut self, address: usize) -> Cursor {
        self.update_index();
        self.index.seek(address).cursor
    }

    pub fn add(&mut self, entry: Entry) -> EntryId {
        let gap = self.gap_at(entry.host.start);
        self.insert(gap, entry)
    }

    /// Gives the removed entry, whose size is now 0 and whose attachments are gone.
    #[inline(always)]
    pub fn remove(&mut self, id: EntryId) -> &Entry {
        self.end_epoch();
        self.entries.vacate(id.0);
        let entry = &mut self.entries[id.0];
        self.index.remove(id, entry.host.start);
        entry.host.end = entry.host.start;
        if let Some(mut attachments) = entry.attachments.take()
            && self.spare.len() < SPARE_ATTACHMENTS
        {
            attachments.clear();
            self.spare.push(attachments);
        }
        entry
    }

    #[inline]
    pub fn attachments_mut(&mut self, id: EntryId) -> &mut Attachments {
        self.entries[id.0].attachments.get_or_insert_with(|| self.spare.pop().unwrap_or_default())
    }

    #[cold]
    pub fn clear_marks(&mut self, entries: &[EntryId]) {
        entries.iter().for_each(|&id| self[id].marks = Marks::empty());
    }

    /// The entries that overlap `span`, in order, without placeholders.
    pub fn own_within(&self, span: Span) -> impl Iterator<Item = EntryId> {
        self.overlapping(span).filter(|&id| self[id].storage != Storage::Elsewhere)
    }

    /// Frees memory if the shard was once far larger. That makes every `EntryId` stale.
    #[inline]
    pub fn shrink(&mut self) {
        if self.entries.peak() > KEPT_CAPACITY && self.entries.len() < self.entries.peak() / 16 {
            self.compact();
        }
    }

    #[cold]
    fn compact(&mut self) {
        let foreign: Vec<_> = self.placeholders.iter().map(|&id| self[id].host).collect();
        self.uncover();
        let entries = self.give_up(Span::EVERYTHING);
        (self.entries, self.index, self.recent) = Default::default();
        entries.into_iter().for_each(|entry| self.adopt(entry));
        foreign.into_iter().for_each(|span| self.cover(span));
    }
}

/// Moving address ranges between shards.
impl Shard {
    /// Removes the placeholders.
    pub fn uncover(&mut self) {
        for id in mem::take(&mut self.placeholders) {
            self.remove(id);
        }
    }

    /// Marks a range that holds none of its entries as another shard's.
    pub fn cover(&mut self, span: Span) {
        let id = self.add(Entry::placeholder(span));
        self.placeholders.push(id);
    }

    /// Takes out the entries that overlap `span`.
    pub fn give_up(&mut self, span: Span) -> Vec<Entry> {
        let leaving: Vec<_> = self.overlapping(span).collect();
        let take = |id| {
            let placeholder = Entry::placeholder(self[id].host);
            let entry = mem::replace(&mut self[id], placeholder);
            self.remove(id);
            self.reserved -= entry.reservations();
            entry
        };
        leaving.into_iter().map(take).collect()
    }

    pub fn adopt(&mut self, entry: Entry) {
        self.reserved += entry.reservations();
        self.add(entry);
    }
}

impl Index<EntryId> for Shard {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, id: EntryId) -> &Entry {
        &self.entries[id.0]
    }
}

impl IndexMut<EntryId> for Shard {
    #[inline(always)]
    fn index_mut(&mut self, id: EntryId) -> &mut Entry {
        &mut self.entries[id.0]
    }
}
