//! The rules for `target update` (OpenMP 5.2, 13.9).

use omptarget_plugin::batch::{Op, Route};

use super::entry::Marks;
use super::error::{Overrun, Stop};
use super::pieces::{Absence, find_pieces};
use super::plan::Steps;
use super::view::{Found, View};
use crate::abi::{Claim, Maps, Modifiers, Section};
use crate::support::Span;

#[inline(always)]
pub(super) fn update(view: &mut View, maps: &Maps, steps: &mut Steps, absence: Absence) -> Result<(), Stop> {
    let mut planned = maps.claims.iter().try_for_each(|claim| contiguous(view, steps, claim, absence));
    if !maps.sections.is_empty() {
        planned = planned.and_then(|()| all_strided(view, maps, steps, absence));
    }
    planned.inspect_err(|_| view.clear_marks(&steps.touched))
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

#[inline(always)]
fn contiguous(view: &mut View, steps: &mut Steps, claim: &Claim, absence: Absence) -> Result<(), Stop> {
    let Some(route) = route(claim) else { return Ok(()) };
    find_pieces(view, steps, claim, absence, |steps, id, entry| steps.copy(id, entry, claim.span, route))
}

#[inline(never)]
fn all_strided(view: &mut View, maps: &Maps, steps: &mut Steps, absence: Absence) -> Result<(), Stop> {
    maps.sections.iter().try_for_each(|section| strided(view, steps, section, absence))?;
    // Now that the list has stopped growing, its items can be pointed to.
    steps.ops.extend(steps.strided.iter().map(|(route, copy)| Op::Strided { route: *route, copy }));
    Ok(())
}

fn strided(view: &mut View, steps: &mut Steps, section: &Section, absence: Absence) -> Result<(), Stop> {
    let Section { claim, shape } = section;
    let Some(route) = route(claim).filter(|_| !claim.span.is_empty()) else { return Ok(()) };
    match view.find(claim.span) {
        Found::Absent(_) => contiguous(view, steps, claim, absence),
        Found::Within(id) if view[id].attachments.is_none() => {
            view.settled(id)?;
            let entry = &mut view[id];
            if entry.has_own_bytes() {
                let mut copy = shape.clone();
                let on_device = if route == Route::Upload { &mut copy.destination } else { &mut copy.source };
                *on_device = entry.on_device(*on_device);
                steps.bytes = steps.bytes.saturating_add(copy.size());
                steps.strided.push((route, copy));
                steps.mark(id, entry, Marks::COPIED);
            }
            Ok(())
        }
        _ => run_by_run(view, steps, section, absence),
    }
}

/// For a section whose rows are mapped apart, or that holds attached pointers.
fn run_by_run(
    view: &mut View,
    steps: &mut Steps,
    Section { claim, shape }: &Section,
    absence: Absence,
) -> Result<(), Stop> {
    let (mut outcome, mut has_gap) = (Ok(()), false);
    shape.for_each_block(0, |start, _| {
        if outcome.is_ok() {
            let span = Span { start, end: start + shape.run };
            outcome = contiguous(view, steps, &Claim { span, ..*claim }, absence);
            has_gap |= matches!(view.find(span), Found::Absent(_));
        }
    });
    if has_gap {
        let mapped = view.overlapping(claim.span).map(|id| &view[id]).find(|entry| entry.has_own_bytes());
        steps.overrun =
            steps.overrun.or(mapped.map(|entry| Overrun { claim: *claim, mapped: entry.summary() }));
    }
    outcome
}
