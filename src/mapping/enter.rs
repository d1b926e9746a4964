//! The rules for entering a `target` or data region (OpenMP 5.2, 5.8.3).
//!
//! Counts are raised and memory is taken as each item is met, in one pass. If the construct then
//! has to stop, all of that is undone before the table is unlocked. Copies are only listed.

use omptarget_plugin::batch::{Op, Route};

use super::backend::{Backend, Memory};
use super::entry::{Attachment, Entry, Marks, Storage};
use super::error::{MapError, Stop};
use super::pack::Pack;
use super::plan::{Entered, Resolved, Steps};
use super::view::{Bookmark, EntryId, Found, Gap, View};
use crate::abi::{Attach, Attaching, Claim, Maps, Modifiers, Pointee, SourceString};
use crate::support::Span;

const POINTER: usize = size_of::<usize>();

#[inline]
pub(super) fn enter<B: Backend>(
    view: &mut View,
    maps: &Maps,
    entered: &mut Entered,
    steps: &mut Steps,
    backend: &mut B,
) -> Result<(), Stop> {
    let mut entering = Entering { view, entered, steps, backend, memory: None, has_new: false };
    let mut creates_first = entering.backend.packs();
    loop {
        entering.entered.resolved.clear();
        entering.entered.held.clear();
        let prepared = if creates_first { entering.create_joined(maps) } else { Ok(()) };
        let Err(snag) = prepared.and_then(|()| entering.map_all(maps)) else { break };
        entering.undo();
        match snag {
            Snag::Stop(stop) => return Err(stop),
            Snag::Entangled => creates_first = true,
        }
    }
    for index in 0..entering.entered.links.len() {
        entering.attach(maps, entering.entered.links[index]);
    }
    Ok(())
}

enum Snag {
    Stop(Stop),
    /// An item needs more of an entry than an earlier item of the same directive has just made it.
    Entangled,
}

impl<E: Into<Stop>> From<E> for Snag {
    #[inline]
    fn from(stop: E) -> Self {
        Self::Stop(stop.into())
    }
}

struct Entering<'e, 'v, 't, B: Backend> {
    view: &'e mut View<'v, 't>,
    entered: &'e mut Entered,
    steps: &'e mut Steps,
    backend: &'e mut B,
    memory: Option<B::Memory>,
    has_new: bool,
}

#[inline]
fn needs_storage(claim: &Claim) -> bool {
    claim.is_mapped && !claim.span.is_empty()
}

impl<B: Backend> Entering<'_, '_, '_, B> {
    #[inline(always)]
    fn map_all(&mut self, maps: &Maps) -> Result<(), Snag> {
        let mut has_unresolved = false;
        for claim in &maps.claims {
            let found = match self.view.find(claim.span) {
                Found::Within(id) => Some(id),
                _ if !needs_storage(claim) => None,
                Found::Absent(gap) => Some(self.create(gap, claim)?),
                Found::Overlapping => Some(self.overlap(claim)?),
            };
            has_unresolved |= found.is_none();
            let resolved = found.map(|id| self.take(claim, id)).transpose()?;
            self.entered.resolved.push(resolved);
        }
        // Only now, so that a pointer finds what any item of the directive maps, in whatever order.
        if has_unresolved {
            self.look_up_the_rest(maps)?;
        }
        self.entered.links.clear();
        if self.has_new || maps.attaches_regardless {
            self.link_all(maps)?;
        }
        Ok(())
    }

    /// Counts the entry for a claim that lies in it, and copies if that is due.
    #[inline(always)]
    fn take(&mut self, claim: &Claim, id: EntryId) -> Result<Resolved, Snag> {
        let entry = &mut self.view[id];
        if entry.is_in_transit {
            return Err(Stop::Wait.into());
        }
        if entry.is_new() && claim.modifiers.intersects(Modifiers::PRESENT | Modifiers::CLOSE) {
            // `present` asks about the time before the construct.
            check_absence(claim, self.backend)?;
            if entry.storage == Storage::Shared
                && needs_storage(claim)
                && claim.modifiers.contains(Modifiers::CLOSE)
            {
                return Err(Snag::Entangled);
            }
        }
        if claim.is_mapped {
            count(id, entry, Marks::count_of(claim.modifiers), self.entered, self.steps);
            if claim.modifiers.contains(Modifiers::TO)
                && (entry.is_new() || claim.modifiers.contains(Modifiers::ALWAYS))
            {
                self.steps.copy(id, entry, claim.span, Route::Upload);
            }
        }
        Ok(Resolved { entry: Bookmark::new(id, entry), shift: entry.shift })
    }

    #[inline(always)]
    fn create(&mut self, gap: Gap, claim: &Claim) -> Result<EntryId, Snag> {
        let (host, origin) = (claim.span, self.backend.origin(claim.name));
        let mut entry = Entry::new(host, claim.base, origin);
        if !stays_on_host(claim, self.backend) {
            let allocated = self.memory.get_or_insert_with(|| self.backend.memory()).allocate(host);
            entry.own(allocated.map_err(|fault| match check_absence(claim, self.backend) {
                Ok(()) => MapError::Allocation { host, origin, fault }.into(),
                Err(absent) => absent,
            })?);
        }
        Ok(self.insert(gap, entry))
    }

    #[inline(always)]
    fn insert(&mut self, gap: Gap, entry: Entry) -> EntryId {
        let id = self.view.insert(gap, Entry { marks: Marks::NEW, ..entry });
        self.steps.touched.push(id);
        self.has_new = true;
        id
    }

    #[cold]
    fn overlap(&self, claim: &Claim) -> Result<EntryId, Snag> {
        let view = &*self.view;
        view.overlapping(claim.span).try_for_each(|id| view.settled(id).map(drop).map_err(Snag::Stop))?;
        let mut earlier = view.overlapping(claim.span).filter(|&id| !view[id].is_new());
        let first = earlier.next().ok_or(Snag::Entangled)?;

        // An implicit map takes just the part that is there, if the kernel can reach all of it from
        // one address. Storage that stays on the host needs no room to grow.
        let takes_part =
            claim.modifiers.contains(Modifiers::IMPLICIT) || view[first].storage == Storage::Shared;
        let misfit =
            if takes_part { earlier.find(|&id| view[id].shift != view[first].shift) } else { Some(first) };
        match misfit.map(|id| view[id].summary()) {
            None => Ok(first),
            part if claim.modifiers.contains(Modifiers::PRESENT) => {
                Err(MapError::NotPresent { claim: *claim, part }.into())
            }
            Some(earlier) => Err(MapError::Conflict { claim: *claim, earlier }.into()),
        }
    }

    /// Makes the directive's entries before any item is met, so that items which share bytes get one
    /// entry, and small ones can share a block.
    #[inline(never)]
    fn create_joined(&mut self, maps: &Maps) -> Result<(), Snag> {
        let mut pack = std::mem::take(&mut self.entered.pack);
        let is_absent =
            |claim: &&Claim| needs_storage(claim) && matches!(self.view.find(claim.span), Found::Absent(_));
        pack.join(maps.claims.iter().filter(is_absent));
        if self.backend.packs() {
            self.create_packed(&mut pack);
        }
        let created = pack.absent.iter().try_for_each(|claim| match self.view.find(claim.span) {
            Found::Absent(gap) => self.create(gap, claim).map(drop),
            _ => Ok(()),
        });
        self.entered.pack = pack;
        created
    }

    /// What it finds no room for is left absent, so that the error can name a variable.
    fn create_packed(&mut self, pack: &mut Pack) {
        while pack.choose(|claim| !stays_on_host(claim, self.backend)) {
            let memory = self.memory.get_or_insert_with(|| self.backend.memory());
            let Ok((block, receipt)) = memory.allocate_pack(&pack.hosts, &mut pack.addresses) else { return };
            self.steps.ops.push(Op::Fresh { address: block.start, size: block.size() });
            for (claim, address) in pack.members() {
                let Found::Absent(gap) = self.view.find(claim.span) else {
                    unreachable!("they are apart and absent")
                };
                let mut entry = Entry::new(claim.span, claim.base, self.backend.origin(claim.name));
                entry.own((address, receipt));
                self.insert(gap, entry);
            }
        }
    }

    fn look_up_the_rest(&mut self, maps: &Maps) -> Result<(), Snag> {
        for (index, claim) in maps.claims.iter().enumerate() {
            if self.entered.resolved[index].is_none() {
                let found = if claim.span.is_empty() {
                    self.view.pointee(claim.span.start).map_err(Snag::Stop)?
                } else {
                    self.view.overlapping(claim.span).next()
                };
                match found {
                    Some(id) => self.entered.resolved[index] = Some(self.take(claim, id)?),
                    None => check_absence(claim, self.backend)?,
                }
            }
        }
        Ok(())
    }

    /// Notes the attachments whose pointers are on the device.
    fn link_all(&mut self, maps: &Maps) -> Result<(), Snag> {
        for (index, attach) in maps.attaches.iter().enumerate() {
            let pointer = match self.view.find(attach.pointer) {
                Found::Within(id) => self.view.settled(id).map_err(Snag::Stop)?,
                Found::Absent(gap) if attach.when == Attaching::WithStorage => {
                    self.create_implied(gap, attach, maps)?
                }
                _ => continue,
            };
            let pointee = match attach.pointee {
                Pointee::Claim(claim) => self.entered.resolved[claim].map(|resolved| resolved.entry.id()),
                Pointee::At(address) => {
                    let found = self
                        .view
                        .pointee(address)
                        .and_then(|found| found.map(|id| self.view.settled(id)).transpose());
                    found.map_err(Snag::Stop)?
                }
            };
            let entry = &mut self.view[pointer];
            if attach.when == Attaching::WithStorage && entry.is_implied {
                count(pointer, entry, Marks::DYNAMIC, self.entered, self.steps);
            }
            self.entered.links.push((index, pointer, pointee));
        }
        Ok(())
    }

    fn create_implied(&mut self, gap: Gap, attach: &Attach, maps: &Maps) -> Result<EntryId, Snag> {
        let (name, modifiers) = match attach.pointee {
            Pointee::Claim(claim) => {
                (maps.claims[claim].name, maps.claims[claim].modifiers & Modifiers::CLOSE)
            }
            Pointee::At(_) => (SourceString::NONE, Modifiers::empty()),
        };
        let id = self.create(
            gap,
            &Claim { span: attach.pointer, base: attach.pointer.start, name, modifiers, is_mapped: true },
        )?;
        self.view[id].is_implied = true;
        Ok(id)
    }

    #[cold]
    fn undo(&mut self) {
        for id in std::mem::take(&mut self.steps.touched) {
            let entry = &mut self.view[id];
            if entry.is_new() {
                self.view.remove(id).release(self.memory.get_or_insert_with(|| self.backend.memory()));
            } else {
                (entry.counts, entry.marks) = (entry.counts.released(entry.marks), Marks::empty());
            }
        }
        self.steps.clear();
    }

    /// This comes last, when nothing can stop the construct, and after the copies that it must outlast.
    fn attach(&mut self, maps: &Maps, (index, pointer, pointee): (usize, EntryId, Option<EntryId>)) {
        let attach = &maps.attaches[index];
        let pointee = pointee.map(|id| &self.view[id]);
        let is_due = match (attach.when, pointee) {
            (Attaching::WithStorage, _) | (Attaching::Always, Some(_)) => true,
            (Attaching::IfNew, Some(pointee)) => pointee.is_new() || self.view[pointer].is_new(),
            (_, None) => false,
        };
        let translated = pointee.map(|pointee| pointee.on_device(attach.value));
        if !is_due || !self.view[pointer].has_own_bytes() {
            return;
        }
        let Span { start, end } = attach.pointer;
        let attachments = self.view.attachments_mut(pointer);
        if let Some(value) = translated {
            let earlier = attachments.insert(start, Attachment { size: end - start, value });
            if earlier == Some(Attachment { size: POINTER, value }) {
                return;
            }
        } else {
            // It points to nothing that is mapped, so it keeps its value and is an ordinary pointer again.
            attachments.remove(start);
        }
        let entry = &mut self.view[pointer];
        self.steps
            .ops
            .push(Op::Store { address: entry.on_device(start), value: translated.unwrap_or(attach.value) });
        self.steps.copy_bytes(entry, Span { start: start + POINTER, end }, Route::Upload);
        self.steps.mark(pointer, entry, Marks::ATTACHED);
    }
}

#[inline]
fn stays_on_host(claim: &Claim, backend: &impl Backend) -> bool {
    backend.shares_host_memory() && !claim.modifiers.contains(Modifiers::CLOSE)
}

/// Refuses a `present` claim that was not mapped before the construct. Shared memory is always there.
fn check_absence(claim: &Claim, backend: &impl Backend) -> Result<(), Stop> {
    if claim.modifiers.contains(Modifiers::PRESENT) && !stays_on_host(claim, backend) {
        return Err(MapError::NotPresent { claim: *claim, part: None }.into());
    }
    Ok(())
}

/// Each entry is counted once, however many items it holds.
#[inline(always)]
fn count(id: EntryId, entry: &mut Entry, which: Marks, entered: &mut Entered, steps: &mut Steps) {
    if !entry.marks.contains(which) {
        if which == Marks::HOLD {
            entry.counts.hold = entry.counts.hold.saturating_add(1);
        } else {
            entry.counts.dynamic += 1;
        }
        entered.held.push((Bookmark::new(id, entry), which));
        steps.mark(id, entry, which);
    }
}
