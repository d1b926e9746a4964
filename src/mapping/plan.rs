//! What the rules have decided for one construct.

use omptarget_plugin::StridedCopy;
use omptarget_plugin::batch::{Op, Route};

use super::error::Overrun;
use super::rules::pack::Pack;
use super::rules::repeats;
use super::storage::entry::{Attachments, Count, Entry, EntryId, Marks, copy_of};
use super::storage::recent::BucketHint;
use super::storage::shard::{Epoch, Shard};
use crate::observe::Origin;
use crate::support::Span;

/// `Plan::prefetch` serves this many items. `Shard::prefetch` serves the others, once the shard is locked.
const EARLY_PREFETCHES: usize = 4;

/// Reusable, so that a construct allocates nothing once its vectors have grown.
#[derive(Debug, Default)]
pub struct Plan {
    pub(super) entered: Entered,
    pub(super) output: RuleOutput,
}

/// What has become of a rule's copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    /// There are none, or `Table` makes them before it returns.
    Done,
    /// The caller is to queue them, and then to call `Table::offer`.
    ToQueue,
}

/// A block that `enter` needs and the cache does not have.
#[derive(Clone, Copy, Debug)]
pub struct MissingBlock {
    pub size: usize,
    /// The item that it is for. `None` for a pack.
    pub item: Option<(Span, Origin)>,
}

/// What the last `enter` found and counted. It lasts through a `target` region.
#[derive(Debug, Default)]
pub struct Entered {
    /// For each item, and then for each pointer that was counted only for being attached.
    pub resolved: Vec<Option<Resolved>>,
    /// Whether the region started lazily. It is still lazy as long as its shard's epoch equals `epoch`.
    pub is_lazy: bool,
    /// The epoch of the shard when the entries were found.
    pub epoch: Epoch,
    /// For each pointer to attach: its index, its entry and its pointee's.
    pub attachments: Vec<(usize, EntryId, Option<EntryId>)>,
    pub pack: Pack,
    pub missing: Vec<MissingBlock>,
    /// The device has had no room for one of this construct's packs.
    pub avoids_packs: bool,
}

/// Where an item turned out to be.
#[derive(Clone, Copy, Debug)]
pub struct Resolved {
    /// `NONE` if a lazy or a fused region has created the entry.
    pub id: EntryId,
    /// The entry's host address. It finds the entry again once `id` is stale.
    pub start: usize,
    pub shift: usize,
    /// The count that this item raised. Several items in one entry raise it only once, even if each says so.
    pub counted: Option<Count>,
}

impl Resolved {
    #[inline(always)]
    pub fn new(id: EntryId, entry: &Entry, counted: Option<Count>) -> Self {
        Self { id, start: entry.host.start, shift: entry.shift, counted }
    }
}

impl Entered {
    /// Each count that was raised.
    #[inline(always)]
    pub fn raised_counts(&self) -> impl Iterator<Item = (EntryId, Count)> {
        self.resolved
            .iter()
            .filter_map(|resolved| resolved.and_then(|resolved| Some((resolved.id, resolved.counted?))))
    }
}

/// An entry that is kept for a copy made without the lock.
#[derive(Clone, Copy, Debug)]
pub struct Reservation {
    /// The entry's host address. It finds the entry again once `id` is stale.
    pub start: usize,
    pub id: EntryId,
    /// Other threads may not see the entry. Otherwise they only may not remove it.
    pub is_exclusive: bool,
}

/// What one rule leaves to be done.
#[derive(Debug, Default)]
pub struct RuleOutput {
    /// The shard of the latest rule.
    pub shard: u8,
    /// Where that shard has its hash table, if it is large.
    buckets: Option<BucketHint>,
    /// Every entry that has marks.
    pub touched: Vec<EntryId>,
    /// The parts of items that may have to be copied.
    pub pieces: Vec<(usize, EntryId)>,
    pub ops: Vec<Op>,
    /// The copies for the end of a lazy or a fused region.
    pub downloads: Vec<Op>,
    pub strided: Vec<(Route, StridedCopy)>,
    /// How many bytes `ops` copy.
    pub bytes: usize,
    pub reservations: Vec<Reservation>,
    pub overrun: Option<Overrun>,
    /// Two of `ops` may copy the same bytes.
    may_repeat: bool,
    sorted_copies: Vec<(usize, usize)>,
}

impl Plan {
    /// Comes before a construct is decoded. In a large table, its first misses of the cache then overlap that work.
    #[inline(always)]
    pub fn prefetch(&self, addresses: impl Iterator<Item = usize>) {
        if let Some(buckets) = self.output.buckets {
            addresses.take(EARLY_PREFETCHES).for_each(|address| buckets.prefetch(address));
        }
    }

    /// The device's version of an address in or near an item of the last `enter`. `None` if that is not mapped.
    #[inline]
    pub fn translate(&self, item: usize, host: usize) -> Option<usize> {
        self.entered.resolved[item].map(|resolved| host.wrapping_add(resolved.shift))
    }

    /// For each item of the last `enter`, its device address minus its host address.
    #[inline(always)]
    pub fn shifts(&self) -> impl Iterator<Item = Option<usize>> {
        self.entered.resolved.iter().map(|resolved| resolved.map(|resolved| resolved.shift))
    }

    /// The `ToQueue` copies of a data directive, or those that come before a fused region's kernel.
    pub fn copies(&self) -> &[Op] {
        &self.output.ops
    }

    /// The copies that follow a fused region's kernel.
    pub fn downloads(&self) -> &[Op] {
        &self.output.downloads
    }

    /// The first copy of the last construct that reached beyond its mapping.
    #[inline]
    pub fn overrun(&self) -> Option<&Overrun> {
        self.output.overrun.as_ref()
    }
}

impl RuleOutput {
    #[inline(always)]
    pub fn remember_shard(&mut self, shard: &Shard) {
        (self.shard, self.buckets) = (shard.number, shard.bucket_hint());
    }

    #[inline]
    pub fn clear(&mut self) {
        self.touched.clear();
        self.pieces.clear();
        self.ops.clear();
        self.strided.clear();
        self.bytes = 0;
        self.overrun = None;
    }

    #[inline(always)]
    pub fn mark(&mut self, id: EntryId, entry: &mut Entry, marks: Marks) {
        if entry.marks.is_empty() {
            self.touched.push(id);
        }
        entry.marks |= marks;
    }

    /// Copies the part of `span` that is in the entry, but no attached pointer (OpenMP 5.2, 5.8.3).
    #[inline(always)]
    pub fn copy(&mut self, id: EntryId, entry: &mut Entry, span: Span, route: Route) {
        if entry.has_own_bytes() {
            let direction = if route == Route::Upload { Marks::UPLOADED } else { Marks::DOWNLOADED };
            if entry.marks.contains(direction) && !self.may_repeat {
                self.may_repeat = !repeats::follows_earlier_copies(&self.ops, entry.host, span, route);
            }
            match &entry.attachments {
                None => self.copy_bytes(entry, span.clip(entry.host), route),
                Some(attachments) => self.copy_around(entry, attachments, span.clip(entry.host), route),
            }
            self.mark(id, entry, Marks::COPIED | direction);
        }
    }

    /// Follows a rule's last `copy`. Its first made `ops[first]`.
    #[inline(always)]
    pub fn drop_repeats(&mut self, first: usize) {
        if self.may_repeat {
            self.may_repeat = false;
            self.bytes -= repeats::drop_repeats(&mut self.ops, first, &mut self.sorted_copies);
        }
    }

    fn copy_around(&mut self, entry: &Entry, attachments: &Attachments, mut rest: Span, route: Route) {
        let place = attachments.seek(rest.start);
        if let Some((start, pointer)) = place.before() {
            rest.start = rest.start.max(start + pointer.size);
        }
        for (start, pointer) in place.rest() {
            if start >= rest.end {
                break;
            }
            self.copy_bytes(entry, Span { start: rest.start, end: start }, route);
            rest.start = rest.start.max(start + pointer.size);
        }
        self.copy_bytes(entry, rest, route);
    }

    #[inline(always)]
    pub fn copy_bytes(&mut self, entry: &Entry, span: Span, route: Route) {
        if span.start < span.end {
            self.ops.push(copy_of(span, entry.shift, route));
            self.bytes = self.bytes.wrapping_add(span.size());
        }
    }
}
