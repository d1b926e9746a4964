//! The rules for leaving a `target` or data region (OpenMP 5.2, 5.8.3).
//!
//! ```c
//! #pragma omp target exit data map(from: a)     // count -= 1. At 0: copy back and remove
//! #pragma omp target exit data map(delete: b)   // count = 0: remove
//! ```
//!
//! Every count drops before any copy is decided, so the order of the clauses does not matter.

use omptarget_plugin::batch::Route;

use super::pieces::{Absence, Coverage, find_pieces};
use crate::abi::{Attaching, MapItem, Maps, Modifiers};
use crate::mapping::error::MapStop;
use crate::mapping::plan::{Entered, Resolved, RuleOutput};
use crate::mapping::storage::entry::{Count, Entry, Marks};
use crate::mapping::storage::shard::Shard;
use crate::mapping::storage::stop::Stop;

#[inline]
fn is_copy_due(item: &MapItem, entry: &Entry) -> bool {
    entry.is_dead() || item.modifiers.contains(Modifiers::ALWAYS)
}

/// Whether releasing the entry would remove it while another thread is copying it.
fn must_stay(entry: &Entry, release: Marks) -> bool {
    entry.pins > 0 && !entry.is_fixed() && entry.counts.released(release).is_zero()
}

#[inline(always)]
fn release_marked(shard: &mut Shard, output: &RuleOutput) {
    for &id in &output.touched {
        let entry = &mut shard[id];
        entry.counts = entry.counts.released(entry.marks);
    }
}

/// The end of a `target` region lowers exactly the counts that its start raised.
///
/// ```c
/// #pragma omp target map(tofrom: x)   // x is copied back only if no other construct still maps it
/// ```
#[inline(always)]
pub fn end_region(
    shard: &mut Shard,
    maps: &Maps,
    entered: &mut Entered,
    output: &mut RuleOutput,
) -> Result<(), MapStop> {
    if shard.epoch() != entered.epoch || shard.reserved > 0 {
        find_again(shard, entered)?;
    }
    for (id, count) in entered.raised_counts() {
        output.mark(id, &mut shard[id], count.mark());
    }
    release_marked(shard, output);
    for (item, resolved) in maps.items.iter().zip(&entered.resolved) {
        if item.copies_out()
            && let &Some(Resolved { id, .. }) = resolved
            && is_copy_due(item, &shard[id])
        {
            output.copy(id, &mut shard[id], item.span, Route::Download);
        }
    }
    output.drop_repeats(0);
    Ok(())
}

/// Finds a region's entries again, after other threads have changed the shard.
#[inline(never)]
fn find_again(shard: &Shard, entered: &mut Entered) -> Result<(), MapStop> {
    for slot in &mut entered.resolved {
        let Some(resolved) = *slot else { continue };
        // It is gone if another thread has deleted it.
        *slot = shard.starting_at(resolved.start, resolved.id)?.map(|id| Resolved { id, ..resolved });
    }
    for (id, _) in entered.raised_counts() {
        if must_stay(&shard[shard.settled(id)?], Marks::DYNAMIC | Marks::HOLD) {
            return Err(Stop::Wait);
        }
    }
    Ok(())
}

/// The end of a data region, or `target exit data`.
#[inline(always)]
pub fn exit(
    shard: &mut Shard,
    maps: &Maps,
    output: &mut RuleOutput,
    absence: Absence,
) -> Result<(), MapStop> {
    if let Some(item) = maps.items.last() {
        shard.prefetch_for_removal(item.span.start);
    }
    mark_all(shard, maps, output, absence)?;
    release_marked(shard, output);
    for index in 0..output.pieces.len() {
        let (item, id) = output.pieces[index];
        let (item, entry) = (&maps.items[item], &mut shard[id]);
        if is_copy_due(item, entry) {
            output.copy(id, entry, item.span, Route::Download);
        }
    }
    output.drop_repeats(0);
    Ok(())
}

/// Notes on each entry which counts are to drop.
#[inline(always)]
fn mark_all(
    shard: &mut Shard,
    maps: &Maps,
    output: &mut RuleOutput,
    absence: Absence,
) -> Result<(), MapStop> {
    for (index, item) in maps.items.iter().enumerate().filter(|(_, item)| item.is_mapped) {
        let mut marks = Count::of(item.modifiers).mark();
        marks.set(Marks::DELETE, item.modifiers.contains(Modifiers::DELETE));
        find_pieces(
            shard,
            output,
            item,
            absence,
            #[inline(always)]
            |output, id, entry, coverage| {
                output.mark(id, entry, marks);
                if item.copies_out() && coverage == Coverage::Whole {
                    output.pieces.push((index, id));
                }
            },
        )?;
    }
    for attach in maps.attaches.iter().filter(|attach| attach.when == Attaching::WithStorage) {
        if let Some(id) = shard.covering(attach.pointer)
            && shard[shard.settled(id)?].is_implied()
        {
            output.mark(id, &mut shard[id], Marks::DYNAMIC);
        }
    }
    if shard.reserved > 0 && output.touched.iter().any(|&id| must_stay(&shard[id], shard[id].marks)) {
        return Err(Stop::Wait);
    }
    Ok(())
}
