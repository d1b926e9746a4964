//! Applies the rules so that a change of count and its copies are one step to every other thread.
//!
//! Short copies run under the segments' locks. For the others, the entries are reserved and the
//! locks let go. A construct that needs a reserved entry backs out whole and waits, holding
//! nothing, so constructs cannot deadlock.

use std::convert::Infallible;
use std::slice;

use super::ahead::{self, Copies};
use super::backend::{Backend, Memory};
use super::changes::{note_released, note_touched};
use super::entry::{Counts, Entry, Fixed, Marks, Storage};
use super::error::{AssociationError, MapError, Stop};
use super::partition::{Footprint, Guards, Partition};
use super::pieces::Absence;
use super::plan::{Entered, Plan, Reservation, Steps};
use super::view::{Bookmark, EntryId, Reach, View};
use super::{enter, exit, fixed, update};
use crate::abi::{Maps, Pointee};
use crate::observe::Origin;
use crate::observe::event::{Fate, Mapping};
use crate::support::Span;
use crate::support::sync::atomic::{AtomicBool, Ordering};
use crate::support::sync::{Condvar, Guard, Mutex, Rank};

/// The most bytes that are copied under a lock: some tens of microseconds.
const SHORT_COPY: usize = 1 << 20;

pub struct Table {
    partition: Partition,
    reach: Reach,
    progress: Mutex<Progress>,
    has_progressed: Condvar,
    /// A `fork` waits for the reservations to end, so no more are made.
    is_draining: AtomicBool,
    /// Some thread has had to wait for another's copy.
    is_contended: AtomicBool,
}

#[derive(Default)]
struct Progress {
    /// How often reservations have ended.
    steps: u64,
    waiters: usize,
}

/// A table in which nothing is half done, held so across a `fork`.
pub struct Frozen<'t> {
    _segments: Guards<'t>,
    _progress: Guard<'t, Progress>,
}

impl Footprint for Maps {
    #[inline]
    fn for_each(&self, mut visit: impl FnMut(Span)) {
        self.claims.iter().for_each(|claim| visit(claim.span));
        self.sections.iter().for_each(|section| visit(section.claim.span));
        for attach in &self.attaches {
            visit(attach.pointer);
            if let Pointee::At(address) = attach.pointee {
                visit(Span::at(address));
            }
        }
    }
}

impl Footprint for Vec<Reservation> {
    fn for_each(&self, mut visit: impl FnMut(Span)) {
        self.iter().for_each(|reservation| visit(Span::at(reservation.entry.start)));
    }
}

impl Footprint for Entered {
    #[inline]
    fn for_each(&self, mut visit: impl FnMut(Span)) {
        self.held.iter().for_each(|(entry, _)| visit(Span::at(entry.start)));
    }
}

#[inline]
fn absence(backend: &impl Backend) -> Absence {
    if backend.shares_host_memory() { Absence::Shared } else { Absence::NotPresent }
}

impl Table {
    pub fn new(device: u8) -> Self {
        Self {
            partition: Partition::new(device),
            reach: Reach::new(),
            progress: Mutex::new(Rank::Table(device, u8::MAX), Progress::default()),
            has_progressed: Condvar::new(),
            is_draining: AtomicBool::new(false),
            is_contended: AtomicBool::new(false),
        }
    }

    /// Maps, copies in and attaches. `plan` can then translate each claim.
    #[inline(never)]
    pub fn enter(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        let Plan { entered, steps } = plan;
        self.change(maps, steps, backend, |view, steps, backend| {
            enter::enter(view, maps, entered, steps, backend)
                .map(|()| note_touched(view, steps, Fate::Raised, backend))
        })
    }

    /// Undoes a `target` region's `enter`, whose `maps` and `plan` these still are.
    #[inline(never)]
    pub fn end_region(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        let Plan { entered, steps } = plan;
        self.change(entered, steps, backend, |view, steps, backend| {
            exit::end_region(view, maps, entered, steps)?;
            note_released(view, entered, backend);
            note_touched(view, steps, Fate::Lowered, backend);
            Ok(())
        })
    }

    /// As `enter` for a `target` region, but if it can it makes no copy and plans those of the region's
    /// end too, so that all can go in one batch with the kernel. What the region creates stays hidden
    /// from other threads until `end_ahead`, so this is not done once threads have been seen to share data.
    pub fn enter_ahead(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<Copies, Box<MapError>> {
        if self.is_contended.load(Ordering::Relaxed) || self.is_draining.load(Ordering::Relaxed) {
            return self.enter(maps, plan, backend).map(|()| Copies::Made);
        }
        let Plan { entered, steps } = plan;
        let copies = self.with_view(maps, |view| {
            steps.clear();
            enter::enter(view, maps, entered, steps, backend)?;
            let copies = ahead::plan(view, maps, entered, steps);
            reserve(view, steps);
            Ok(copies)
        })?;
        if copies == Copies::Made {
            self.copy_unlocked(steps, backend)?;
        }
        Ok(copies)
    }

    /// Ends a region whose copies were `Planned`, and have been made.
    pub fn end_ahead(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        if !plan.steps.reservations.is_empty() {
            self.end_reservations(&mut plan.steps, backend);
        }
        plan.entered.foreseen.iter().for_each(|&claim| plan.entered.resolved[claim] = None);
        if plan.entered.held.is_empty() { Ok(()) } else { self.end_region(maps, plan, backend) }
    }

    /// Releases, copies out and unmaps.
    #[inline(never)]
    pub fn exit(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        self.change(maps, &mut plan.steps, backend, |view, steps, backend| {
            exit::exit(view, maps, steps, absence(backend))
                .map(|()| note_touched(view, steps, Fate::Lowered, backend))
        })
    }

    #[inline]
    pub fn update(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        self.change(maps, &mut plan.steps, backend, |view, steps, backend| {
            update::update(view, maps, steps, absence(backend))
                .map(|()| note_touched(view, steps, Fate::Unchanged, backend))
        })
    }

    /// Whether a byte is mapped. In a large table this is faster than asking where.
    #[inline]
    pub fn is_present(&self, host: usize) -> bool {
        self.look_up(host, |_, _| ()).is_some()
    }

    /// The device address of a mapped byte.
    #[inline]
    pub fn device_address(&self, host: usize) -> Option<usize> {
        self.look_up(host, |view, id| view[id].on_device(host))
    }

    /// The device's version of an `indirect` function.
    pub fn device_function(&self, host: usize) -> Option<usize> {
        let function =
            |entry: &Entry| (entry.storage == Storage::Fixed(Fixed::Function)).then(|| entry.on_device(host));
        self.look_up(host, |view, id| function(&view[id])).flatten()
    }

    #[inline]
    fn look_up<R>(&self, host: usize, read: impl Fn(&View, EntryId) -> R) -> Option<R> {
        let Ok(found) = self.with_view::<_, Infallible>(&Span::at(host), |view| match view.at(host) {
            Some(id) if view.has_reservations() && view[id].is_in_transit => Err(Stop::Wait),
            found => Ok(found.map(|id| read(view, id))),
        });
        found
    }

    /// `host` is not empty.
    pub fn add_fixed(
        &self,
        host: Span,
        device: usize,
        kind: Fixed,
        origin: Origin,
    ) -> Result<(), AssociationError> {
        self.with_view(&host, |view| fixed::add(view, host, device, kind, origin))
    }

    pub fn remove_fixed(
        &self,
        host: usize,
        kind: Fixed,
        is_ours: impl Fn(usize) -> bool,
    ) -> Result<Mapping, AssociationError> {
        self.with_view(&Span::at(host), |view| fixed::remove(view, host, kind, &is_ours))
    }

    /// Every mapping, in address order.
    pub fn mappings(&self) -> Vec<Mapping> {
        let mut guards = self.partition.lock_in_use();
        let view = View::new(&mut guards, &self.reach);
        view.entries().map(|id| view[id].mapping()).collect()
    }

    /// Drops every mapping that a construct has made, without copying.
    pub fn clear(&self, memory: &mut impl Memory) {
        let mut frozen = self.drained(Partition::lock_in_use);
        let mut view = View::new(&mut frozen, &self.reach);
        let mapped: Vec<_> = view.entries().filter(|&id| !view[id].is_fixed()).collect();
        mapped.iter().for_each(|&id| view[id].counts = Counts::default());
        remove_dead(&mut view, &mapped, memory);
    }

    pub fn freeze(&self) -> Frozen<'_> {
        Frozen { _segments: self.drained(Partition::lock_for_fork), _progress: self.progress.lock() }
    }

    /// Locks the whole table at a moment when no copy is under way.
    fn drained<'t>(&'t self, lock: impl Fn(&'t Partition) -> Guards<'t>) -> Guards<'t> {
        loop {
            let guards = lock(&self.partition);
            let is_busy = guards.iter().any(|segment| segment.reserved > 0);
            self.is_draining.store(is_busy, Ordering::Relaxed);
            if !is_busy {
                return guards;
            }
            self.wait_for_progress(guards);
        }
    }

    /// Lets a rule decide, and carries out its steps.
    #[inline(always)]
    fn change<B: Backend>(
        &self,
        footprint: &impl Footprint,
        steps: &mut Steps,
        backend: &mut B,
        mut rule: impl FnMut(&mut View, &mut Steps, &mut B) -> Result<(), Stop>,
    ) -> Result<(), Box<MapError>> {
        let is_done = self.with_view(footprint, |view| {
            steps.clear();
            rule(view, steps, backend)?;
            if !steps.ops.is_empty() {
                let is_short = steps.bytes <= SHORT_COPY && backend.copies_at_once();
                if !is_short && !self.is_draining.load(Ordering::Relaxed) {
                    reserve(view, steps);
                    return Ok(false);
                }
                if let Err(fault) = backend.transfer(&steps.ops) {
                    reserve(view, steps);
                    return Err(MapError::Transfer(fault).into());
                }
            }
            finish(view, &steps.touched, backend);
            Ok(true)
        })?;
        if is_done { Ok(()) } else { self.copy_unlocked(steps, backend) }
    }

    /// A failed copy ends the program. Until then its entries stay reserved, so that no other
    /// thread computes with their contents.
    #[inline(never)]
    fn copy_unlocked(&self, steps: &mut Steps, backend: &mut impl Backend) -> Result<(), Box<MapError>> {
        backend.transfer(&steps.ops).map_err(MapError::Transfer)?;
        self.end_reservations(steps, backend);
        Ok(())
    }

    fn end_reservations(&self, steps: &mut Steps, backend: &impl Backend) {
        let Steps { reservations, touched, .. } = steps;
        let Ok(()) = self.with_view::<_, Infallible>(reservations, |view| {
            touched.clear();
            for reservation in reservations.iter() {
                let id = view.again(reservation.entry).expect("a reserved entry stays");
                *view.reserved_mut(id) -= 1;
                if reservation.is_exclusive {
                    view[id].is_in_transit = false;
                    touched.push(id);
                } else {
                    view[id].pins -= 1;
                }
            }
            finish(view, touched, backend);
            Ok(())
        });
        let mut progress = self.progress.lock();
        progress.steps += 1;
        if progress.waiters > 0 {
            self.has_progressed.notify_all();
        }
    }

    /// Runs `work` on the segments of `footprint`, again and again until it is not stopped.
    #[inline(always)]
    fn with_view<R, E>(
        &self,
        footprint: &impl Footprint,
        mut work: impl FnMut(&mut View) -> Result<R, Stop<E>>,
    ) -> Result<R, E> {
        let mut needs_all = false;
        loop {
            let (mut only, mut several) = (self.partition.try_lock_undivided(), None);
            let guards: &mut [_] = match &mut only {
                Some(segment) => slice::from_mut(segment),
                None => self.partition.lock(footprint, needs_all, several.insert(Guards::new())),
            };
            match work(&mut View::new(guards, &self.reach)) {
                Ok(result) => return Ok(result),
                Err(Stop::Refuse(error)) => return Err(error),
                Err(Stop::Widen) => needs_all = true,
                Err(Stop::Wait) => self.wait_for_progress((only, several)),
            }
        }
    }

    /// Lets go of the segments, in which a reservation was seen, and sleeps until one has ended.
    #[cold]
    fn wait_for_progress<G>(&self, segments: G) {
        let mut progress = self.progress.lock();
        self.is_contended.store(true, Ordering::Relaxed);
        drop(segments);
        let seen = progress.steps;
        progress.waiters += 1;
        self.has_progressed.wait_while(progress, |progress| progress.steps == seen).waiters -= 1;
    }
}

/// Keeps the entries that the plan's copies need, so that the locks can be let go.
#[cold]
fn reserve(view: &mut View, steps: &mut Steps) {
    steps.reservations.clear();
    for &id in &steps.touched {
        let entry = &mut view[id];
        let marks = std::mem::replace(&mut entry.marks, Marks::empty());
        let is_exclusive = marks.intersects(Marks::NEW | Marks::ATTACHED) || entry.is_dead();
        if is_exclusive {
            entry.is_in_transit = true;
        } else if marks.contains(Marks::COPIED) {
            entry.pins += 1;
        } else {
            continue;
        }
        steps.reservations.push(Reservation { entry: Bookmark::new(id, entry), is_exclusive });
        *view.reserved_mut(id) += 1;
    }
}

/// With the copies done, removes the entries that nothing refers to.
#[inline(always)]
fn finish(view: &mut View, touched: &[EntryId], backend: &impl Backend) {
    let mut has_dead = false;
    for &id in touched {
        let entry = &mut view[id];
        entry.marks = Marks::empty();
        has_dead |= entry.is_dead();
    }
    if has_dead {
        remove_dead(view, touched, &mut backend.memory());
    }
}

#[inline(never)]
fn remove_dead(view: &mut View, entries: &[EntryId], memory: &mut impl Memory) {
    // Latest first, so that the next construct is given the same blocks and slots again.
    for &id in entries.iter().rev() {
        if view[id].is_dead() {
            view.remove(id).release(memory);
        }
    }
    view.shrink();
}

#[cfg(test)]
impl Table {
    pub(super) fn force_cuts(&self, span: Span) {
        self.partition.force_cuts(span);
    }
}
