//! Finds what is mapped of a list item, for the constructs that create nothing.

use smallvec::SmallVec;

use super::entry::{Entry, EntryId};
use super::error::{MapError, MapStop, Overrun};
use super::plan::Steps;
use super::shard::{Found, Shard};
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
    shard: &mut Shard,
    steps: &mut Steps,
    claim: &Claim,
    absence: Absence,
    mut visit: impl FnMut(&mut Steps, EntryId, &mut Entry),
) -> Result<(), MapStop> {
    let Found::Within(id) = shard.find(claim.span) else {
        for id in not_within(shard, steps, claim, absence)? {
            visit(steps, id, &mut shard[id]);
        }
        return Ok(());
    };
    let entry = &mut shard[id];
    entry.check_settled()?;
    visit(steps, id, entry);
    Ok(())
}

#[inline(never)]
fn not_within(
    shard: &mut Shard,
    steps: &mut Steps,
    claim: &Claim,
    absence: Absence,
) -> Result<SmallVec<[EntryId; 8]>, MapStop> {
    let met: SmallVec<_> = if claim.span.is_empty() {
        shard.pointee(claim.span.start)?.into_iter().collect()
    } else {
        shard.overlapping(claim.span).collect()
    };
    met.iter().try_for_each(|&id| shard[id].check_settled())?;

    let mapped_bytes = || met.iter().map(|&id| claim.span.clip(shard[id].host).size()).sum::<usize>();
    let part = match met.first().map(|&id| &shard[id]) {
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
