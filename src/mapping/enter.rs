//! The rules for entering a `target` or data region (OpenMP 5.2, 5.8.3).
//!
//! Counts are raised and memory is taken as each item is met, in one pass. If the construct then
//! has to stop, all of that is undone before the table is unlocked. Copies are only listed.
//!
//! The plugin's allocator is too slow to be called under the lock. So if the cache lacks blocks, the pass
//! lists them in `Entered::missing` and is undone. The caller then gets those blocks, and tries again.

use omptarget_plugin::batch::{Op, Route};

use super::attach::attach;
use super::backend::{Backend, Memory, NotCached};
use super::entry::{Count, Entry, EntryId, Marks, Storage};
use super::error::{MapError, MapStop};
use super::pack::{BlockRuns, Pack};
use super::plan::{Entered, MissingBlock, Resolved, Steps};
use super::shard::{Found, Shard};
use crate::abi::{Attach, Attaching, Claim, Maps, Modifiers, Phase, Pointee, SourceString};
use crate::support::Cursor;

#[inline(always)]
pub(super) fn enter<B: Backend>(
    shard: &mut Shard,
    maps: &Maps,
    phase: Phase,
    entered: &mut Entered,
    steps: &mut Steps,
    backend: &mut B,
) -> Result<(), MapStop> {
    let mut memory = backend.memory();
    let mut entering = Entering { shard, entered, steps, backend, memory: &mut memory, has_new: false };
    let mut creates_first = entering.backend.packs();
    loop {
        entering.entered.resolved.clear();
        if creates_first {
            entering.aside(|entering| entering.create_joined(maps, phase));
        }
        let outcome = entering.map_all(maps);
        if outcome.is_ok() && entering.entered.missing.is_empty() {
            break;
        }
        entering.aside(|entering| entering.undo());
        let Err(snag) = outcome else { return Ok(()) };
        entering.entered.missing.clear();
        match snag {
            Snag::Stop(stop) => return Err(stop),
            Snag::Entangled => creates_first = true,
        }
    }
    // This comes last, when nothing can stop the construct, and after the copies that it must outlast.
    for &(index, pointer, pointee) in &entered.links {
        attach(shard, steps, &maps.attaches[index], pointer, pointee);
    }
    (entered.is_leased, entered.epoch) = (false, shard.epoch());
    Ok(())
}

enum Snag {
    Stop(MapStop),
    /// An item needs more of an entry than an earlier item of the same directive has just made it.
    Entangled,
}

impl<E: Into<MapStop>> From<E> for Snag {
    #[inline]
    fn from(stop: E) -> Self {
        Self::Stop(stop.into())
    }
}

struct Entering<'e, B: Backend> {
    shard: &'e mut Shard,
    entered: &'e mut Entered,
    steps: &'e mut Steps,
    backend: &'e mut B,
    memory: &'e mut B::Memory,
    has_new: bool,
}

impl<B: Backend> Entering<'_, B> {
    /// Takes a step that is not inlined on a copy, so that `self` can stay in registers.
    #[inline(always)]
    fn aside<R>(&mut self, step: impl FnOnce(&mut Entering<B>) -> R) -> R {
        let Self { shard, entered, steps, backend, memory, has_new } = self;
        let mut copy =
            Entering { shard, entered, steps, backend: *backend, memory: *memory, has_new: *has_new };
        let result = step(&mut copy);
        *has_new = copy.has_new;
        result
    }

    #[inline(always)]
    fn map_all(&mut self, maps: &Maps) -> Result<(), Snag> {
        let mut has_unresolved = false;
        for claim in &maps.claims {
            let id = match self.shard.find(claim.span) {
                Found::Within(id) => id,
                _ if !claim.needs_storage() => {
                    has_unresolved = true;
                    self.entered.resolved.push(None);
                    continue;
                }
                Found::Absent(gap) => {
                    // Taken before it is stored, while all is known about it.
                    let (id, mut entry) = (self.shard.next_id(), self.new_entry(claim));
                    let taken = take(claim, id, &mut entry, self.steps, self.backend);
                    self.insert(gap, entry);
                    self.entered.resolved.push(Some(taken?));
                    continue;
                }
                Found::Overlapping => overlap(self.shard, claim)?,
            };
            let resolved = take(claim, id, &mut self.shard[id], self.steps, self.backend)?;
            self.entered.resolved.push(Some(resolved));
        }
        // Only now, so that a pointer finds what any item of the directive maps, in whatever order.
        if has_unresolved {
            self.aside(|entering| entering.look_up_the_rest(maps))?;
        }
        self.entered.links.clear();
        if !maps.attaches.is_empty() && (self.has_new || maps.attaches_regardless) {
            self.aside(|entering| entering.link_all(maps))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn new_entry(&mut self, claim: &Claim) -> Entry {
        let (host, origin) = (claim.span, self.backend.origin(claim.name));
        let mut entry = Entry { marks: Marks::NEW, ..Entry::new(host, claim.base, origin) };
        if !stays_on_host(claim, self.backend) {
            match self.memory.allocate(host) {
                Ok((address, receipt)) => entry.place(address, Storage::Owned(receipt)),
                Err(NotCached { size }) => {
                    entry.storage = Storage::Unallocated;
                    self.entered.missing.push(MissingBlock { size, item: Some((host, origin)) });
                }
            }
        }
        entry
    }

    fn create(&mut self, gap: Cursor, claim: &Claim) -> EntryId {
        let entry = self.new_entry(claim);
        self.insert(gap, entry)
    }

    #[inline(always)]
    fn insert(&mut self, gap: Cursor, entry: Entry) -> EntryId {
        let id = self.shard.insert(gap, entry);
        self.steps.touched.push(id);
        self.has_new = true;
        id
    }

    /// Makes the directive's entries before any item is met, so that items which share bytes get one
    /// entry, and small ones can be copied together.
    #[inline(never)]
    fn create_joined(&mut self, maps: &Maps, phase: Phase) {
        let mut pack = std::mem::take(&mut self.entered.pack);
        let mut keeps_member = false;
        pack.join(maps.claims.iter().filter(|claim| {
            claim.needs_storage()
                && match self.shard.find(claim.span) {
                    Found::Within(id) => {
                        keeps_member |= matches!(self.shard[id].storage, Storage::Packed(_));
                        false
                    }
                    found => matches!(found, Found::Absent(_)),
                }
        }));
        // A pack is free only when all its members are, so it is for items that end together. Those of a
        // region do, unless a data directive maps one while the kernel runs.
        self.shard.packs_are_outlived |= keeps_member && phase == Phase::Enter;
        if self.backend.packs()
            && phase == Phase::Region
            && !self.shard.packs_are_outlived
            && !self.entered.avoids_packs
        {
            self.create_packed(&mut pack);
        }
        self.create_apart(&mut pack.absent);
        self.entered.pack = pack;
    }

    /// Gives each claim that is still absent a block of its own. Small blocks of one size mostly lie side by
    /// side, and such a run can be uploaded in one copy.
    fn create_apart(&mut self, absent: &mut [Claim]) {
        let joins_uploads = self.backend.packs();
        if joins_uploads {
            absent.sort_unstable_by_key(|claim| (self.memory.block_size(claim.span), claim.span.start));
        }
        let mut runs = BlockRuns::default();
        for claim in absent {
            let Found::Absent(gap) = self.shard.find(claim.span) else { continue };
            let id = self.create(gap, claim);
            if joins_uploads && let Storage::Owned(receipt) = self.shard[id].storage {
                let block = self.memory.block_at(self.shard[id].on_device(claim.span.start), receipt);
                self.steps.ops.extend(runs.add(block, receipt));
            }
        }
        self.steps.ops.extend(runs.finish());
    }

    fn create_packed(&mut self, pack: &mut Pack) {
        while pack.choose(|claim| !stays_on_host(claim, self.backend)) {
            let block = self.memory.allocate_pack(&pack.hosts, &mut pack.addresses);
            match block {
                Ok((block, _)) => self.steps.ops.push(Op::Fresh { address: block.start, size: block.size() }),
                Err(NotCached { size }) => self.entered.missing.push(MissingBlock { size, item: None }),
            }
            for (claim, address) in pack.members() {
                let Found::Absent(gap) = self.shard.find(claim.span) else {
                    unreachable!("they are apart and absent")
                };
                let mut entry = Entry::new(claim.span, claim.base, self.backend.origin(claim.name));
                entry.place(
                    address,
                    block.as_ref().map_or(Storage::Unallocated, |&(_, receipt)| Storage::Packed(receipt)),
                );
                self.insert(gap, Entry { marks: Marks::NEW, ..entry });
            }
        }
    }

    #[inline(never)]
    fn look_up_the_rest(&mut self, maps: &Maps) -> Result<(), Snag> {
        for (index, claim) in maps.claims.iter().enumerate() {
            if self.entered.resolved[index].is_none() {
                let found = if claim.span.is_empty() {
                    self.shard.pointee(claim.span.start).map_err(Snag::Stop)?
                } else {
                    self.shard.overlapping(claim.span).next()
                };
                match found {
                    Some(id) => {
                        self.entered.resolved[index] =
                            Some(take(claim, id, &mut self.shard[id], self.steps, self.backend)?)
                    }
                    None => check_absence(claim, self.backend)?,
                }
            }
        }
        Ok(())
    }

    /// Notes the attachments whose pointers are on the device.
    #[inline(never)]
    fn link_all(&mut self, maps: &Maps) -> Result<(), Snag> {
        for (index, attach) in maps.attaches.iter().enumerate() {
            let pointer = match self.shard.find(attach.pointer) {
                Found::Within(id) => self.shard.settled(id).map_err(Snag::Stop)?,
                Found::Absent(gap) if attach.when == Attaching::WithStorage => {
                    self.create_implied(gap, attach, maps)
                }
                Found::Absent(_) => continue,
                Found::Overlapping => {
                    self.shard.check_settled(attach.pointer).map_err(Snag::Stop)?;
                    continue;
                }
            };
            let pointee = match attach.pointee {
                Pointee::Claim(claim) => self.entered.resolved[claim].map(|resolved| resolved.id),
                Pointee::At(address) => {
                    let found = self
                        .shard
                        .pointee(address)
                        .and_then(|found| found.map(|id| self.shard.settled(id)).transpose());
                    found.map_err(Snag::Stop)?
                }
            };
            let entry = &mut self.shard[pointer];
            if attach.when == Attaching::WithStorage && entry.is_implied {
                let counted = count(pointer, entry, Count::Dynamic, self.steps);
                self.entered.resolved.push(Some(Resolved::new(pointer, entry, counted)));
            }
            self.entered.links.push((index, pointer, pointee));
        }
        Ok(())
    }

    fn create_implied(&mut self, gap: Cursor, attach: &Attach, maps: &Maps) -> EntryId {
        let (name, modifiers) = match attach.pointee {
            Pointee::Claim(claim) => {
                (maps.claims[claim].name, maps.claims[claim].modifiers & Modifiers::CLOSE)
            }
            Pointee::At(_) => (SourceString::NONE, Modifiers::empty()),
        };
        let id = self.create(
            gap,
            &Claim {
                span: attach.pointer,
                base: attach.pointer.start,
                name,
                modifiers,
                is_mapped: true,
                argument: None,
            },
        );
        self.shard[id].is_implied = true;
        id
    }

    #[cold]
    fn undo(&mut self) {
        for id in std::mem::take(&mut self.steps.touched) {
            let entry = &mut self.shard[id];
            if entry.is_new() {
                self.shard.remove(id).release(self.memory);
            } else {
                (entry.counts, entry.marks) = (entry.counts.released(entry.marks), Marks::empty());
            }
        }
        self.steps.clear();
    }
}

/// Counts the entry for a claim that lies in it, and copies if that is due.
#[inline(always)]
fn take(
    claim: &Claim,
    id: EntryId,
    entry: &mut Entry,
    steps: &mut Steps,
    backend: &impl Backend,
) -> Result<Resolved, Snag> {
    entry.check_settled().map_err(Snag::Stop)?;
    if entry.is_new() && claim.modifiers.intersects(Modifiers::PRESENT | Modifiers::CLOSE) {
        // `present` asks about the time before the construct.
        check_absence(claim, backend)?;
        if entry.storage == Storage::Shared
            && claim.needs_storage()
            && claim.modifiers.contains(Modifiers::CLOSE)
        {
            return Err(Snag::Entangled);
        }
    }
    let mut counted = None;
    if claim.is_mapped {
        counted = count(id, entry, Count::of(claim.modifiers), steps);
        if claim.modifiers.contains(Modifiers::TO)
            && (entry.is_new() || claim.modifiers.contains(Modifiers::ALWAYS))
        {
            steps.copy(id, entry, claim.span, Route::Upload);
        }
    }
    Ok(Resolved::new(id, entry, counted))
}

/// The entry for a claim that is partly mapped.
#[cold]
fn overlap(shard: &Shard, claim: &Claim) -> Result<EntryId, Snag> {
    shard.check_settled(claim.span).map_err(Snag::Stop)?;
    let mut earlier = shard.overlapping(claim.span).filter(|&id| !shard[id].is_new());
    let first = earlier.next().ok_or(Snag::Entangled)?;

    // An implicit map takes just the part that is there, if the kernel can reach all of it from
    // one address. Storage that stays on the host needs no room to grow.
    let takes_part = claim.modifiers.contains(Modifiers::IMPLICIT) || shard[first].storage == Storage::Shared;
    let misfit =
        if takes_part { earlier.find(|&id| shard[id].shift != shard[first].shift) } else { Some(first) };
    match misfit.map(|id| shard[id].summary()) {
        None => Ok(first),
        part if claim.modifiers.contains(Modifiers::PRESENT) => {
            Err(MapError::NotPresent { claim: *claim, part }.into())
        }
        Some(earlier) => Err(MapError::Conflict { claim: *claim, earlier }.into()),
    }
}

#[inline]
fn stays_on_host(claim: &Claim, backend: &impl Backend) -> bool {
    backend.shares_host_memory() && !claim.modifiers.contains(Modifiers::CLOSE)
}

/// Refuses a `present` claim that was not mapped before the construct. Shared memory is always there.
fn check_absence(claim: &Claim, backend: &impl Backend) -> Result<(), MapStop> {
    if claim.modifiers.contains(Modifiers::PRESENT) && !stays_on_host(claim, backend) {
        return Err(MapError::NotPresent { claim: *claim, part: None }.into());
    }
    Ok(())
}

/// Each entry is counted once, however many items it holds.
#[inline(always)]
fn count(id: EntryId, entry: &mut Entry, which: Count, steps: &mut Steps) -> Option<Count> {
    if entry.marks.contains(which.mark()) {
        return None;
    }
    entry.counts.raise(which);
    steps.mark(id, entry, which.mark());
    Some(which)
}
