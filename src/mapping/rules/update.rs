//! The rules for `target update` (OpenMP 5.2, 13.9).
//!
//! ```c
//! #pragma omp target update to(a[0:n]) from(b[0:n:2])   // copies what is mapped, and changes no count
//! ```

use omptarget_plugin::batch::{Op, Route};

use super::pieces::{Absence, Coverage, find_pieces};
use crate::abi::{MapItem, Maps, Modifiers, Section};
use crate::mapping::error::{MapStop, Overrun};
use crate::mapping::plan::RuleOutput;
use crate::mapping::storage::entry::{EntryId, Marks, copy_of};
use crate::mapping::storage::shard::{Found, Shard};
use crate::support::Span;

#[inline(always)]
pub fn update(
    shard: &mut Shard,
    maps: &Maps,
    output: &mut RuleOutput,
    absence: Absence,
) -> Result<(), MapStop> {
    for item in &maps.items {
        contiguous(shard, output, item, absence)?;
    }
    output.drop_repeats(0);
    if maps.sections.is_empty() { Ok(()) } else { all_strided(shard, maps, output, absence) }
}

/// The entry of `span` and the copy that updates it, if one copy is all that it takes.
#[inline(always)]
pub fn lone_copy(shard: &mut Shard, span: Span, modifiers: Modifiers) -> Option<(EntryId, Op)> {
    let Found::Within(id) = shard.find(span) else { return None };
    let entry = &shard[id];
    let is_plain = !entry.is_in_transit() && entry.attachments.is_none() && entry.has_own_bytes();
    route(modifiers).filter(|_| is_plain).map(|route| (id, copy_of(span, entry.shift, route)))
}

/// `None` for the rows that only enclose a structure's members.
#[inline]
fn route(modifiers: Modifiers) -> Option<Route> {
    if modifiers.contains(Modifiers::TO) {
        Some(Route::Upload)
    } else {
        modifiers.contains(Modifiers::FROM).then_some(Route::Download)
    }
}

#[inline(always)]
fn contiguous(
    shard: &mut Shard,
    output: &mut RuleOutput,
    item: &MapItem,
    absence: Absence,
) -> Result<(), MapStop> {
    let Some(route) = route(item.modifiers) else { return Ok(()) };
    find_pieces(
        shard,
        output,
        item,
        absence,
        #[inline(always)]
        |output, id, entry, coverage| {
            if route == Route::Upload || coverage == Coverage::Whole {
                output.copy(id, entry, item.span, route);
            }
        },
    )
}

#[inline(never)]
fn all_strided(
    shard: &mut Shard,
    maps: &Maps,
    output: &mut RuleOutput,
    absence: Absence,
) -> Result<(), MapStop> {
    maps.sections.iter().try_for_each(|section| strided(shard, output, section, absence))?;
    // Now that the list has stopped growing, its items can be pointed to.
    output.ops.extend(output.strided.iter().map(|(route, copy)| Op::Strided { route: *route, copy }));
    Ok(())
}

fn strided(
    shard: &mut Shard,
    output: &mut RuleOutput,
    section: &Section,
    absence: Absence,
) -> Result<(), MapStop> {
    let Section { item, shape } = section;
    let Some(route) = route(item.modifiers).filter(|_| !item.span.is_empty()) else { return Ok(()) };
    match shard.find(item.span) {
        Found::Absent(_) => contiguous(shard, output, item, absence),
        Found::Within(id) if shard[id].attachments.is_none() => {
            shard.settled(id)?;
            let entry = &mut shard[id];
            if entry.has_own_bytes() {
                let mut copy = shape.clone();
                let on_device = if route == Route::Upload { &mut copy.destination } else { &mut copy.source };
                *on_device = entry.on_device(*on_device);
                output.bytes = output.bytes.saturating_add(copy.size());
                output.strided.push((route, copy));
                output.mark(id, entry, Marks::COPIED);
            }
            Ok(())
        }
        _ => run_by_run(shard, output, section, absence),
    }
}

/// For a section whose rows are mapped apart, or that holds attached pointers.
fn run_by_run(
    shard: &mut Shard,
    output: &mut RuleOutput,
    Section { item, shape }: &Section,
    absence: Absence,
) -> Result<(), MapStop> {
    let (mut outcome, mut has_gap) = (Ok(()), false);
    let (earlier_ops, earlier_overrun) = (output.ops.len(), output.overrun.take());
    shape.for_each_block(0, |start, _| {
        if outcome.is_ok() {
            let span = Span { start, end: start + shape.run };
            outcome = contiguous(shard, output, &MapItem { span, ..*item }, absence);
            has_gap |= matches!(shard.find(span), Found::Absent(_));
        }
    });
    if has_gap {
        let mapped = shard.overlapping(item.span).map(|id| &shard[id]).find(|entry| entry.has_own_bytes());
        output.overrun =
            output.overrun.or(mapped.map(|entry| Overrun { item: *item, mapped: entry.summary() }));
    }
    if output.overrun.is_some() && route(item.modifiers) == Some(Route::Download) {
        output.ops.truncate(earlier_ops);
    }
    output.overrun = earlier_overrun.or(output.overrun);
    outcome
}
