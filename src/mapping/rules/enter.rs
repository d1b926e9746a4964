//! The rules for entering a `target` or data region (OpenMP 5.2, 5.8.3).
//!
//! ```c
//! #pragma omp target enter data map(to: a[0:n])   // absent: allocate, copy, count = 1. Present: count += 1
//! ```
//!
//! One pass over the items raises counts, takes memory and lists the copies. If the construct then has to stop,
//! all of that is undone before the table is unlocked.
//!
//! The plugin's allocator is too slow to be called under the lock. So if the cache lacks blocks, the pass
//! lists them in `Entered::missing` and is undone. The caller then gets those blocks, and tries again.

use omptarget_plugin::batch::{Op, Route};

use super::attach::attach;
use super::pack::{BlockRuns, Pack};
use crate::abi::{Attach, Attaching, MapItem, Maps, Modifiers, Phase, Pointee, SourceString};
use crate::mapping::backend::{Backend, Memory, NotCached};
use crate::mapping::error::{MapError, MapStop};
use crate::mapping::plan::{Entered, MissingBlock, Resolved, RuleOutput};
use crate::mapping::storage::entry::{Count, Entry, EntryId, Marks, State, Storage};
use crate::mapping::storage::shard::{Found, Location, Shard};
use crate::support::Cursor;

#[inline(always)]
pub fn enter<B: Backend>(
    shard: &mut Shard,
    maps: &Maps,
    phase: Phase,
    entered: &mut Entered,
    output: &mut RuleOutput,
    backend: &mut B,
) -> Result<(), MapStop> {
    let mut memory = backend.memory();
    let mut entering = Entering { shard, entered, output, backend, memory: &mut memory, has_new: false };
    // Most regions find all their items present, and so have nothing to join.
    let mut creates_first = entering.backend.packs() && phase != Phase::Region;
    loop {
        entering.entered.resolved.clear();
        if creates_first {
            entering.out_of_line(|entering| entering.create_joined(maps, phase));
        }
        let outcome = entering.map_all(maps, creates_first);
        if outcome.is_ok() && entering.entered.missing.is_empty() {
            break;
        }
        entering.out_of_line(|entering| entering.undo());
        let Err(retry) = outcome else { return Ok(()) };
        entering.entered.missing.clear();
        match retry {
            Retry::Stop(stop) => return Err(stop),
            Retry::CreateFirst => creates_first = true,
        }
    }
    output.drop_repeats(0);
    // Attaching comes last, because it cannot be undone, and because an upload would overwrite the pointer.
    for &(index, pointer, pointee) in &entered.attachments {
        attach(shard, output, &maps.attaches[index], pointer, pointee);
    }
    (entered.is_lazy, entered.epoch) = (false, shard.epoch());
    Ok(())
}

enum Retry {
    Stop(MapStop),
    /// The absent items are to be joined. Either the device packs them, or one overlaps the entry that an earlier one has
    /// just created.
    CreateFirst,
}

impl<E: Into<MapStop>> From<E> for Retry {
    #[inline]
    fn from(stop: E) -> Self {
        Self::Stop(stop.into())
    }
}

struct Entering<'e, B: Backend> {
    shard: &'e mut Shard,
    entered: &'e mut Entered,
    output: &'e mut RuleOutput,
    backend: &'e mut B,
    memory: &'e mut B::Memory,
    has_new: bool,
}

impl<B: Backend> Entering<'_, B> {
    /// Runs a step that is not inlined. It gets a copy of `self`, so that the original can stay in registers.
    #[inline(always)]
    fn out_of_line<R>(&mut self, step: impl FnOnce(&mut Entering<B>) -> R) -> R {
        let Self { shard, entered, output, backend, memory, has_new } = self;
        let mut copy =
            Entering { shard, entered, output, backend: *backend, memory: *memory, has_new: *has_new };
        let result = step(&mut copy);
        *has_new = copy.has_new;
        result
    }

    #[inline(always)]
    fn map_all(&mut self, maps: &Maps, has_created: bool) -> Result<(), Retry> {
        let mut has_unresolved = false;
        let mut items = maps.items.iter();
        while let Some(item) = items.next() {
            let id = match self.shard.find(item.span) {
                Found::Within(id) => id,
                _ if !item.needs_storage() => {
                    has_unresolved = true;
                    self.entered.resolved.push(None);
                    continue;
                }
                Found::Absent(_)
                    if !has_created && self.backend.packs() && has_absent(self.shard, items.as_slice()) =>
                {
                    return Err(Retry::CreateFirst);
                }
                Found::Absent(gap) => match self.new_entry(item) {
                    Ok(mut entry) => {
                        // Counted before it is inserted, so that the compiler still knows the entry's fields.
                        let resolved =
                            count_and_copy(item, self.shard.next_id(), &mut entry, self.output, self.backend);
                        self.insert(gap, entry);
                        self.entered.resolved.push(Some(resolved?));
                        continue;
                    }
                    Err(missing) => {
                        self.out_of_line(|entering| entering.create_unallocated(gap, item, missing))
                    }
                },
                Found::Overlapping => overlap(self.shard, item)?,
            };
            let resolved = count_and_copy(item, id, &mut self.shard[id], self.output, self.backend)?;
            self.entered.resolved.push(Some(resolved));
        }
        // Pointers are looked up last, so that each finds what any item of the directive maps.
        if has_unresolved {
            self.out_of_line(|entering| entering.look_up_the_rest(maps))?;
        }
        self.entered.attachments.clear();
        // clang 22 lists the pointer of every `p[0:n]`, although it is seldom mapped.
        let may_be_mapped = |attach: &Attach| !self.shard.is_known_gap(attach.pointer);
        if maps.attaches_regardless || self.has_new && maps.attaches.iter().any(may_be_mapped) {
            self.out_of_line(|entering| entering.find_attachments(maps))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn new_entry(&mut self, item: &MapItem) -> Result<Entry, NotCached> {
        let (host, origin) = (item.span, self.backend.origin(item.name));
        let mut entry = Entry { marks: Marks::NEW, ..Entry::new(host, item.base, origin) };
        if !stays_on_host(item, self.backend) {
            let (address, block_id) = self.memory.allocate(item.into())?;
            entry.place(address, Storage::Owned(block_id));
        }
        Ok(entry)
    }

    fn create(&mut self, gap: Cursor, item: &MapItem) -> EntryId {
        match self.new_entry(item) {
            Ok(entry) => self.insert(gap, entry),
            Err(missing) => self.create_unallocated(gap, item, missing),
        }
    }

    /// Lets the pass go on, so that it finds all the missing blocks at once.
    #[cold]
    fn create_unallocated(&mut self, gap: Cursor, item: &MapItem, NotCached { size }: NotCached) -> EntryId {
        let (host, origin) = (item.span, self.backend.origin(item.name));
        self.entered.missing.push(MissingBlock { size, item: Some((host, origin)) });
        self.insert(
            gap,
            Entry { marks: Marks::NEW, storage: Storage::Unallocated, ..Entry::new(host, item.base, origin) },
        )
    }

    #[inline(always)]
    fn insert(&mut self, gap: Cursor, entry: Entry) -> EntryId {
        let id = self.shard.insert(gap, entry);
        self.output.touched.push(id);
        self.has_new = true;
        id
    }

    /// Creates all new entries before any item is counted. Items that share bytes get one entry, and small ones
    /// lie side by side so that they can be copied together.
    ///
    /// ```c
    /// #pragma omp target map(to: a[0:60]) map(from: a[40:60])   // one entry for a[0:100]
    /// ```
    #[inline(never)]
    fn create_joined(&mut self, maps: &Maps, phase: Phase) {
        let mut pack = std::mem::take(&mut self.entered.pack);
        let mut keeps_member = false;
        pack.join(maps.items.iter().filter(|item| {
            item.needs_storage()
                && match self.shard.find(item.span) {
                    Found::Within(id) => {
                        keeps_member |= matches!(self.shard[id].storage, Storage::Packed(_));
                        false
                    }
                    found => matches!(found, Found::Absent(_)),
                }
        }));
        // A pack is free only when all its members are, so it is for items that end together. Those of a
        // region do, unless a data directive maps one while the kernel runs.
        self.shard.has_stopped_packing |= keeps_member && phase == Phase::Enter;
        if self.backend.packs()
            && phase == Phase::Region
            && !self.shard.has_stopped_packing
            && !self.entered.avoids_packs
        {
            self.create_packed(&mut pack);
        }
        self.create_apart(&mut pack.absent);
        self.entered.pack = pack;
    }

    /// Gives each item that is still absent a block of its own. Small blocks of one size mostly lie side by
    /// side, and such a run can be uploaded in one copy.
    fn create_apart(&mut self, absent: &mut [(usize, MapItem)]) {
        let joins_uploads = self.backend.packs() && absent.len() > 1;
        if joins_uploads {
            absent.sort_unstable_by_key(|(_, item)| (self.memory.block_size(item.into()), item.span.start));
        }
        let mut runs = BlockRuns::default();
        for (_, item) in absent {
            let Found::Absent(gap) = self.shard.find(item.span) else { continue };
            let id = self.create(gap, item);
            if joins_uploads && let Storage::Owned(block_id) = self.shard[id].storage {
                let block = self.memory.block_at(self.shard[id].on_device(item.span.start), block_id);
                self.output.ops.extend(runs.add(block, block_id));
            }
        }
        self.output.ops.extend(runs.finish());
    }

    fn create_packed(&mut self, pack: &mut Pack) {
        let mut packed = 0;
        pack.sort_as_listed();
        while pack.choose(|item| !stays_on_host(item, self.backend)) {
            let block = pack.allocate(self.memory);
            match block {
                Ok((block, _)) => {
                    self.output.ops.push(Op::Fresh { address: block.start, size: block.size() })
                }
                Err(NotCached { size }) => self.entered.missing.push(MissingBlock { size, item: None }),
            }
            for (item, address) in pack.members() {
                let Found::Absent(gap) = self.shard.find(item.span) else {
                    unreachable!("they are apart and absent")
                };
                let mut entry = Entry::new(item.span, item.base, self.backend.origin(item.name));
                entry.place(
                    address,
                    block.as_ref().map_or(Storage::Unallocated, |&(_, block_id)| Storage::Packed(block_id)),
                );
                self.insert(gap, Entry { marks: Marks::NEW, ..entry });
            }
            packed += pack.addresses.len();
        }
        if packed == pack.absent.len() {
            pack.absent.clear();
        }
    }

    #[inline(never)]
    fn look_up_the_rest(&mut self, maps: &Maps) -> Result<(), Retry> {
        for (index, item) in maps.items.iter().enumerate() {
            if self.entered.resolved[index].is_none() {
                let found = if item.span.is_empty() {
                    self.shard.pointee(item.span.start).map_err(Retry::Stop)?
                } else {
                    self.shard.overlapping(item.span).next()
                };
                match found {
                    Some(id) => {
                        self.entered.resolved[index] =
                            Some(count_and_copy(item, id, &mut self.shard[id], self.output, self.backend)?)
                    }
                    None => check_absence(item, self.backend)?,
                }
            }
        }
        Ok(())
    }

    /// Lists the pointers to attach: those that are themselves on the device.
    #[inline(never)]
    fn find_attachments(&mut self, maps: &Maps) -> Result<(), Retry> {
        if !self.entered.missing.is_empty() {
            return Ok(());
        }
        for (index, attach) in maps.attaches.iter().enumerate() {
            let pointer = match self.shard.locate(attach.pointer) {
                Location::Within(id) => self.shard.settled(id).map_err(Retry::Stop)?,
                Location::Absent if attach.when == Attaching::WithStorage => {
                    self.create_implied(attach, maps)
                }
                Location::Absent => continue,
                Location::Overlapping => {
                    self.shard.check_settled(attach.pointer).map_err(Retry::Stop)?;
                    continue;
                }
            };
            let pointee = match attach.pointee {
                Pointee::Item(item) => self.entered.resolved[item].map(|resolved| resolved.id),
                Pointee::At(address) => {
                    let found = self
                        .shard
                        .pointee(address)
                        .and_then(|found| found.map(|id| self.shard.settled(id)).transpose());
                    found.map_err(Retry::Stop)?
                }
            };
            let entry = &mut self.shard[pointer];
            if attach.when == Attaching::WithStorage && entry.is_implied() {
                let counted = count(pointer, entry, Count::Dynamic, self.output);
                self.entered.resolved.push(Some(Resolved::new(pointer, entry, counted)));
            }
            self.entered.attachments.push((index, pointer, pointee));
        }
        Ok(())
    }

    fn create_implied(&mut self, attach: &Attach, maps: &Maps) -> EntryId {
        let (name, modifiers) = match attach.pointee {
            Pointee::Item(item) => (maps.items[item].name, maps.items[item].modifiers & Modifiers::CLOSE),
            Pointee::At(_) => (SourceString::NONE, Modifiers::empty()),
        };
        let gap = self.shard.gap_at(attach.pointer.start);
        let id = self.create(
            gap,
            &MapItem {
                span: attach.pointer,
                base: attach.pointer.start,
                name,
                modifiers,
                is_mapped: true,
                argument: None,
            },
        );
        self.shard[id].state |= State::IMPLIED;
        id
    }

    #[inline(never)]
    fn undo(&mut self) {
        for &id in &self.output.touched {
            let entry = &mut self.shard[id];
            if entry.is_new() {
                self.shard.remove(id).release(self.memory);
            } else {
                (entry.counts, entry.marks) = (entry.counts.released(entry.marks), Marks::empty());
            }
        }
        self.output.clear();
    }
}

#[inline(never)]
fn has_absent(shard: &mut Shard, items: &[MapItem]) -> bool {
    items.iter().any(|item| item.needs_storage() && matches!(shard.find(item.span), Found::Absent(_)))
}

/// Raises the count of the entry in which an item lies. It copies if the entry is new, or the item says `always`.
///
/// ```c
/// #pragma omp target map(always, to: x)   // copies x although it is present
/// ```
#[inline(always)]
fn count_and_copy(
    item: &MapItem,
    id: EntryId,
    entry: &mut Entry,
    output: &mut RuleOutput,
    backend: &impl Backend,
) -> Result<Resolved, Retry> {
    entry.check_settled().map_err(Retry::Stop)?;
    if entry.is_new() && item.modifiers.intersects(Modifiers::PRESENT | Modifiers::CLOSE) {
        // `present` asks about the time before the construct.
        check_absence(item, backend)?;
        if entry.storage == Storage::Shared
            && item.needs_storage()
            && item.modifiers.contains(Modifiers::CLOSE)
        {
            return Err(Retry::CreateFirst);
        }
    }
    let mut counted = None;
    if item.is_mapped {
        counted = count(id, entry, Count::of(item.modifiers), output);
        if item.modifiers.contains(Modifiers::TO)
            && (entry.is_new() || item.modifiers.contains(Modifiers::ALWAYS))
        {
            output.copy(id, entry, item.span, Route::Upload);
        }
    }
    Ok(Resolved::new(id, entry, counted))
}

/// The entry for an item that is partly mapped. That is an error, unless the map is implicit.
///
/// ```c
/// #pragma omp target enter data map(to: a[0:50])
/// #pragma omp target map(a[0:100])   // an error: a mapping cannot grow
/// #pragma omp target                 // a use of the array `a` maps it implicitly, and gets a[0:50]
/// ```
#[cold]
fn overlap(shard: &Shard, item: &MapItem) -> Result<EntryId, Retry> {
    shard.check_settled(item.span).map_err(Retry::Stop)?;
    let mut earlier = shard.overlapping(item.span).filter(|&id| !shard[id].is_new());
    let first = earlier.next().ok_or(Retry::CreateFirst)?;

    // An implicit map takes just the part that is there, if the kernel can reach all of it from
    // one address. Storage that stays on the host needs no room to grow.
    let takes_part = item.modifiers.contains(Modifiers::IMPLICIT) || shard[first].storage == Storage::Shared;
    let misfit =
        if takes_part { earlier.find(|&id| shard[id].shift != shard[first].shift) } else { Some(first) };
    match misfit.map(|id| shard[id].summary()) {
        None => Ok(first),
        part if item.modifiers.contains(Modifiers::PRESENT) => {
            Err(MapError::NotPresent { item: *item, part }.into())
        }
        Some(earlier) => Err(MapError::Conflict { item: *item, earlier }.into()),
    }
}

#[inline]
fn stays_on_host(item: &MapItem, backend: &impl Backend) -> bool {
    backend.shares_host_memory() && !item.modifiers.contains(Modifiers::CLOSE)
}

/// Refuses a `present` item that was not mapped before the construct. Shared memory is always present.
///
/// ```c
/// #pragma omp target map(present, to: x)
/// ```
fn check_absence(item: &MapItem, backend: &impl Backend) -> Result<(), MapStop> {
    if item.modifiers.contains(Modifiers::PRESENT) && !stays_on_host(item, backend) {
        return Err(MapError::NotPresent { item: *item, part: None }.into());
    }
    Ok(())
}

/// Each entry is counted once, however many items it holds.
#[inline(always)]
fn count(id: EntryId, entry: &mut Entry, which: Count, output: &mut RuleOutput) -> Option<Count> {
    if entry.marks.contains(which.mark()) {
        return None;
    }
    entry.counts.raise(which);
    output.mark(id, entry, which.mark());
    Some(which)
}
