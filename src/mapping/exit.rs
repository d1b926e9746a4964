//! The rules for leaving a `target` or data region (OpenMP 5.2, 5.8.3).
//!
//! Every count drops before any copy is decided, so the order of the clauses does not matter.

use omptarget_plugin::batch::Route;

use super::entry::{Count, Entry, Marks};
use super::error::MapStop;
use super::pieces::{Absence, find_pieces};
use super::plan::{Entered, Resolved, Steps};
use super::shard::{Found, Shard};
use super::stop::Stop;
use crate::abi::{Attaching, Claim, Maps, Modifiers};

#[inline]
fn is_copy_due(claim: &Claim, entry: &Entry) -> bool {
    entry.is_dead() || claim.modifiers.contains(Modifiers::ALWAYS)
}

/// Whether releasing the entry would remove it from under another thread's copy.
fn must_stay(entry: &Entry, release: Marks) -> bool {
    entry.pins > 0 && !entry.is_fixed() && entry.counts.released(release).is_zero()
}

#[inline(always)]
fn release_marked(shard: &mut Shard, steps: &Steps) {
    for &id in &steps.touched {
        let entry = &mut shard[id];
        entry.counts = entry.counts.released(entry.marks);
    }
}

/// The end of a `target` region gives back just the counts that its start took.
#[inline(always)]
pub(super) fn end_region(
    shard: &mut Shard,
    maps: &Maps,
    entered: &mut Entered,
    steps: &mut Steps,
) -> Result<(), MapStop> {
    if shard.epoch() != entered.epoch || shard.reserved > 0 {
        find_again(shard, entered)?;
    }
    for (id, count) in entered.held() {
        steps.mark(id, &mut shard[id], count.mark());
    }
    release_marked(shard, steps);
    for (claim, resolved) in maps.claims.iter().zip(&entered.resolved) {
        if claim.copies_out()
            && let &Some(Resolved { id, .. }) = resolved
            && is_copy_due(claim, &shard[id])
        {
            steps.copy(id, &mut shard[id], claim.span, Route::Download);
        }
    }
    Ok(())
}

/// Brings what a region found at its start up to date with what other threads have done since.
#[inline(never)]
fn find_again(shard: &Shard, entered: &mut Entered) -> Result<(), MapStop> {
    for slot in &mut entered.resolved {
        let Some(resolved) = *slot else { continue };
        // It is gone if another thread has deleted it.
        *slot = shard.starting_at(resolved.start)?.map(|id| Resolved { id, ..resolved });
    }
    for (id, _) in entered.held() {
        if must_stay(&shard[shard.settled(id)?], Marks::DYNAMIC | Marks::HOLD) {
            return Err(Stop::Wait);
        }
    }
    Ok(())
}

/// The end of a data region, or `target exit data`.
#[inline(always)]
pub(super) fn exit(
    shard: &mut Shard,
    maps: &Maps,
    steps: &mut Steps,
    absence: Absence,
) -> Result<(), MapStop> {
    mark_all(shard, maps, steps, absence)?;
    release_marked(shard, steps);
    for index in 0..steps.pieces.len() {
        let (claim, id) = steps.pieces[index];
        let (claim, entry) = (&maps.claims[claim], &mut shard[id]);
        if is_copy_due(claim, entry) {
            steps.copy(id, entry, claim.span, Route::Download);
        }
    }
    Ok(())
}

/// Notes on each entry which counts are to drop.
#[inline(always)]
fn mark_all(shard: &mut Shard, maps: &Maps, steps: &mut Steps, absence: Absence) -> Result<(), MapStop> {
    for (index, claim) in maps.claims.iter().enumerate().filter(|(_, claim)| claim.is_mapped) {
        let mut marks = Count::of(claim.modifiers).mark();
        marks.set(Marks::DELETE, claim.modifiers.contains(Modifiers::DELETE));
        find_pieces(
            shard,
            steps,
            claim,
            absence,
            #[inline(always)]
            |steps, id, entry| {
                steps.mark(id, entry, marks);
                if claim.copies_out() {
                    steps.pieces.push((index, id));
                }
            },
        )?;
    }
    for attach in maps.attaches.iter().filter(|attach| attach.when == Attaching::WithStorage) {
        match shard.find(attach.pointer) {
            Found::Within(id) if shard[shard.settled(id)?].is_implied => {
                steps.mark(id, &mut shard[id], Marks::DYNAMIC)
            }
            _ => {}
        }
    }
    if shard.reserved > 0 && steps.touched.iter().any(|&id| must_stay(&shard[id], shard[id].marks)) {
        return Err(Stop::Wait);
    }
    Ok(())
}
