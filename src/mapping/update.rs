//! The rules for `target update` (OpenMP 5.2, 13.9).

use omptarget_plugin::batch::{Op, Route};

use super::entry::Marks;
use super::error::{Overrun, Stop};
use super::pieces::find_pieces;
use super::plan::Plan;
use super::view::{Found, View};
use crate::abi::{Claim, Maps, Modifiers, Section};
use crate::support::Span;

#[inline]
pub(super) fn update(view: &mut View, maps: &Maps, plan: &mut Plan) -> Result<(), Stop> {
    let planned = plan_all(view, maps, plan);
    if planned.is_err() {
        plan.touched.drain(..).for_each(|id| view[id].marks = Marks::empty());
    }
    planned
}

#[inline]
fn plan_all(view: &mut View, maps: &Maps, plan: &mut Plan) -> Result<(), Stop> {
    for claim in &maps.claims {
        contiguous(view, plan, claim)?;
    }
    for section in &maps.sections {
        strided(view, plan, section)?;
    }
    // Now that the list has stopped growing, its items can be pointed to.
    plan.ops.extend(plan.strided.iter().map(|(route, copy)| Op::Strided { route: *route, copy }));
    Ok(())
}

/// `None` for the rows that only enclose a structure's members.
#[inline]
fn route(claim: &Claim) -> Option<Route> {
    if claim.modifiers.contains(Modifiers::TO) {
        Some(Route::Upload)
    } else {
        claim.modifiers.contains(Modifiers::FROM).then_some(Route::Download)
    }
}

#[inline]
fn contiguous(view: &mut View, plan: &mut Plan, claim: &Claim) -> Result<(), Stop> {
    let Some(route) = route(claim) else { return Ok(()) };
    find_pieces(view, plan, claim, true, |view, plan, id| plan.copy(view, id, claim.span, route))
}

fn strided(view: &mut View, plan: &mut Plan, Section { claim, shape }: &Section) -> Result<(), Stop> {
    let Some(route) = route(claim).filter(|_| !claim.span.is_empty()) else { return Ok(()) };
    match view.find(claim.span) {
        Found::Absent(_) => contiguous(view, plan, claim),
        Found::Within(id) if view[id].attachments.is_none() => {
            let entry = &view[view.settled(id)?];
            if entry.has_own_bytes() {
                let mut copy = shape.clone();
                let on_device = if route == Route::Upload { &mut copy.destination } else { &mut copy.source };
                *on_device = entry.on_device(*on_device);
                plan.bytes = plan.bytes.saturating_add(copy.size());
                plan.strided.push((route, copy));
                plan.mark(view, id, Marks::COPIED);
            }
            Ok(())
        }
        // Its rows are mapped apart or it holds attached pointers, so each run goes by itself.
        _ => {
            let mut outcome = Ok(());
            shape.for_each_block(0, |start, _| {
                if outcome.is_ok() {
                    let span = Span { start, end: start + shape.run };
                    outcome = contiguous(view, plan, &Claim { span, ..*claim });
                    if plan.overrun.is_none() && matches!(view.find(span), Found::Absent(_)) {
                        let mapped = view
                            .overlapping(claim.span)
                            .map(|id| &view[id])
                            .find(|entry| entry.has_own_bytes());
                        plan.overrun = mapped.map(|entry| Overrun { claim: *claim, mapped: entry.summary() });
                    }
                }
            });
            outcome
        }
    }
}
