//! Tells a traced construct what a rule has done to the entries.

use super::backend::{Backend, EventLevel};
use super::plan::RuleOutput;
use super::storage::entry::{Entry, Marks, Storage};
use super::storage::shard::Shard;
use crate::observe::event::{Backing, Change, Mapping, RefcountChange};

impl Entry {
    #[inline]
    pub fn mapping(&self) -> Mapping {
        let backing = match self.storage {
            Storage::Owned(_) | Storage::Packed(_) => Backing::Allocated,
            Storage::Shared | Storage::Elsewhere | Storage::Unallocated => Backing::Host,
            Storage::Fixed(_) => Backing::Fixed,
        };
        let (address, dynamic, hold) =
            (self.on_device(self.host.start), self.counts.dynamic(), self.counts.hold());
        Mapping { host: self.host, base: self.base, address, dynamic, hold, backing, origin: self.origin }
    }
}

/// `counted` is what to report for an entry that stays, if the rule has changed its count.
#[inline]
fn note(entry: &Entry, marks: Marks, counted: RefcountChange, backend: &mut impl Backend) {
    let refcount = match marks {
        _ if entry.is_new() => RefcountChange::Created,
        _ if entry.is_dead() => RefcountChange::Removed,
        _ if marks.intersects(Marks::DYNAMIC | Marks::HOLD) => counted,
        _ => RefcountChange::Unchanged,
    };
    let is_work = matches!(refcount, RefcountChange::Created | RefcountChange::Removed)
        || marks.intersects(Marks::COPIED | Marks::ATTACHED);
    if is_work || backend.event_level() == EventLevel::Everything {
        backend.note(Change { mapping: entry.mapping(), refcount, is_hold: marks.contains(Marks::HOLD) });
    }
}

#[inline]
pub(super) fn note_touched(
    shard: &Shard,
    output: &RuleOutput,
    counted: RefcountChange,
    backend: &mut impl Backend,
) {
    if backend.event_level() != EventLevel::Nothing {
        for &id in &output.touched {
            note(&shard[id], shard[id].marks, counted, backend);
        }
    }
}
