//! Finds what is mapped of a list item, for the constructs that create nothing.

use smallvec::SmallVec;

use crate::abi::{MapItem, Modifiers};
use crate::mapping::error::{MapError, MapStop, Overrun};
use crate::mapping::plan::RuleOutput;
use crate::mapping::storage::entry::{Entry, EntryId};
use crate::mapping::storage::shard::Shard;

/// What it means that an item has no entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    NotPresent,
    /// The device uses the host's storage, so `present` is satisfied.
    Shared,
}

impl Absence {
    #[inline]
    fn is_error_for(self, item: &MapItem) -> bool {
        item.modifiers.contains(Modifiers::PRESENT) && self == Self::NotPresent
    }
}

/// How much of a list item is mapped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coverage {
    /// All of it, or all that an implicit map asks for.
    Whole,
    Part,
}

/// Visits each entry that `item` overlaps. If only a part is mapped and it was to be copied, the user gets a warning.
///
/// ```c
/// #pragma omp target enter data map(to: a[0:50])
/// #pragma omp target update to(a[0:100])     // copies a[0:50]
/// #pragma omp target update from(a[0:100])   // copies nothing: the host's data may be all that is right
/// ```
#[inline(always)]
pub fn find_pieces(
    shard: &mut Shard,
    output: &mut RuleOutput,
    item: &MapItem,
    absence: Absence,
    mut visit: impl FnMut(&mut RuleOutput, EntryId, &mut Entry, Coverage),
) -> Result<(), MapStop> {
    let Some(id) = shard.covering(item.span) else {
        let (entries, coverage) = not_within(shard, output, item, absence)?;
        for id in entries {
            visit(output, id, &mut shard[id], coverage);
        }
        return Ok(());
    };
    let entry = &mut shard[id];
    entry.check_settled()?;
    visit(output, id, entry, Coverage::Whole);
    Ok(())
}

#[inline(never)]
fn not_within(
    shard: &mut Shard,
    output: &mut RuleOutput,
    item: &MapItem,
    absence: Absence,
) -> Result<(SmallVec<[EntryId; 8]>, Coverage), MapStop> {
    // Otherwise each such item would pass over the same removed entries again.
    shard.update_index();
    let met: SmallVec<_> = if item.span.is_empty() {
        shard.pointee(item.span.start)?.into_iter().collect()
    } else {
        shard.overlapping(item.span).collect()
    };
    met.iter().try_for_each(|&id| shard[id].check_settled())?;

    let mapped_bytes = || met.iter().map(|&id| item.span.clip(shard[id].host).size()).sum::<usize>();
    let part = match met.first().map(|&id| &shard[id]) {
        None => None,
        Some(_) if item.span.is_empty() || item.modifiers.contains(Modifiers::IMPLICIT) => {
            return Ok((met, Coverage::Whole));
        }
        Some(first) if !first.has_own_bytes() || mapped_bytes() == item.span.size() => {
            return Ok((met, Coverage::Whole));
        }
        Some(first) => Some(first.summary()),
    };
    if absence.is_error_for(item) {
        return Err(MapError::NotPresent { item: *item, part }.into());
    }
    if let Some(mapped) = part.filter(|_| item.modifiers.intersects(Modifiers::TO | Modifiers::FROM)) {
        output.overrun.get_or_insert(Overrun { item: *item, mapped });
    }
    Ok((met, Coverage::Part))
}
