//! What becomes of the entries that a rule has touched. They are reserved if their copies run outside the lock, and
//! cleaned up once the copies are done.

use std::mem;

use super::backend::Memory;
use super::plan::{Reservation, RuleOutput};
use super::storage::entry::{EntryId, Marks, State};
use super::storage::lazy_mappings::LazyEntry;
use super::storage::shard::Shard;

/// Reserves a lazy region's new entries. `Shard::reserved` includes them only once they are materialized.
#[inline]
pub(super) fn reserve_lazy_entries(shard: &mut Shard, output: &mut RuleOutput) {
    let reservation =
        |entry: &LazyEntry| Reservation { start: entry.host.start, id: EntryId::NONE, is_exclusive: true };
    shard.lazy.is_in_transit = true;
    output.reservations.clear();
    output.reservations.extend(shard.lazy.entries().iter().map(reservation));
}

/// Reserves the entries that the listed copies need, so that the shard can be unlocked while they run.
#[inline(never)]
pub(super) fn reserve(shard: &mut Shard, output: &mut RuleOutput) {
    output.reservations.clear();
    for &id in &output.touched {
        let entry = &mut shard[id];
        let marks = mem::replace(&mut entry.marks, Marks::empty());
        let is_exclusive = marks.intersects(Marks::NEW | Marks::ATTACHED) || entry.is_dead();
        if is_exclusive {
            entry.state |= State::IN_TRANSIT;
        } else if marks.contains(Marks::COPIED) {
            entry.pins += 1;
        } else {
            continue;
        }
        output.reservations.push(Reservation { start: entry.host.start, id, is_exclusive });
        shard.reserved += 1;
    }
}

/// With the copies done, clears the marks and removes the entries that nothing refers to.
#[inline(always)]
pub(super) fn clean_up<M: Memory>(
    shard: &mut Shard,
    mut touched: impl DoubleEndedIterator<Item = EntryId> + Clone,
    memory: impl FnOnce() -> M,
) {
    while let Some(last) = touched.clone().next_back() {
        let entry = &mut shard[last];
        if entry.is_dead() {
            return remove_dead(shard, touched, &mut memory());
        }
        entry.marks = Marks::empty();
        touched.next_back();
    }
}

#[inline(always)]
pub(super) fn entries_of(reservations: &[Reservation]) -> impl DoubleEndedIterator<Item = EntryId> + Clone {
    reservations.iter().map(|reservation| reservation.id)
}

#[inline(never)]
pub(super) fn remove_dead(
    shard: &mut Shard,
    entries: impl DoubleEndedIterator<Item = EntryId>,
    memory: &mut impl Memory,
) {
    // Latest first, so that the next construct is given the same blocks and slots again.
    for id in entries.rev() {
        shard[id].marks = Marks::empty();
        if shard[id].is_dead() {
            shard.remove(id).release(memory);
        }
    }
    shard.shrink();
}
