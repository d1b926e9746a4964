//! The entries under one lock: the part of a table that a rule sees.
//!
//! Every shard spans the whole address space. What belongs to another is covered by placeholders,
//! which stop a rule just as an entry in transit does, so a rule asks nothing in advance.

use std::cell::Cell;
use std::mem;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use super::entry::{Attachments, Entry, EntryId, Marks, Storage};
use super::gaps::Gaps;
use super::lease::Lease;
use super::reach::Reach;
use super::stop::Stop;
use crate::support::{Cursor, OrderedMap, Slots, Span, hash_of};

const RECENT: usize = 128;
const SPARE_ATTACHMENTS: usize = 64;
/// Room for fewer entries than this is never given back, so that steady use allocates nothing.
const KEPT_CAPACITY: usize = 1 << 16;

/// A stretch of one shard's life in which no entry has left it, and no lease has been cut short.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Epoch(u64);

/// What the index knows of an entry, so that a search need not touch the entries that it passes.
#[derive(Clone, Copy, Debug, Default)]
struct Listed {
    id: EntryId,
    /// `u32::MAX` for that or more.
    size: u32,
}

/// How a range lies among the entries.
pub(super) enum Found {
    Within(EntryId),
    /// With the place where its entry would go, until the shard changes.
    Absent(Cursor),
    /// It meets at least one, and none covers it.
    Overlapping,
}

/// As `Found`, for a rule that inserts nothing.
pub(super) enum Spot {
    Within(EntryId),
    Absent,
    Overlapping,
}

pub(super) struct Shard {
    pub number: u8,
    /// By the entries' host addresses.
    index: OrderedMap<Listed>,
    entries: Slots<Entry>,
    /// By a hash of an address, the entry in which it was last found. That may since have gone.
    recent: [Cell<EntryId>; RECENT],
    gaps: Gaps,
    pub lease: Lease,
    placeholders: Vec<EntryId>,
    epoch: Epoch,
    reach: Arc<Reach>,
    #[expect(clippy::vec_box, reason = "the boxes are what is kept for reuse")]
    spare: Vec<Box<Attachments>>,
    /// How many reservations there are on its entries.
    pub reserved: usize,
    /// How often a thread has had to wait for the lock.
    pub collisions: usize,
    /// A data directive has mapped a member of a region's pack, which may thus outlive the others.
    /// Once this has happened, the shard makes no more packs.
    pub packs_are_outlived: bool,
}

impl Shard {
    /// The first has everything, and the others nothing.
    pub fn new(number: u8, reach: Arc<Reach>) -> Self {
        let mut shard = Self {
            number,
            index: OrderedMap::default(),
            entries: Slots::default(),
            recent: [const { Cell::new(EntryId::NONE) }; RECENT],
            gaps: Gaps::new(),
            lease: Lease::default(),
            placeholders: Vec::new(),
            epoch: Epoch(u64::from(number) << 56),
            reach,
            spare: Vec::new(),
            reserved: 0,
            collisions: 0,
            packs_are_outlived: false,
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
    fn end_of(&self, (start, listed): (usize, Listed)) -> usize {
        #[cold]
        fn of_huge(entry: &Entry) -> usize {
            entry.host.end
        }
        if listed.size == u32::MAX { of_huge(&self[listed.id]) } else { start + listed.size as usize }
    }

    /// The entry that covers `span`, if that takes no search.
    #[inline(always)]
    pub fn recently(&self, span: Span) -> Option<(EntryId, &Entry)> {
        let id = self.recent[hash_of(span.start, RECENT)].get();
        let entry = self.entries.get(id.0)?;
        (entry.host.contains(span.start) && span.end <= entry.host.end).then_some((id, entry))
    }

    /// An empty `span` is within the entry that holds its address, or else absent.
    #[inline(always)]
    pub fn find(&self, span: Span) -> Found {
        match self.recently(span) {
            Some((id, _)) => Found::Within(id),
            None => self.search(span),
        }
    }

    /// As `find`, and it remembers gaps too.
    #[inline(always)]
    pub fn locate(&self, span: Span) -> Spot {
        if let Some((id, _)) = self.recently(span) {
            return Spot::Within(id);
        }
        if self.gaps.hold(span) { Spot::Absent } else { self.search_and_remember(span) }
    }

    #[inline(never)]
    fn search_and_remember(&self, span: Span) -> Spot {
        match self.search(span) {
            Found::Within(id) => Spot::Within(id),
            Found::Overlapping => Spot::Overlapping,
            Found::Absent(cursor) => {
                let place = self.index.at(cursor);
                let start = place.before().map_or(0, |item| self.end_of(item));
                let end = place.after().map_or(usize::MAX, |(start, _)| start);
                self.gaps.remember(span.start, Span { start, end });
                Spot::Absent
            }
        }
    }

    #[inline(always)]
    fn search(&self, span: Span) -> Found {
        let place = self.index.seek(span.start);
        if let Some(item) = place.before() {
            let end = self.end_of(item);
            if span.start < end {
                self.recent[hash_of(span.start, RECENT)].set(item.1.id);
                return if span.end <= end { Found::Within(item.1.id) } else { Found::Overlapping };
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
        self.index.floor(address).filter(|&item| address < self.end_of(item)).map(|(_, listed)| listed.id)
    }

    /// The entry that starts at `address`, whether or not it is in transit.
    pub fn starting_at<E>(&self, address: usize) -> Result<Option<EntryId>, Stop<E>> {
        match self.at(address) {
            Some(id) if self[id].storage == Storage::Elsewhere => Err(Stop::Elsewhere),
            found => Ok(found.filter(|&id| self[id].host.start == address)),
        }
    }

    /// The entries that meet `span`, in order.
    pub fn overlapping(&self, span: Span) -> impl Iterator<Item = EntryId> {
        let place = self.index.seek(span.start);
        let first = place.before().filter(|&item| span.start < self.end_of(item));
        let rest = place.rest().take_while(move |&(start, _)| start < span.end);
        first.into_iter().chain(rest).map(|(_, listed)| listed.id)
    }

    /// The entry that a pointer points to: the one that holds the address, or else a neighbour whose
    /// extended range does (OpenMP 5.2, 5.8.6).
    #[inline(always)]
    pub fn pointee<E>(&self, address: usize) -> Result<Option<EntryId>, Stop<E>> {
        match self.find(Span::at(address)) {
            Found::Within(id) => Ok(Some(id)),
            _ => self.extended(address),
        }
    }

    #[inline(never)]
    pub fn extended<E>(&self, address: usize) -> Result<Option<EntryId>, Stop<E>> {
        let place = self.index.seek(address);
        let neighbour = |item: Option<(usize, Listed)>| match item.map(|(_, listed)| listed.id) {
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

    /// The entry, unless it is hidden.
    #[inline(always)]
    pub fn settled<E>(&self, id: EntryId) -> Result<EntryId, Stop<E>> {
        self[id].check_settled().map(|()| id)
    }

    /// Stops if anything that meets `span` is hidden.
    #[cold]
    pub fn check_settled<E>(&self, span: Span) -> Result<(), Stop<E>> {
        self.overlapping(span).try_for_each(|id| self[id].check_settled())
    }

    /// Without this, no entry need be asked whether it is hidden.
    #[inline]
    pub fn may_hide(&self) -> bool {
        self.reserved > 0 || !self.placeholders.is_empty()
    }

    /// What `insert` will give.
    #[inline(always)]
    pub fn next_id(&self) -> EntryId {
        EntryId(self.entries.next())
    }

    #[inline(always)]
    pub fn insert(&mut self, at: Cursor, entry: Entry) -> EntryId {
        let Entry { host, base, .. } = entry;
        self.expect_pointers_from(base, host);
        self.gaps.forget_all();
        let id = EntryId(self.entries.insert(entry));
        self.index.insert_at(at, host.start, Listed { id, size: host.size().try_into().unwrap_or(u32::MAX) });
        id
    }

    pub fn add(&mut self, entry: Entry) -> EntryId {
        self.insert(self.index.seek(entry.host.start).cursor, entry)
    }

    /// Gives what is left of the entry, which has no size and no attachments.
    #[inline(always)]
    pub fn remove(&mut self, id: EntryId) -> &Entry {
        self.end_epoch();
        self.entries.vacate(id.0);
        let entry = &mut self.entries[id.0];
        self.index.remove(entry.host.start);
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

    /// Its own entries that meet `span`, in order.
    pub fn own_within(&self, span: Span) -> impl Iterator<Item = EntryId> {
        self.overlapping(span).filter(|&id| self[id].storage != Storage::Elsewhere)
    }

    /// Gives back the memory of a shard that was once far larger. It spoils every `EntryId`.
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
        (self.index, self.entries) = Default::default();
        entries.into_iter().for_each(|entry| self.adopt(entry));
        foreign.into_iter().for_each(|span| self.cover(span));
    }
}

/// Moving territory between shards.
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

    /// Takes out the entries that meet `span`.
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
