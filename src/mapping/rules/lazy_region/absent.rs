//! Gives a lazy region's absent items their entries, their device memory and their copies.

use omptarget_plugin::batch::{Op, Route};

use super::{NeedsFullRule, require};
use crate::abi::{MapItem, Modifiers};
use crate::mapping::backend::{Backend, Memory};
use crate::mapping::plan::{Resolved, RuleOutput};
use crate::mapping::rules::pack;
use crate::mapping::rules::repeats::host_span;
use crate::mapping::storage::entry::{Count, EntryId, Storage, copy_of};
use crate::mapping::storage::lazy_mappings::{AbsentItem, LazyEntry, LazyMappings};
use crate::mapping::storage::shard::Shard;

/// Bounds the search for an earlier copy of the same bytes.
const MAX_COMPARED: usize = 64;

/// Finds or adds the lazy entry that an absent item lies in, and gives its index.
#[inline(always)]
pub(super) fn lazy_entry_for(
    shard: &mut Shard,
    item: &MapItem,
    backend: &mut impl Backend,
) -> Result<usize, NeedsFullRule> {
    let MapItem { span: host, base, name, .. } = *item;
    if let Some(index) = shard.lazy.overlapping(host) {
        return require(shard.lazy.entries()[index].host.covers(host)).map(|()| index);
    }
    require(!shard.lazy.is_full())?;
    shard.expect_pointers_from(base, host);
    let origin = backend.origin(name);
    Ok(shard.lazy.add_entry(LazyEntry { host, shift: 0, base, origin, storage: Storage::Unallocated }))
}

/// Gives the lazy entries their device memory. `addresses` is only a buffer.
#[inline(always)]
pub(super) fn allocate(
    shard: &mut Shard,
    addresses: &mut Vec<usize>,
    output: &mut RuleOutput,
    backend: &impl Backend,
) -> Result<(), NeedsFullRule> {
    let (entries, mut memory) = (shard.lazy.entries_mut(), backend.memory());
    if entries.len() == 1 || !backend.packs() {
        return entries.iter_mut().try_for_each(|entry| {
            let (address, block_id) = memory.allocate(entry.original()).map_err(|_| NeedsFullRule)?;
            entry.place(address, Storage::Owned(block_id));
            Ok(())
        });
    }
    require(!shard.has_stopped_packing && pack::fit_in_one(entries.iter().map(|entry| entry.host)))?;
    addresses.clear();
    let hosts = entries.iter().map(LazyEntry::original);
    let (block, block_id) = memory.allocate_pack(hosts, addresses).map_err(|_| NeedsFullRule)?;
    output.ops.push(Op::Fresh { address: block.start, size: block.size() });
    for (entry, &address) in entries.iter_mut().zip(&*addresses) {
        entry.place(address, Storage::Packed(block_id));
    }
    Ok(())
}

/// Resolves the items that lie in lazy entries, and lists their copies.
#[inline(always)]
pub(super) fn resolve_absent(
    lazy: &LazyMappings,
    items: &[MapItem],
    resolved: &mut [Option<Resolved>],
    output: &mut RuleOutput,
) -> Result<(), NeedsFullRule> {
    // Entries are in the order of their first items, and only a later item can repeat a copy.
    let mut next_entry = 0;
    for &AbsentItem { item: index, entry } in &lazy.absent_items {
        let (item, LazyEntry { host, shift, .. }) = (&items[index as usize], lazy.entries()[entry as usize]);
        if entry == next_entry {
            next_entry += 1;
        } else {
            require(!may_repeat_a_copy(item, output))?;
        }
        resolved[index as usize] =
            Some(Resolved { id: EntryId::NONE, start: host.start, shift, counted: Some(Count::Dynamic) });
        if item.modifiers.contains(Modifiers::TO) {
            output.ops.push(copy_of(item.span, shift, Route::Upload));
        }
        if item.modifiers.contains(Modifiers::FROM) {
            output.downloads.push(copy_of(item.span, shift, Route::Download));
        }
    }
    Ok(())
}

/// The full rule makes such a copy only once.
#[inline(always)]
fn may_repeat_a_copy(item: &MapItem, output: &RuleOutput) -> bool {
    let repeats = |ops: &[Op], route| {
        let mut copied = ops.iter().filter_map(|op| host_span(op, route));
        ops.len() > MAX_COMPARED || copied.any(|span| span.meets(item.span))
    };
    item.modifiers.contains(Modifiers::TO) && repeats(&output.ops, Route::Upload)
        || item.modifiers.contains(Modifiers::FROM) && repeats(&output.downloads, Route::Download)
}
