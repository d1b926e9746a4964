//! The rules for leaving a `target` or data region (OpenMP 5.2, 5.8.3).
//!
//! Every count drops before any copy is decided, so the order of the clauses does not matter.

use omptarget_plugin::batch::Route;

use super::entry::{Entry, Marks};
use super::error::Stop;
use super::pieces::{Absence, find_pieces};
use super::plan::{Entered, Steps};
use super::view::{Found, View};
use crate::abi::{Attaching, Claim, Maps, Modifiers};

#[inline]
pub(super) fn copies_out(claim: &Claim) -> bool {
    claim.modifiers.contains(Modifiers::FROM) && !claim.span.is_empty()
}

#[inline]
fn is_copy_due(claim: &Claim, entry: &Entry) -> bool {
    entry.is_dead() || claim.modifiers.contains(Modifiers::ALWAYS)
}

/// Whether releasing the entry would remove it from under another thread's copy.
fn must_stay(entry: &Entry, release: Marks) -> bool {
    entry.pins > 0 && !entry.is_fixed() && entry.counts.released(release).is_zero()
}

/// The end of a `target` region gives back just the counts that its start took.
#[inline]
pub(super) fn end_region(
    view: &mut View,
    maps: &Maps,
    entered: &Entered,
    steps: &mut Steps,
) -> Result<(), Stop> {
    if view.has_reservations() {
        for id in entered.held.iter().filter_map(|&(entry, _)| view.again(entry)) {
            if must_stay(&view[view.settled(id)?], Marks::DYNAMIC | Marks::HOLD) {
                return Err(Stop::Wait);
            }
        }
    }
    for &(bookmark, count) in &entered.held {
        // It is gone if another thread has deleted it.
        let Some(id) = view.again(bookmark) else { continue };
        let entry = &mut view[id];
        entry.counts = entry.counts.released(count);
        if entry.is_dead() {
            steps.mark(id, entry, count);
        }
    }
    let has_dead = !steps.touched.is_empty();
    for (claim, resolved) in maps.claims.iter().zip(&entered.resolved) {
        if (has_dead || claim.modifiers.contains(Modifiers::ALWAYS))
            && copies_out(claim)
            && let Some(id) = resolved.and_then(|resolved| view.again(resolved.entry))
            && is_copy_due(claim, &view[id])
        {
            steps.copy(id, &mut view[id], claim.span, Route::Download);
        }
    }
    Ok(())
}

/// The end of a data region, or `target exit data`.
#[inline]
pub(super) fn exit(view: &mut View, maps: &Maps, steps: &mut Steps, absence: Absence) -> Result<(), Stop> {
    mark_all(view, maps, steps, absence).inspect_err(|_| view.clear_marks(&steps.touched))?;
    for &id in &steps.touched {
        let entry = &mut view[id];
        entry.counts = entry.counts.released(entry.marks);
    }
    for index in 0..steps.pieces.len() {
        let (claim, id) = steps.pieces[index];
        let (claim, entry) = (&maps.claims[claim], &mut view[id]);
        if is_copy_due(claim, entry) {
            steps.copy(id, entry, claim.span, Route::Download);
        }
    }
    Ok(())
}

/// Notes on each entry which counts are to drop.
#[inline]
fn mark_all(view: &mut View, maps: &Maps, steps: &mut Steps, absence: Absence) -> Result<(), Stop> {
    for (index, claim) in maps.claims.iter().enumerate().filter(|(_, claim)| claim.is_mapped) {
        let mut marks = Marks::count_of(claim.modifiers);
        marks.set(Marks::DELETE, claim.modifiers.contains(Modifiers::DELETE));
        find_pieces(view, steps, claim, absence, |steps, id, entry| {
            steps.mark(id, entry, marks);
            if copies_out(claim) {
                steps.pieces.push((index, id));
            }
        })?;
    }
    for attach in maps.attaches.iter().filter(|attach| attach.when == Attaching::WithStorage) {
        if let Found::Within(id) = view.find(attach.pointer)
            && view[id].is_implied
        {
            view.settled(id)?;
            steps.mark(id, &mut view[id], Marks::DYNAMIC);
        }
    }
    if view.has_reservations() && steps.touched.iter().any(|&id| must_stay(&view[id], view[id].marks)) {
        return Err(Stop::Wait);
    }
    Ok(())
}
