//! Finds what is mapped of a list item, for the constructs that create nothing.

use smallvec::SmallVec;

use super::error::{MapError, Overrun, Stop};
use super::plan::Plan;
use super::view::{EntryId, Found, View};
use crate::abi::{Claim, Modifiers};

/// Visits each entry that `claim` meets. An array section counts as its elements, so the parts
/// that are not mapped are left out (OpenMP 5.2, 5.9); if it `copies`, that is reported.
#[inline]
pub(super) fn find_pieces(
    view: &mut View,
    plan: &mut Plan,
    claim: &Claim,
    copies: bool,
    mut visit: impl FnMut(&mut View, &mut Plan, EntryId),
) -> Result<(), Stop> {
    let found = if claim.span.is_empty() {
        view.pointee(claim.span.start)?
    } else {
        match view.find(claim.span) {
            Found::Within(id) => Some(id),
            Found::Absent(_) => None,
            Found::Overlapping => {
                overlap(view, plan, claim, copies)?.into_iter().for_each(|id| visit(view, plan, id));
                return Ok(());
            }
        }
    };
    match found {
        Some(id) => {
            view.settled(id)?;
            visit(view, plan, id);
        }
        None if plan.checks_presence && claim.modifiers.contains(Modifiers::PRESENT) => {
            return Err(MapError::NotPresent { claim: *claim, part: None }.into());
        }
        None => {}
    }
    Ok(())
}

#[cold]
fn overlap(
    view: &View,
    plan: &mut Plan,
    claim: &Claim,
    copies: bool,
) -> Result<SmallVec<[EntryId; 8]>, Stop> {
    let met =
        view.overlapping(claim.span).map(|id| view.settled(id)).collect::<Result<SmallVec<_>, Stop>>()?;
    let mapped_bytes: usize = met.iter().map(|&id| claim.span.clip(view[id].host).size()).sum();
    let first = &view[met[0]];
    if mapped_bytes < claim.span.size()
        && first.has_own_bytes()
        && !claim.modifiers.contains(Modifiers::IMPLICIT)
    {
        if plan.checks_presence && claim.modifiers.contains(Modifiers::PRESENT) {
            return Err(MapError::NotPresent { claim: *claim, part: Some(first.summary()) }.into());
        }
        if copies {
            plan.overrun.get_or_insert(Overrun { claim: *claim, mapped: first.summary() });
        }
    }
    Ok(met)
}
