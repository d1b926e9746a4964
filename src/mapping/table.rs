//! What can be asked of a device's table: each rule, run under the protocol.

use std::convert::Infallible;

use omptarget_plugin::batch::Op;

use super::ahead::{self, Copies};
use super::backend::{Backend, Memory, SHORT_COPY};
use super::changes::note_touched;
use super::entry::{Counts, Entry, EntryId, Fixed, Storage};
use super::error::{AssociationError, MapError};
use super::partition::Partition;
use super::pieces::Absence;
use super::plan::Plan;
use super::protocol::{Frozen, Protocol, remove_dead, reserve};
use super::shard::Shard;
use super::{enter, exit, fixed, update};
use crate::abi::{Maps, Modifiers, Phase};
use crate::observe::Origin;
use crate::observe::event::{Fate, Mapping};
use crate::support::Span;

pub struct Table(Protocol);

#[inline]
fn absence(backend: &impl Backend) -> Absence {
    if backend.shares_host_memory() { Absence::Shared } else { Absence::NotPresent }
}

impl Table {
    pub fn new(device: u8) -> Self {
        Self(Protocol::new(device))
    }

    /// The rule of a data directive, or for the start of a region.
    #[inline(always)]
    pub fn apply(
        &self,
        phase: Phase,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        match phase {
            Phase::Region => self.enter_region(maps, plan, backend),
            Phase::Enter => self.enter(maps, plan, backend),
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
        self.0.change(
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

    /// As `enter`, for a `target` region.
    #[inline(never)]
    pub fn enter_region(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        match self.0.begin_lease(maps, plan, backend) {
            Some(outcome) => outcome,
            None => self.enter(maps, plan, backend),
        }
    }

    /// Undoes a `target` region's start, whose `maps` and `plan` these still are.
    #[inline(never)]
    pub fn end_region(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        match self.0.end_lease(plan, backend) {
            Some(outcome) => outcome,
            None => self.release_region(maps, plan, backend),
        }
    }

    #[inline(never)]
    fn release_region(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        let Plan { entered, steps } = plan;
        self.0.change(
            entered,
            steps,
            backend,
            #[inline(always)]
            |shard, entered, steps, backend| {
                exit::end_region(shard, maps, entered, steps)
                    .map(|()| note_touched(shard, steps, Fate::Lowered, backend))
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
        if !self.0.is_calm() {
            return self.enter(maps, plan, backend).map(|()| Copies::Made);
        }
        let Plan { entered, steps } = plan;
        let copies = self.0.with_shard(&mut &*maps, None, |shard, _| {
            steps.clear();
            enter::enter(shard, maps, entered, steps, backend)?;
            let copies = ahead::plan(shard, maps, entered, steps);
            reserve(shard, steps);
            Ok(copies)
        })?;
        if copies == Copies::Made {
            self.0.copy_unlocked(steps, backend)?;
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
            self.0.end_reservations(&mut plan.steps, backend);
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
        self.0.change(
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
        self.0.change(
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
        let shard = (1..=SHORT_COPY).contains(&span.size()).then(|| self.0.partition.lock(&span, None))?;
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
        let Ok(found) = self.0.with_shard::<_, _, Infallible>(&mut Span::at(host), None, |shard, _| {
            match shard.at(host) {
                Some(id) if shard.may_hide() => Ok(Some(read(shard, shard.settled(id)?))),
                found => Ok(found.map(|id| read(shard, id))),
            }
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
        self.0.with_shard(&mut { host }, None, |shard, _| fixed::add(shard, host, device, kind, origin))
    }

    pub fn remove_fixed(
        &self,
        host: usize,
        kind: Fixed,
        is_ours: impl Fn(usize) -> bool,
    ) -> Result<Mapping, AssociationError> {
        self.0.with_shard(&mut Span::at(host), None, |shard, _| fixed::remove(shard, host, kind, &is_ours))
    }

    /// Every mapping, in address order.
    pub fn mappings(&self) -> Vec<Mapping> {
        let mut mappings = Vec::new();
        for shard in &self.0.partition.lock_whole().shards {
            mappings.extend(shard.own_within(Span::EVERYTHING).map(|id| shard[id].mapping()));
        }
        mappings.sort_by_key(|mapping| mapping.host.start);
        mappings
    }

    /// Drops every mapping that a construct has made, without copying.
    pub fn clear(&self, memory: &mut impl Memory) {
        for shard in &mut self.0.drained(Partition::lock_whole).shards {
            let mapped: Vec<_> =
                shard.own_within(Span::EVERYTHING).filter(|&id| !shard[id].is_fixed()).collect();
            mapped.iter().for_each(|&id| shard[id].counts = Counts::default());
            remove_dead(shard, &mapped, memory);
        }
    }

    pub fn freeze(&self) -> Frozen<'_> {
        self.0.freeze()
    }
}

#[cfg(test)]
impl Table {
    /// Does what a crowd of threads would bring about.
    pub(super) fn force_division(&self, span: Span) {
        self.0.partition.lock_whole().give(vec![span], crate::support::sync::Thread(span.start % 5));
    }
}
