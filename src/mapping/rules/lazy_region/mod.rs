//! Starts a `target` region lazily: without changing the table's entries. See `LazyMappings`.
//!
//! ```c
//! #pragma omp target map(tofrom: present[0:n], absent[0:n])
//! ```
//!
//! Each item must be present or wholly absent. All other regions, and all errors, are left to the full rule in
//! `enter.rs`. If another construct locks the shard while the kernel runs, `materialize` first makes the counts
//! and entries that the full rule would have made.

mod absent;
mod attach;

use std::cell::Cell;

use self::absent::{allocate, lazy_entry_for, resolve_absent};
use self::attach::find_attachments;
use crate::abi::{MapItem, Maps, Modifiers};
use crate::mapping::backend::{Backend, EventLevel, Memory, SHORT_COPY};
use crate::mapping::plan::{Entered, Resolved, RuleOutput};
use crate::mapping::storage::entry::{Attachment, Count, Entry, EntryId, POINTER, State};
use crate::mapping::storage::lazy_mappings::{AbsentItem, LazyAttachment, LazyEntry};
use crate::mapping::storage::shard::{Location, Shard};
use crate::observe::event::{Change, RefcountChange};
use crate::support::Span;

/// Bounds the memory that a shard keeps for a lazy region.
const MAX_ITEMS: usize = 4096;

/// The region cannot be lazy.
pub struct NeedsFullRule;

/// Whether the caller can queue the region's copies with its kernel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fusing {
    Possible,
    Impossible,
}

fn require(condition: bool) -> Result<(), NeedsFullRule> {
    if condition { Ok(()) } else { Err(NeedsFullRule) }
}

/// What a range lies in: an entry of the table, or a lazy entry of this region.
#[derive(Clone, Copy)]
enum Container {
    Entry(EntryId),
    LazyEntry { start: usize, shift: usize },
}

impl Container {
    #[inline(always)]
    fn on_device(self, shard: &Shard, host: usize) -> usize {
        match self {
            Self::Entry(id) => shard[id].on_device(host),
            Self::LazyEntry { shift, .. } => host.wrapping_add(shift),
        }
    }
}

/// Lists the copies for both ends of the region. If it fails, it has changed nothing in the shard.
#[inline(always)]
pub fn begin(
    shard: &mut Shard,
    maps: &Maps,
    entered: &mut Entered,
    output: &mut RuleOutput,
    backend: &mut impl Backend,
    fusing: Fusing,
) -> Result<(), NeedsFullRule> {
    shard.prefetch(&maps.items);
    output.ops.clear();
    let count = maps.items.len();
    if entered.resolved.len() != count || shard.lazy.counted_entries.len() != count {
        resize(shard, entered, count)?;
    }
    let done = resolve_recent(shard, &maps.items, &mut entered.resolved);
    if done < count || maps.attaches_regardless {
        resolve_the_rest(shard, maps, done, entered, output, backend, fusing)?;
    }
    (shard.lazy.is_running, entered.is_lazy, entered.epoch) = (true, true, shard.epoch());
    Ok(())
}

#[inline(never)]
fn resize(shard: &mut Shard, entered: &mut Entered, count: usize) -> Result<(), NeedsFullRule> {
    require(count <= MAX_ITEMS)?;
    entered.resolved.resize(count, None);
    shard.lazy.counted_entries.resize(count, Cell::new(EntryId::NONE));
    Ok(())
}

/// Whether the item only raises the entry's count, and copies nothing.
#[inline(always)]
fn only_raises_count(item: &MapItem, entry: &Entry) -> bool {
    !entry.is_in_transit() && !item.modifiers.intersects(Modifiers::ALWAYS | Modifiers::HOLD)
}

#[inline(always)]
fn may_be_lazy(item: &MapItem) -> bool {
    !item.modifiers.intersects(Modifiers::PRESENT | Modifiers::HOLD)
}

/// Resolves the leading items that are present and need no search, and gives their number.
#[inline(always)]
fn resolve_recent(shard: &Shard, items: &[MapItem], resolved: &mut [Option<Resolved>]) -> usize {
    let counted_entries = &shard.lazy.counted_entries[..items.len()];
    for (index, (item, resolved)) in items.iter().zip(&mut resolved[..items.len()]).enumerate() {
        let Some((id, entry)) = shard.recently(item.span) else { return index };
        if !(only_raises_count(item, entry) && item.is_mapped) {
            return index;
        }
        *resolved = Some(Resolved::new(id, entry, Some(Count::Dynamic)));
        counted_entries[index].set(id);
    }
    items.len()
}

#[inline(never)]
fn resolve_the_rest(
    shard: &mut Shard,
    maps: &Maps,
    done: usize,
    Entered { resolved, pack, .. }: &mut Entered,
    output: &mut RuleOutput,
    backend: &mut impl Backend,
    fusing: Fusing,
) -> Result<(), NeedsFullRule> {
    output.downloads.clear();
    // Copies that are not queued run under the lock, so they have to be a plain `memcpy`.
    let may_copy = fusing == Fusing::Possible || backend.copies_are_memcpy();
    let room = if may_copy && !backend.shares_host_memory() { SHORT_COPY } else { 0 };
    let outcome = map_all(shard, &maps.items, done, resolved, room, backend).and_then(|has_all| {
        if !shard.lazy.entries().is_empty() {
            allocate(shard, &mut pack.addresses, output, backend)?;
            resolve_absent(&shard.lazy, &maps.items, resolved, output)?;
        }
        // Pointers are looked up last, so that each finds what any item of the directive maps.
        if !has_all {
            look_up_all(shard, &maps.items, resolved)?;
        }
        let may_attach = maps.attaches_regardless || !shard.lazy.entries().is_empty();
        if may_attach && !maps.attaches.is_empty() { find_attachments(shard, maps, output) } else { Ok(()) }
    });
    match outcome {
        Ok(()) => note_lazy_entries(shard, RefcountChange::Created, backend),
        Err(NeedsFullRule) => give_up(shard, &mut backend.memory()),
    }
    outcome
}

#[cold]
fn give_up(shard: &mut Shard, memory: &mut impl Memory) {
    shard.lazy.free_entries(memory);
}

/// Resolves the items that are present, and gives lazy entries of up to `room` bytes to those that need storage.
/// Says whether that is all of them.
#[inline(always)]
fn map_all(
    shard: &mut Shard,
    items: &[MapItem],
    done: usize,
    resolved: &mut [Option<Resolved>],
    mut room: usize,
    backend: &mut impl Backend,
) -> Result<bool, NeedsFullRule> {
    let mut has_all = true;
    for (index, (item, resolved)) in (done..).zip(items[done..].iter().zip(&mut resolved[done..])) {
        shard.lazy.counted_entries[index].set(EntryId::NONE);
        match shard.locate(item.span) {
            Location::Within(id) => {
                *resolved = Some(resolve_within(shard, index, item, Container::Entry(id))?)
            }
            _ if !item.needs_storage() => (*resolved, has_all) = (None, false),
            Location::Overlapping => return Err(NeedsFullRule),
            Location::Absent => {
                room = room.checked_sub(item.span.size()).ok_or(NeedsFullRule)?;
                require(may_be_lazy(item))?;
                let entry = lazy_entry_for(shard, item, backend)? as u32;
                shard.lazy.absent_items.push(AbsentItem { item: index as u32, entry });
            }
        }
    }
    Ok(has_all)
}

#[inline(always)]
fn resolve_within(
    shard: &Shard,
    index: usize,
    item: &MapItem,
    container: Container,
) -> Result<Resolved, NeedsFullRule> {
    let counted = item.is_mapped.then_some(Count::Dynamic);
    match container {
        Container::Entry(id) => {
            require(only_raises_count(item, &shard[id]))?;
            if item.is_mapped {
                shard.lazy.counted_entries[index].set(id);
            }
            Ok(Resolved::new(id, &shard[id], counted))
        }
        Container::LazyEntry { start, shift } => {
            require(may_be_lazy(item))?;
            Ok(Resolved { id: EntryId::NONE, start, shift, counted })
        }
    }
}

/// What `span` lies in. An empty one is a pointer, and this is what it points to.
#[inline(always)]
fn look_up(shard: &mut Shard, span: Span) -> Result<Option<Container>, NeedsFullRule> {
    let bytes = Span { end: span.end.max(span.start.wrapping_add(1)), ..span };
    if let Some(index) = shard.lazy.overlapping(bytes) {
        let LazyEntry { host, shift, .. } = shard.lazy.entries()[index];
        return require(host.covers(span)).map(|()| Some(Container::LazyEntry { start: host.start, shift }));
    }
    let found = match shard.locate(span) {
        Location::Within(id) => Some(id),
        Location::Overlapping => return Err(NeedsFullRule),
        Location::Absent if span.is_empty() && shard.may_be_in_extended_range(span.start) => {
            // A lazy entry could be the nearer neighbour.
            require(shard.lazy.entries().is_empty())?;
            shard.extended::<()>(span.start).map_err(|_| NeedsFullRule)?
        }
        Location::Absent => None,
    };
    found.map(|id| require(!shard[id].is_in_transit()).map(|()| Container::Entry(id))).transpose()
}

#[inline(never)]
fn look_up_all(
    shard: &mut Shard,
    items: &[MapItem],
    resolved: &mut [Option<Resolved>],
) -> Result<(), NeedsFullRule> {
    for (index, (item, resolved)) in items.iter().zip(resolved).enumerate() {
        if resolved.is_none() {
            match look_up(shard, item.span)? {
                Some(container) => *resolved = Some(resolve_within(shard, index, item, container)?),
                None => require(!item.modifiers.contains(Modifiers::PRESENT))?,
            }
        }
    }
    Ok(())
}

#[inline(always)]
pub fn note_lazy_entries(shard: &Shard, refcount: RefcountChange, backend: &mut impl Backend) {
    if backend.event_level() != EventLevel::Nothing {
        for entry in shard.lazy.entries() {
            backend.note(Change { mapping: entry.entry().mapping(), refcount, is_hold: false });
        }
    }
}

/// Turns the running lazy region into ordinary counts and entries. That region then ends by the full rule.
#[cold]
pub fn materialize(shard: &mut Shard) {
    // Its region then finds its entries again by their addresses.
    shard.end_epoch();
    let mut lazy = std::mem::take(&mut shard.lazy);
    lazy.counted_entries.sort_unstable();
    lazy.counted_entries.dedup();
    for id in lazy.counted_entries.iter().map(Cell::get).filter(|&id| id != EntryId::NONE) {
        shard[id].counts.raise(Count::Dynamic);
    }
    let state = if lazy.is_in_transit { State::IN_TRANSIT } else { State::empty() };
    for entry in lazy.entries() {
        shard.adopt(Entry { state, ..entry.entry() });
    }
    for &LazyAttachment { pointer, value } in &lazy.attachments {
        let id = shard.at(pointer).expect("it is in a lazy entry");
        shard.attachments_mut(id).insert(pointer, Attachment { size: POINTER, value });
    }
    lazy.forget_entries();
    lazy.is_running = false;
    shard.lazy = lazy;
}
