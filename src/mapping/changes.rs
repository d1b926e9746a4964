//! Tells a watching backend what a rule has done to the entries.

use super::backend::{Backend, Hearing};
use super::entry::{Entry, Marks, Storage};
use super::plan::Steps;
use super::shard::Shard;
use crate::observe::event::{Backing, Change, Fate, Mapping};

impl Entry {
    #[inline(always)]
    pub fn mapping(&self) -> Mapping {
        let backing = match self.storage {
            Storage::Owned(_) | Storage::Packed(_) => Backing::Allocated,
            Storage::Shared | Storage::Elsewhere | Storage::Unallocated => Backing::Host,
            Storage::Fixed(_) => Backing::Fixed,
        };
        let (address, dynamic, hold) =
            (self.on_device(self.host.start), self.counts.dynamic, self.counts.hold);
        Mapping { host: self.host, base: self.base, address, dynamic, hold, backing, origin: self.origin }
    }
}

/// `counted` is the fate of an entry that stays, and whose count the rule has changed.
#[inline(always)]
fn note(entry: &Entry, marks: Marks, counted: Fate, backend: &mut impl Backend) {
    let fate = match marks {
        _ if entry.is_new() => Fate::Created,
        _ if entry.is_dead() => Fate::Removed,
        _ if marks.intersects(Marks::DYNAMIC | Marks::HOLD) => counted,
        _ => Fate::Unchanged,
    };
    let is_work =
        matches!(fate, Fate::Created | Fate::Removed) || marks.intersects(Marks::COPIED | Marks::ATTACHED);
    if is_work || backend.hearing() == Hearing::Everything {
        backend.note(Change { mapping: entry.mapping(), fate, is_hold: marks.contains(Marks::HOLD) });
    }
}

#[inline(always)]
pub(super) fn note_touched(shard: &Shard, steps: &Steps, counted: Fate, backend: &mut impl Backend) {
    if backend.hearing() != Hearing::Nothing {
        for &id in &steps.touched {
            note(&shard[id], shard[id].marks, counted, backend);
        }
    }
}
