//! The rules for entering a `target` or data region (OpenMP 5.2, 5.8.3).

use omptarget_plugin::batch::{Op, Route};
use smallvec::SmallVec;

use super::backend::{Backend, Memory};
use super::entry::{Attachment, Entry, Marks, Storage};
use super::error::{MapError, Stop};
use super::plan::{Plan, Resolved};
use super::view::{EntryId, Found, Gap, View};
use crate::abi::{Attach, Attaching, Claim, Maps, Modifiers, Pointee, SourceString};
use crate::support::Span;

const POINTER: usize = size_of::<usize>();

#[inline]
pub(super) fn enter(
    view: &mut View,
    maps: &Maps,
    plan: &mut Plan,
    backend: &mut impl Backend,
) -> Result<(), Stop> {
    let mut entering = Entering { view, plan, backend, has_new: false, has_joined: false };
    if let Err(stop) = entering.find_all(maps).and_then(|()| entering.allocate()) {
        entering.undo();
        return Err(stop);
    }
    entering.count_and_copy(maps);
    for index in 0..entering.plan.links.len() {
        let (attach, pointer, pointee) = entering.plan.links[index];
        entering.attach(&maps.attaches[attach], pointer, pointee);
    }
    Ok(())
}

struct Entering<'e, 'v, 't, B> {
    view: &'e mut View<'v, 't>,
    plan: &'e mut Plan,
    backend: &'e mut B,
    has_new: bool,
    /// New entries have been merged, so those found earlier may be gone.
    has_joined: bool,
}

impl<B: Backend> Entering<'_, '_, '_, B> {
    /// Finds or creates an entry for everything. New entries have no memory yet.
    #[inline]
    fn find_all(&mut self, maps: &Maps) -> Result<(), Stop> {
        let mut has_lookups = false;
        loop {
            self.plan.found.clear();
            for claim in &maps.claims {
                let needs_storage = claim.is_mapped && !claim.span.is_empty();
                has_lookups |= !needs_storage;
                let found = if needs_storage { Some(self.storage_for(claim)?) } else { None };
                self.plan.found.push(found);
            }
            for attach in maps.attaches.iter().filter(|attach| attach.when == Attaching::WithStorage) {
                self.storage_for_pointer(attach, maps);
            }
            if !std::mem::take(&mut self.has_joined) {
                break;
            }
        }
        // Only now, so that a pointer finds what any item of the directive maps, in whatever order.
        for (index, claim) in maps.claims.iter().enumerate().filter(|_| has_lookups) {
            if self.plan.found[index].is_none() {
                self.plan.found[index] = self.look_up(claim)?;
            }
        }
        for (index, attach) in maps.attaches.iter().enumerate() {
            if self.has_new || attach.when != Attaching::IfNew {
                self.link(index, attach)?;
            }
        }
        Ok(())
    }

    /// `present` asks about the time before the construct. Shared memory is always there.
    #[inline]
    fn check_present(&self, claim: &Claim, was_mapped: bool) -> Result<(), Stop> {
        if was_mapped || !claim.modifiers.contains(Modifiers::PRESENT) || self.stays_on_host(claim) {
            return Ok(());
        }
        Err(MapError::NotPresent { claim: *claim, part: None }.into())
    }

    #[inline]
    fn stays_on_host(&self, claim: &Claim) -> bool {
        self.backend.shares_host_memory() && !claim.modifiers.contains(Modifiers::CLOSE)
    }

    #[inline]
    fn storage_for(&mut self, claim: &Claim) -> Result<EntryId, Stop> {
        let id = match self.view.find(claim.span) {
            Found::Within(id) => self.view.settled(id)?,
            Found::Absent(gap) => self.create(gap, claim.span, claim.base, claim.name),
            Found::Overlapping => self.overlap(claim)?,
        };
        if self.view[id].is_new() {
            self.check_present(claim, false)?;
            if claim.modifiers.contains(Modifiers::CLOSE) {
                self.view[id].marks |= Marks::CLOSE;
            }
        }
        Ok(id)
    }

    #[inline]
    fn create(&mut self, gap: Gap, span: Span, base: usize, name: SourceString) -> EntryId {
        let id = self.view.insert(gap, Entry::new(span, base, self.backend.origin(name)));
        self.plan.mark(self.view, id, Marks::NEW);
        self.has_new = true;
        id
    }

    #[cold]
    fn overlap(&mut self, claim: &Claim) -> Result<EntryId, Stop> {
        let met: SmallVec<[_; 8]> = self.view.overlapping(claim.span).collect();
        met.iter().try_for_each(|&id| self.view.settled::<Box<MapError>>(id).map(drop))?;
        let mut earlier = met.iter().copied().filter(|&id| !self.view[id].is_new());
        let Some(first) = earlier.next() else { return Ok(self.join(claim, &met)) };

        // An implicit map takes just the part that is there, if the kernel can reach all of it from
        // one address. Storage that stays on the host needs no room to grow.
        let is_shared = self.view[first].storage == Storage::Shared;
        let is_partial = claim.modifiers.contains(Modifiers::IMPLICIT) || is_shared;
        let misfit = if is_partial {
            earlier.find(|&id| self.view[id].shift != self.view[first].shift)
        } else {
            Some(first)
        };
        match misfit.map(|id| self.view[id].summary()) {
            None => Ok(first),
            part if claim.modifiers.contains(Modifiers::PRESENT) => {
                Err(MapError::NotPresent { claim: *claim, part }.into())
            }
            Some(earlier) => Err(MapError::Conflict { claim: *claim, earlier }.into()),
        }
    }

    /// Items of one directive that share bytes get one entry.
    fn join(&mut self, claim: &Claim, parts: &[EntryId]) -> EntryId {
        let (mut span, mut marks) = (claim.span, Marks::empty());
        for &id in parts {
            let position = self.plan.touched.iter().rposition(|&touched| touched == id);
            self.plan.touched.swap_remove(position.expect("a new entry is marked"));
            let part = self.view.remove(id);
            (span, marks) = (span.hull(part.host), marks | part.marks);
        }
        let Found::Absent(gap) = self.view.find(span) else { unreachable!("all that it met is removed") };
        let id = self.create(gap, span, claim.base, claim.name);
        self.view[id].marks |= marks;
        self.has_joined = true;
        id
    }

    #[inline]
    fn storage_for_pointer(&mut self, attach: &Attach, maps: &Maps) {
        if let Found::Absent(gap) = self.view.find(attach.pointer) {
            let claim =
                if let Pointee::Claim(claim) = attach.pointee { Some(&maps.claims[claim]) } else { None };
            let id = self.create(
                gap,
                attach.pointer,
                attach.pointer.start,
                claim.map_or(SourceString::NONE, |claim| claim.name),
            );
            self.view[id].is_implied = true;
            if claim.is_some_and(|claim| claim.modifiers.contains(Modifiers::CLOSE)) {
                self.view[id].marks |= Marks::CLOSE;
            }
        }
    }

    #[inline]
    fn look_up(&mut self, claim: &Claim) -> Result<Option<EntryId>, Stop> {
        let found = if claim.span.is_empty() {
            self.view.pointee(claim.span.start)?
        } else {
            self.view.overlapping(claim.span).next()
        };
        let found = found.map(|id| self.view.settled(id)).transpose()?;
        self.check_present(claim, found.is_some_and(|id| !self.view[id].is_new()))?;
        Ok(found)
    }

    /// Notes an attachment, if the pointer is on the device.
    #[inline]
    fn link(&mut self, index: usize, attach: &Attach) -> Result<(), Stop> {
        let Found::Within(pointer) = self.view.find(attach.pointer) else { return Ok(()) };
        let pointee = match attach.pointee {
            Pointee::Claim(claim) => self.plan.found[claim],
            Pointee::At(address) => {
                self.view.pointee(address)?.map(|id| self.view.settled(id)).transpose()?
            }
        };
        self.plan.links.push((index, self.view.settled(pointer)?, pointee));
        Ok(())
    }

    #[inline]
    fn allocate(&mut self) -> Result<(), Stop> {
        if !self.has_new {
            return Ok(());
        }
        let (mut memory, shares) = (self.backend.memory(), self.backend.shares_host_memory());
        // So far only new entries have marks.
        for &id in &self.plan.touched {
            let entry = &mut self.view[id];
            if !shares || entry.marks.contains(Marks::CLOSE) {
                let (host, origin) = (entry.host, entry.origin);
                let (address, receipt) =
                    memory.allocate(host).map_err(|fault| MapError::Allocation { host, origin, fault })?;
                (entry.shift, entry.storage) = (address.wrapping_sub(host.start), Storage::Owned(receipt));
            }
        }
        Ok(())
    }

    #[cold]
    fn undo(&mut self) {
        let mut memory = self.backend.memory();
        for id in self.plan.touched.drain(..) {
            self.view.remove(id).release(&mut memory);
        }
    }

    /// Each entry is counted once, however many items it holds.
    #[inline]
    fn count(&mut self, id: EntryId, count: Marks) {
        let entry = &mut self.view[id];
        if !entry.marks.contains(count) {
            if count == Marks::HOLD {
                entry.counts.hold = entry.counts.hold.saturating_add(1);
            } else {
                entry.counts.dynamic += 1;
            }
            self.plan.mark(self.view, id, count);
        }
    }

    #[inline]
    fn count_and_copy(&mut self, maps: &Maps) {
        self.plan.resolved.clear();
        for (index, claim) in maps.claims.iter().enumerate() {
            let found = self.plan.found[index];
            self.plan.resolved.push(
                found.map(|id| Resolved { shift: self.view[id].shift, anchor: self.view[id].host.start }),
            );
            let Some(id) = found.filter(|_| claim.is_mapped) else { continue };
            self.count(id, Marks::count_of(claim.modifiers));
            let is_due = self.view[id].is_new() || claim.modifiers.contains(Modifiers::ALWAYS);
            if is_due && claim.modifiers.contains(Modifiers::TO) && !claim.span.is_empty() {
                self.plan.copy(self.view, id, claim.span, Route::Upload);
            }
        }
    }

    #[inline]
    fn attach(&mut self, attach: &Attach, pointer: EntryId, pointee: Option<EntryId>) {
        if attach.when == Attaching::WithStorage && self.view[pointer].is_implied {
            self.count(pointer, Marks::DYNAMIC);
        }
        let is_due = match (attach.when, pointee) {
            (Attaching::WithStorage, _) | (Attaching::Always, Some(_)) => true,
            (Attaching::IfNew, Some(pointee)) => self.view[pointee].is_new() || self.view[pointer].is_new(),
            (_, None) => false,
        };
        if !is_due || !self.view[pointer].has_own_bytes() {
            return;
        }
        let Span { start, end } = attach.pointer;
        let value = pointee.map_or(attach.value, |pointee| self.view[pointee].on_device(attach.value));
        let attachments = self.view.attachments_mut(pointer);
        if pointee.is_none() {
            // It points to nothing that is mapped, so it keeps its value and is an ordinary pointer again.
            attachments.remove(start);
        } else if attachments.insert(start, Attachment { size: end - start, value })
            == Some(Attachment { size: POINTER, value })
        {
            return;
        }
        let entry = &self.view[pointer];
        self.plan.ops.push(Op::Store { address: entry.on_device(start), value });
        self.plan.copy_bytes(entry, Span { start: start + POINTER, end }, Route::Upload);
        self.plan.mark(self.view, pointer, Marks::ATTACHED);
    }
}
