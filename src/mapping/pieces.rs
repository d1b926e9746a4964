//! Finds what is mapped of a list item, for the constructs that create nothing.

use smallvec::SmallVec;

use super::entry::Entry;
use super::error::{MapError, Overrun, Stop};
use super::plan::Steps;
use super::view::{EntryId, Found, View};
use crate::abi::{Claim, Modifiers};

/// What it means that an item has no entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Absence {
    NotPresent,
    /// The device uses the host's storage, so `present` is satisfied.
    Shared,
}

impl Absence {
    #[inline]
    fn is_error_for(self, claim: &Claim) -> bool {
        claim.modifiers.contains(Modifiers::PRESENT) && self == Self::NotPresent
    }
}

/// Visits each entry that `claim` meets. An array section counts as its elements, so the parts
/// that are not mapped are left out (OpenMP 5.2, 5.9); if they were to be copied, that is reported.
#[inline(always)]
pub(super) fn find_pieces(
    view: &mut View,
    steps: &mut Steps,
    claim: &Claim,
    absence: Absence,
    mut visit: impl FnMut(&mut Steps, EntryId, &mut Entry),
) -> Result<(), Stop> {
    let Found::Within(id) = view.find(claim.span) else {
        for id in not_within(view, steps, claim, absence)? {
            visit(steps, id, &mut view[id]);
        }
        return Ok(());
    };
    let entry = &mut view[id];
    if entry.is_in_transit {
        return Err(Stop::Wait);
    }
    visit(steps, id, entry);
    Ok(())
}

fn not_within(
    view: &mut View,
    steps: &mut Steps,
    claim: &Claim,
    absence: Absence,
) -> Result<SmallVec<[EntryId; 8]>, Stop> {
    let met: SmallVec<_> = if claim.span.is_empty() {
        view.pointee(claim.span.start)?.into_iter().collect()
    } else {
        view.overlapping(claim.span).collect()
    };
    met.iter().try_for_each(|&id| view.settled::<Box<MapError>>(id).map(drop))?;

    let mapped_bytes = || met.iter().map(|&id| claim.span.clip(view[id].host).size()).sum::<usize>();
    let part = match met.first().map(|&id| &view[id]) {
        None => None,
        Some(_) if claim.span.is_empty() || claim.modifiers.contains(Modifiers::IMPLICIT) => return Ok(met),
        Some(first) if !first.has_own_bytes() || mapped_bytes() == claim.span.size() => return Ok(met),
        Some(first) => Some(first.summary()),
    };
    if absence.is_error_for(claim) {
        return Err(MapError::NotPresent { claim: *claim, part }.into());
    }
    if let Some(mapped) = part.filter(|_| claim.modifiers.intersects(Modifiers::TO | Modifiers::FROM)) {
        steps.overrun.get_or_insert(Overrun { claim: *claim, mapped });
    }
    Ok(met)
}
