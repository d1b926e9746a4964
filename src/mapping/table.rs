//! Applies the rules so that a change of count and its copies are one step to every other thread.
//!
//! Short copies run under the shard's lock. For the others, the entries are reserved and the
//! lock let go. A construct that needs a reserved entry backs out whole and waits, holding
//! nothing, so constructs cannot deadlock.

use std::convert::Infallible;

use omptarget_plugin::batch::Op;

use super::ahead::{self, Copies};
use super::backend::{Backend, Memory};
use super::changes::{note_released, note_touched};
use super::entry::{Counts, Entry, Fixed, Marks, Storage};
use super::error::{AssociationError, MapError, MapStop};
use super::footprint::Footprint;
use super::partition::{Locked, Partition, Whole};
use super::pieces::Absence;
use super::plan::{Plan, Reservation, Steps};
use super::shard::{EntryId, Shard};
use super::stop::Stop;
use super::{enter, exit, fixed, update};
use crate::abi::{Maps, Modifiers, Phase};
use crate::observe::Origin;
use crate::observe::event::{Fate, Mapping};
use crate::support::Span;
use crate::support::sync::atomic::{AtomicBool, Ordering};
use crate::support::sync::{Condvar, Guard, Mutex, Rank};

/// The most bytes that are copied under a lock: some tens of microseconds.
const SHORT_COPY: usize = 1 << 20;

pub struct Table {
    partition: Partition,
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
    _shards: Whole<'t>,
    _progress: Guard<'t, Progress>,
}

#[inline]
fn absence(backend: &impl Backend) -> Absence {
    if backend.shares_host_memory() { Absence::Shared } else { Absence::NotPresent }
}

impl Table {
    pub fn new(device: u8) -> Self {
        Self {
            partition: Partition::new(device),
            progress: Mutex::new(Rank::Table(device, u8::MAX), Progress::default()),
            has_progressed: Condvar::new(),
            is_draining: AtomicBool::new(false),
            is_contended: AtomicBool::new(false),
        }
    }

    /// The rule of a data directive.
    #[inline(always)]
    pub fn apply(
        &self,
        phase: Phase,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        match phase {
            Phase::Enter | Phase::Region => self.enter(maps, plan, backend),
            Phase::Exit => self.exit(maps, plan, backend),
            Phase::Update => self.update(maps, plan, backend),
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
        self.change(
            &mut &*maps,
            steps,
            backend,
            #[inline(always)]
            |shard, _, steps, backend| {
                enter::enter(shard, maps, entered, steps, backend)
                    .map(|()| note_touched(shard, steps, Fate::Raised, backend))
            },
        )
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
        self.change(
            entered,
            steps,
            backend,
            #[inline(always)]
            |shard, entered, steps, backend| {
                exit::end_region(shard, maps, entered, steps)?;
                note_released(shard, entered, backend);
                note_touched(shard, steps, Fate::Lowered, backend);
                Ok(())
            },
        )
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
        let copies = self.with_shard(&mut &*maps, |shard, _| {
            steps.clear();
            enter::enter(shard, maps, entered, steps, backend)?;
            let copies = ahead::plan(shard, maps, entered, steps);
            reserve(shard, steps);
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
        if plan.entered.held().next().is_none() { Ok(()) } else { self.end_region(maps, plan, backend) }
    }

    /// Releases, copies out and unmaps.
    #[inline(never)]
    pub fn exit(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        self.change(
            &mut &*maps,
            &mut plan.steps,
            backend,
            #[inline(always)]
            |shard, _, steps, backend| {
                exit::exit(shard, maps, steps, absence(backend))
                    .map(|()| note_touched(shard, steps, Fate::Lowered, backend))
            },
        )
    }

    #[inline(never)]
    pub fn update(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        self.change(
            &mut &*maps,
            &mut plan.steps,
            backend,
            #[inline(always)]
            |shard, _, steps, backend| {
                update::update(shard, maps, steps, absence(backend))
                    .map(|()| note_touched(shard, steps, Fate::Unchanged, backend))
            },
        )
    }

    /// Makes the usual update, of one short range, with no plan. `copy` runs under the lock, so it has to
    /// be a plain memory operation. `None`, with nothing done, if the update needs the whole rule.
    #[inline(always)]
    pub fn update_at_once<R>(
        &self,
        span: Span,
        modifiers: Modifiers,
        copy: impl FnOnce(Op) -> R,
    ) -> Option<R> {
        let shard = (1..=SHORT_COPY).contains(&span.size()).then(|| self.partition.lock(&span))?;
        update::lone_copy(&shard, span, modifiers).map(copy)
    }

    /// Whether a byte is mapped. In a large table this is faster than asking where.
    #[inline]
    pub fn is_present(&self, host: usize) -> bool {
        self.look_up(host, |_, _| ()).is_some()
    }

    /// The device address of a mapped byte.
    #[inline]
    pub fn device_address(&self, host: usize) -> Option<usize> {
        self.look_up(host, |shard, id| shard[id].on_device(host))
    }

    /// The device's version of an `indirect` function.
    pub fn device_function(&self, host: usize) -> Option<usize> {
        let function =
            |entry: &Entry| (entry.storage == Storage::Fixed(Fixed::Function)).then(|| entry.on_device(host));
        self.look_up(host, |shard, id| function(&shard[id])).flatten()
    }

    #[inline]
    fn look_up<R>(&self, host: usize, read: impl Fn(&Shard, EntryId) -> R) -> Option<R> {
        let Ok(found) =
            self.with_shard::<_, _, Infallible>(&mut Span::at(host), |shard, _| match shard.at(host) {
                Some(id) if shard.may_hide() => Ok(Some(read(shard, shard.settled(id)?))),
                found => Ok(found.map(|id| read(shard, id))),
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
        self.with_shard(&mut { host }, |shard, _| fixed::add(shard, host, device, kind, origin))
    }

    pub fn remove_fixed(
        &self,
        host: usize,
        kind: Fixed,
        is_ours: impl Fn(usize) -> bool,
    ) -> Result<Mapping, AssociationError> {
        self.with_shard(&mut Span::at(host), |shard, _| fixed::remove(shard, host, kind, &is_ours))
    }

    /// Every mapping, in address order.
    pub fn mappings(&self) -> Vec<Mapping> {
        let mut mappings = Vec::new();
        for shard in &self.partition.lock_whole().shards {
            mappings.extend(shard.own_within(Span::EVERYTHING).map(|id| shard[id].mapping()));
        }
        mappings.sort_by_key(|mapping| mapping.host.start);
        mappings
    }

    /// Drops every mapping that a construct has made, without copying.
    pub fn clear(&self, memory: &mut impl Memory) {
        for shard in &mut self.drained(Partition::lock_whole).shards {
            let mapped: Vec<_> =
                shard.own_within(Span::EVERYTHING).filter(|&id| !shard[id].is_fixed()).collect();
            mapped.iter().for_each(|&id| shard[id].counts = Counts::default());
            remove_dead(shard, &mapped, memory);
        }
    }

    pub fn freeze(&self) -> Frozen<'_> {
        Frozen { _shards: self.drained(Partition::lock_for_fork), _progress: self.progress.lock() }
    }

    /// Locks the whole table at a moment when no copy is under way.
    fn drained<'t>(&'t self, lock: impl Fn(&'t Partition) -> Whole<'t>) -> Whole<'t> {
        loop {
            let whole = lock(&self.partition);
            let is_busy = whole.shards.iter().any(|shard| shard.reserved > 0);
            self.is_draining.store(is_busy, Ordering::Relaxed);
            if !is_busy {
                return whole;
            }
            self.wait_for_progress(whole);
        }
    }

    /// Lets a rule decide, and carries out its steps.
    #[inline(always)]
    fn change<F: Footprint, B: Backend>(
        &self,
        footprint: &mut F,
        steps: &mut Steps,
        backend: &mut B,
        mut rule: impl FnMut(&mut Shard, &mut F, &mut Steps, &mut B) -> Result<(), MapStop>,
    ) -> Result<(), Box<MapError>> {
        let is_done = self.with_shard(
            footprint,
            #[inline(always)]
            |shard, footprint| {
                steps.clear();
                if let Err(stop) = rule(shard, footprint, steps, backend) {
                    shard.clear_marks(&steps.touched);
                    return Err(stop);
                }
                if !steps.ops.is_empty() {
                    let is_short = steps.bytes <= SHORT_COPY && backend.copies_at_once();
                    if !is_short && !self.is_draining.load(Ordering::Relaxed) {
                        reserve(shard, steps);
                        return Ok(false);
                    }
                    if let Err(fault) = backend.transfer(&steps.ops) {
                        reserve(shard, steps);
                        return Err(MapError::Transfer(fault).into());
                    }
                }
                finish(shard, &steps.touched, backend);
                Ok(true)
            },
        )?;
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
        let Ok(()) = self.with_shard::<_, _, Infallible>(reservations, |shard, reservations| {
            touched.clear();
            for reservation in reservations.iter() {
                touched.push(shard.starting_at(reservation.start)?.expect("a reserved entry stays"));
            }
            shard.reserved -= reservations.len();
            for (&id, reservation) in touched.iter().zip(reservations) {
                if reservation.is_exclusive {
                    shard[id].is_in_transit = false;
                } else {
                    shard[id].pins -= 1;
                }
            }
            finish(shard, touched, backend);
            Ok(())
        });
        let mut progress = self.progress.lock();
        progress.steps += 1;
        if progress.waiters > 0 {
            self.has_progressed.notify_all();
        }
    }

    /// Runs `work` on the shard of `footprint`, again and again until it is not stopped.
    #[inline(always)]
    fn with_shard<F: Footprint, R, E>(
        &self,
        footprint: &mut F,
        mut work: impl FnMut(&mut Shard, &mut F) -> Result<R, Stop<E>>,
    ) -> Result<R, E> {
        let mut shard = self.partition.lock(footprint);
        loop {
            match work(&mut shard, footprint) {
                Ok(result) => return Ok(result),
                Err(stop) => shard = self.overcome(stop, shard, footprint)?,
            }
        }
    }

    /// Gives the shard in which to try again.
    #[cold]
    fn overcome<E>(&self, stop: Stop<E>, shard: Locked, footprint: &impl Footprint) -> Result<Locked<'_>, E> {
        match stop {
            Stop::Refuse(error) => return Err(error),
            Stop::Wait => self.wait_for_progress(shard),
            _ => drop(shard),
        }
        Ok(match stop {
            Stop::Elsewhere => self.partition.gather(footprint),
            Stop::Widen => self.partition.unite(),
            _ => self.partition.lock(footprint),
        })
    }

    /// Lets go of the shards, in which a reservation was seen, and sleeps until one has ended.
    #[cold]
    fn wait_for_progress<G>(&self, shards: G) {
        let mut progress = self.progress.lock();
        self.is_contended.store(true, Ordering::Relaxed);
        drop(shards);
        let seen = progress.steps;
        progress.waiters += 1;
        self.has_progressed.wait_while(progress, |progress| progress.steps == seen).waiters -= 1;
    }
}

/// Keeps the entries that the plan's copies need, so that the locks can be let go.
#[cold]
fn reserve(shard: &mut Shard, steps: &mut Steps) {
    steps.reservations.clear();
    for &id in &steps.touched {
        let entry = &mut shard[id];
        let marks = std::mem::replace(&mut entry.marks, Marks::empty());
        let is_exclusive = marks.intersects(Marks::NEW | Marks::ATTACHED) || entry.is_dead();
        if is_exclusive {
            entry.is_in_transit = true;
        } else if marks.contains(Marks::COPIED) {
            entry.pins += 1;
        } else {
            continue;
        }
        steps.reservations.push(Reservation { start: entry.host.start, is_exclusive });
        shard.reserved += 1;
    }
}

/// With the copies done, removes the entries that nothing refers to.
#[inline(always)]
fn finish(shard: &mut Shard, mut touched: &[EntryId], backend: &impl Backend) {
    while let [earlier @ .., last] = touched {
        let entry = &mut shard[*last];
        if entry.is_dead() {
            return remove_dead(shard, touched, &mut backend.memory());
        }
        (entry.marks, touched) = (Marks::empty(), earlier);
    }
}

#[inline(never)]
fn remove_dead(shard: &mut Shard, entries: &[EntryId], memory: &mut impl Memory) {
    // Latest first, so that the next construct is given the same blocks and slots again.
    for &id in entries.iter().rev() {
        shard[id].marks = Marks::empty();
        if shard[id].is_dead() {
            shard.remove(id).release(memory);
        }
    }
    shard.shrink();
}

#[cfg(test)]
impl Table {
    /// Does what a crowd of threads would bring about.
    pub(super) fn force_division(&self, span: Span) {
        self.partition.lock_whole().give(vec![span], crate::support::sync::Thread(span.start % 5));
    }
}
