//! Applies the rules so that a change of count and its copies are one step to every other thread.
//!
//! Short copies run under the segments' locks. For the others, the entries are reserved and the
//! locks let go. A construct that needs a reserved entry backs out whole and waits, holding
//! nothing, so constructs cannot deadlock.

use std::convert::Infallible;
use std::slice;

use super::backend::{Backend, Memory};
use super::entry::{Fixed, Marks, Storage, Summary};
use super::error::{AssociationError, MapError, Stop};
use super::partition::{Footprint, Guards, Partition};
use super::plan::{Plan, Reservation};
use super::view::{EntryId, Reach, View};
use super::{enter, exit, fixed, update};
use crate::abi::{Maps, Pointee};
use crate::observe::Origin;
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
        self.iter().for_each(|reservation| visit(Span::at(reservation.start)));
    }
}

impl Table {
    pub fn new(device: u8) -> Self {
        Self {
            partition: Partition::new(device),
            reach: Reach::new(),
            progress: Mutex::new(Rank::Table(device, u8::MAX), Progress::default()),
            has_progressed: Condvar::new(),
            is_draining: AtomicBool::new(false),
        }
    }

    /// Maps, copies in and attaches. `plan` can then translate each claim.
    #[inline]
    pub fn enter(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        self.change(maps, plan, backend, |view, plan, backend| enter::enter(view, maps, plan, backend))
    }

    /// Undoes a `target` region's `enter`, whose `maps` and `plan` these still are.
    #[inline]
    pub fn end_region(
        &self,
        maps: &mut Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        // A pointer releases the entry that it found, not one that another thread has made since.
        for (claim, resolved) in
            maps.claims.iter_mut().zip(&plan.resolved).filter(|(claim, _)| claim.span.is_empty())
        {
            match resolved {
                Some(resolved) => claim.span = Span::at(resolved.anchor),
                None => claim.is_mapped = false,
            }
        }
        plan.checks_presence = false;
        self.leave(maps, plan, backend)
    }

    /// Releases, copies out and unmaps.
    #[inline]
    pub fn exit(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        plan.checks_presence = !backend.shares_host_memory();
        self.leave(maps, plan, backend)
    }

    #[inline]
    fn leave(&self, maps: &Maps, plan: &mut Plan, backend: &mut impl Backend) -> Result<(), Box<MapError>> {
        self.change(maps, plan, backend, |view, plan, _| exit::exit(view, maps, plan))
    }

    #[inline]
    pub fn update(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        plan.checks_presence = !backend.shares_host_memory();
        self.change(maps, plan, backend, |view, plan, _| update::update(view, maps, plan))
    }

    /// The device address of a mapped byte.
    #[inline]
    pub fn device_address(&self, host: usize) -> Option<usize> {
        self.translate_if(host, |_| true)
    }

    /// The device's version of an `indirect` function.
    pub fn device_function(&self, host: usize) -> Option<usize> {
        self.translate_if(host, |storage| storage == Storage::Fixed(Fixed::Function))
    }

    #[inline]
    fn translate_if(&self, host: usize, is_wanted: impl Fn(Storage) -> bool) -> Option<usize> {
        let Ok(address) = self.with_view(&Span::at(host), |view| {
            let found = view.at(host).map(|id| view.settled::<Infallible>(id)).transpose()?;
            Ok(found
                .map(|id| &view[id])
                .filter(|entry| is_wanted(entry.storage))
                .map(|entry| entry.on_device(host)))
        });
        address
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
    ) -> Result<(), AssociationError> {
        self.with_view(&Span::at(host), |view| fixed::remove(view, host, kind, &is_ours))
    }

    /// Every mapping, in address order.
    pub fn summaries(&self) -> Vec<Summary> {
        let mut guards = self.partition.lock_in_use();
        let view = View::new(&mut guards, &self.reach);
        view.entries().map(|id| view[id].summary()).collect()
    }

    /// Drops every mapping that a construct has made, without copying.
    pub fn clear(&self, memory: &mut impl Memory) {
        let mut frozen = self.drained(Partition::lock_in_use);
        let mut view = View::new(&mut frozen, &self.reach);
        for id in view.entries().filter(|&id| !view[id].is_fixed()).collect::<Vec<_>>() {
            view.remove(id).release(memory);
        }
        view.shrink();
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

    /// Lets a rule decide, and carries out its plan.
    #[inline]
    fn change<B: Backend>(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut B,
        rule: impl Fn(&mut View, &mut Plan, &mut B) -> Result<(), Stop>,
    ) -> Result<(), Box<MapError>> {
        let is_done = self.with_view(maps, |view| {
            plan.restart();
            rule(view, plan, backend)?;
            if !plan.ops.is_empty() {
                let is_short = plan.bytes <= SHORT_COPY && backend.copies_at_once();
                if !is_short && !self.is_draining.load(Ordering::Relaxed) {
                    reserve(view, plan);
                    return Ok(false);
                }
                if let Err(fault) = backend.transfer(&plan.ops) {
                    reserve(view, plan);
                    return Err(MapError::Transfer(fault).into());
                }
            }
            finish(view, &plan.touched, backend);
            Ok(true)
        })?;
        if is_done { Ok(()) } else { self.copy_unlocked(plan, backend) }
    }

    /// A failed copy ends the program. Until then its entries stay reserved, so that no other
    /// thread computes with their contents.
    fn copy_unlocked(&self, plan: &mut Plan, backend: &mut impl Backend) -> Result<(), Box<MapError>> {
        backend.transfer(&plan.ops).map_err(MapError::Transfer)?;
        let Plan { reservations, touched, .. } = plan;
        let Ok(()) = self.with_view::<_, Infallible>(reservations, |view| {
            touched.clear();
            for reservation in reservations.iter() {
                let id = view.at(reservation.start).expect("a reserved entry stays");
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
        Ok(())
    }

    /// Runs `work` on the segments of `footprint`, again and again until it is not stopped.
    #[inline]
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
                None if needs_all => several.insert(self.partition.lock_all(footprint)),
                None => {
                    let guards = several.insert(Guards::new());
                    self.partition.lock(footprint, guards);
                    guards
                }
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
        drop(segments);
        let seen = progress.steps;
        progress.waiters += 1;
        self.has_progressed.wait_while(progress, |progress| progress.steps == seen).waiters -= 1;
    }
}

/// Keeps the entries that the plan's copies need, so that the locks can be let go.
#[cold]
fn reserve(view: &mut View, plan: &mut Plan) {
    plan.reservations.clear();
    for &id in &plan.touched {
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
        plan.reservations.push(Reservation { start: entry.host.start, is_exclusive });
        *view.reserved_mut(id) += 1;
    }
}

/// With the copies done, removes the entries that nothing refers to.
#[inline]
fn finish(view: &mut View, touched: &[EntryId], backend: &impl Backend) {
    let mut memory = None;
    for &id in touched {
        if view[id].is_dead() {
            view.remove(id).release(memory.get_or_insert_with(|| backend.memory()));
        } else {
            view[id].marks = Marks::empty();
        }
    }
    if memory.is_some() {
        view.shrink();
    }
}

#[cfg(test)]
impl Table {
    pub(super) fn force_cuts(&self, span: Span) {
        self.partition.force_cuts(span);
    }
}
