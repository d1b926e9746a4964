//! The rules for leaving a `target` or data region (OpenMP 5.2, 5.8.3).

use omptarget_plugin::batch::Route;

use super::entry::Marks;
use super::error::Stop;
use super::pieces::find_pieces;
use super::plan::Plan;
use super::view::{EntryId, Found, View};
use crate::abi::{Attaching, Maps, Modifiers};

#[inline]
pub(super) fn exit(view: &mut View, maps: &Maps, plan: &mut Plan) -> Result<(), Stop> {
    if let Err(stop) = mark_all(view, maps, plan) {
        plan.touched.drain(..).for_each(|id| view[id].marks = Marks::empty());
        return Err(stop);
    }
    for &id in &plan.touched {
        let entry = &mut view[id];
        entry.counts = entry.counts.released(entry.marks);
    }
    // After every count has dropped, so that the order of the clauses does not matter.
    for index in 0..plan.pieces.len() {
        let (claim, id) = plan.pieces[index];
        let claim = &maps.claims[claim];
        if view[id].is_dead() || claim.modifiers.contains(Modifiers::ALWAYS) {
            plan.copy(view, id, claim.span, Route::Download);
        }
    }
    Ok(())
}

/// Notes on each entry which counts are to drop.
#[inline]
fn mark_all(view: &mut View, maps: &Maps, plan: &mut Plan) -> Result<(), Stop> {
    for (index, claim) in maps.claims.iter().enumerate().filter(|(_, claim)| claim.is_mapped) {
        let mut marks = Marks::count_of(claim.modifiers);
        marks.set(Marks::DELETE, claim.modifiers.contains(Modifiers::DELETE));
        let copies = claim.modifiers.contains(Modifiers::FROM) && !claim.span.is_empty();
        find_pieces(view, plan, claim, copies, |view, plan, id| {
            plan.mark(view, id, marks);
            if copies {
                plan.pieces.push((index, id));
            }
        })?;
    }
    for attach in maps.attaches.iter().filter(|attach| attach.when == Attaching::WithStorage) {
        if let Found::Within(id) = view.find(attach.pointer)
            && view[id].is_implied
        {
            view.settled(id)?;
            plan.mark(view, id, Marks::DYNAMIC);
        }
    }
    let must_stay = |&id: &EntryId| {
        let entry = &view[id];
        entry.pins > 0 && !entry.is_fixed() && entry.counts.released(entry.marks).is_zero()
    };
    if plan.touched.iter().any(must_stay) { Err(Stop::Wait) } else { Ok(()) }
}
