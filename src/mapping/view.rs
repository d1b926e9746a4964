//! The locked part of a table, as the rules see it.

use std::ops::{Index, IndexMut};

use super::entry::{Attachments, Entry, Marks};
use super::error::Stop;
use super::segment::Segment;
use crate::support::sync::Guard;
use crate::support::sync::atomic::{AtomicUsize, Ordering};
use crate::support::{Cursor, Span};

/// An entry, for as long as the view lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct EntryId {
    segment: u32,
    slot: u32,
}

/// An entry, in a form that can find it again in a later view.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bookmark {
    /// Usually still right.
    id: EntryId,
    pub start: usize,
}

impl Bookmark {
    #[inline]
    pub fn new(id: EntryId, entry: &Entry) -> Self {
        Self { id, start: entry.host.start }
    }

    /// Within the view that it was made in.
    #[inline]
    pub fn id(self) -> EntryId {
        self.id
    }
}

/// Where a new entry would go, until the view changes.
pub(super) struct Gap {
    segment: u32,
    at: Cursor,
}

/// How a range lies among the entries.
pub(super) enum Found {
    Within(EntryId),
    Absent(Gap),
    /// It meets at least one, and none covers it.
    Overlapping,
}

/// Encloses every address that has ever lain between a mapping and its base.
pub(super) struct Reach([AtomicUsize; 2]);

impl Reach {
    pub fn new() -> Self {
        Self([AtomicUsize::new(usize::MAX), AtomicUsize::new(0)])
    }

    #[inline]
    fn get(&self) -> Span {
        Span { start: self.0[0].load(Ordering::Relaxed), end: self.0[1].load(Ordering::Relaxed) }
    }

    #[inline]
    fn include(&self, span: Span) {
        if !self.get().covers(span) {
            self.0[0].fetch_min(span.start, Ordering::Relaxed);
            self.0[1].fetch_max(span.end, Ordering::Relaxed);
        }
    }
}

pub(super) struct View<'v, 't> {
    /// In address order. Every range that the rules ask about lies within one of them.
    segments: &'v mut [Guard<'t, Segment>],
    reach: &'v Reach,
}

impl<'v, 't> View<'v, 't> {
    #[inline]
    pub fn new(segments: &'v mut [Guard<'t, Segment>], reach: &'v Reach) -> Self {
        Self { segments, reach }
    }

    #[inline(always)]
    fn segment_of(&self, address: usize) -> (u32, &Segment) {
        let mut number = self.segments.len() - 1;
        while number > 0 && address < self.segments[number].bounds.start {
            number -= 1;
        }
        (number as u32, &self.segments[number])
    }

    /// An empty `span` is within the entry that holds its address, or else absent.
    #[inline(always)]
    pub fn find(&self, span: Span) -> Found {
        let (segment, held) = self.segment_of(span.start);
        let at = held.index.seek(span.start);
        if let Some(item) = held.index.before(at) {
            let end = held.span(item).end;
            if span.start < end {
                return if span.end <= end {
                    Found::Within(EntryId { segment, slot: item.1.slot })
                } else {
                    Found::Overlapping
                };
            }
        }
        match held.index.after(at) {
            Some((start, _)) if start < span.end => Found::Overlapping,
            _ => Found::Absent(Gap { segment, at }),
        }
    }

    /// The entry that holds this byte.
    #[inline]
    pub fn at(&self, address: usize) -> Option<EntryId> {
        if let Found::Within(id) = self.find(Span::at(address)) { Some(id) } else { None }
    }

    /// The entry that starts where a bookmarked one did.
    #[inline(always)]
    pub fn again(&self, Bookmark { id, start }: Bookmark) -> Option<EntryId> {
        match self.segments.get(id.segment as usize).and_then(|segment| segment.entries.get(id.slot as usize))
        {
            Some(entry) if entry.host.start == start => Some(id),
            _ => self.starting_at(start),
        }
    }

    #[cold]
    fn starting_at(&self, start: usize) -> Option<EntryId> {
        self.at(start).filter(|&id| self[id].host.start == start)
    }

    /// The entries that meet `span`, in order.
    pub fn overlapping(&self, span: Span) -> impl Iterator<Item = EntryId> {
        let (segment, held) = self.segment_of(span.start);
        let at = held.index.seek(span.start);
        let first = held.index.before(at).filter(|&item| held.span(item).contains(span.start));
        let rest = held.index.iter_after(at).take_while(move |&(start, _)| start < span.end);
        first.into_iter().chain(rest).map(move |(_, listed)| EntryId { segment, slot: listed.slot })
    }

    /// The entry that a pointer points to: the one that holds the address, or else a neighbour whose
    /// extended range does (OpenMP 5.2, 5.8.6).
    #[inline]
    pub fn pointee<E>(&self, address: usize) -> Result<Option<EntryId>, Stop<E>> {
        match self.at(address) {
            None if self.reach.get().contains(address) => self.extended(address),
            found => Ok(found),
        }
    }

    fn extended<E>(&self, address: usize) -> Result<Option<EntryId>, Stop<E>> {
        let home = self.segment_of(address).0 as usize;
        let below = (0..=home).rev().find_map(|number| self.neighbour(number, address, false));
        let above = (home..self.segments.len()).find_map(|number| self.neighbour(number, address, true));
        let from = below.map_or(0, |id| id.segment as usize);
        let to = above.map_or(self.segments.len() - 1, |id| id.segment as usize);
        let seen = &self.segments[from..=to];
        let reach = self.reach.get();
        let has_seen_all = seen.windows(2).all(|pair| pair[0].bounds.end == pair[1].bounds.start)
            && (below.is_some() || seen[0].bounds.start <= reach.start)
            && (above.is_some() || reach.end <= seen[seen.len() - 1].bounds.end);
        if !has_seen_all {
            return Err(Stop::Widen);
        }
        Ok(below.filter(|&id| address <= self[id].base).or(above.filter(|&id| self[id].base <= address)))
    }

    fn neighbour(&self, segment: usize, address: usize, above: bool) -> Option<EntryId> {
        let index = &self.segments[segment].index;
        let at = index.seek(address);
        let (_, listed) = if above { index.after(at) } else { index.before(at) }?;
        Some(EntryId { segment: segment as u32, slot: listed.slot })
    }

    /// The entry, unless another thread's copy hides it.
    #[inline]
    pub fn settled<E>(&self, id: EntryId) -> Result<EntryId, Stop<E>> {
        if self[id].is_in_transit { Err(Stop::Wait) } else { Ok(id) }
    }

    #[inline(always)]
    pub fn insert(&mut self, Gap { segment, at }: Gap, entry: Entry) -> EntryId {
        let host = entry.host;
        if !host.contains(entry.base) {
            self.reach.include(host.hull(Span { start: entry.base, end: entry.base.saturating_add(1) }));
        }
        EntryId { segment, slot: self.segments[segment as usize].insert_at(at, entry) }
    }

    #[inline(always)]
    pub fn remove(&mut self, id: EntryId) -> Entry {
        self.segments[id.segment as usize].remove(id.slot)
    }

    #[inline]
    pub fn attachments_mut(&mut self, id: EntryId) -> &mut Attachments {
        self.segments[id.segment as usize].attachments_mut(id.slot)
    }

    /// Whether any entry is in transit or pinned. Without that, no entry need be asked.
    #[inline]
    pub fn has_reservations(&self) -> bool {
        self.segments.iter().any(|segment| segment.reserved > 0)
    }

    #[cold]
    pub fn clear_marks(&mut self, entries: &[EntryId]) {
        entries.iter().for_each(|&id| self[id].marks = Marks::empty());
    }

    /// How many reservations there are in the entry's segment.
    pub fn reserved_mut(&mut self, id: EntryId) -> &mut usize {
        &mut self.segments[id.segment as usize].reserved
    }

    pub fn entries(&self) -> impl Iterator<Item = EntryId> {
        let numbered = self.segments.iter().zip(0..);
        numbered.flat_map(|(held, segment)| {
            held.index.iter().map(move |(_, listed)| EntryId { segment, slot: listed.slot })
        })
    }

    /// Called last, since it spoils every `EntryId`.
    #[inline]
    pub fn shrink(&mut self) {
        self.segments.iter_mut().for_each(|segment| segment.shrink());
    }
}

impl Index<EntryId> for View<'_, '_> {
    type Output = Entry;

    #[inline(always)]
    fn index(&self, id: EntryId) -> &Entry {
        &self.segments[id.segment as usize].entries[id.slot as usize]
    }
}

impl IndexMut<EntryId> for View<'_, '_> {
    #[inline(always)]
    fn index_mut(&mut self, id: EntryId) -> &mut Entry {
        &mut self.segments[id.segment as usize].entries[id.slot as usize]
    }
}
