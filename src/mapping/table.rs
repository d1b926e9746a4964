//! What can be asked of a device's table: each rule, run under the protocol.

use std::convert::Infallible;
use std::sync::Arc;

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use super::backend::{Backend, Memory, SHORT_COPY, Uploads};
use super::changes::note_touched;
use super::entry::{Counts, EntryId, Fixed, Storage};
use super::error::{AssociationError, MapError};
use super::fused::{self, Copies};
use super::partition::Partition;
use super::pieces::Absence;
use super::plan::Plan;
use super::protocol::{Frozen, Protocol, remove_dead, reserve};
use super::shard::Shard;
use super::stop::Stop;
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
    #[inline(always)]
    pub fn enter(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        self.map(Phase::Enter, maps, plan, backend)
    }

    #[inline(never)]
    fn map(
        &self,
        phase: Phase,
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
                enter::enter(shard, maps, phase, entered, steps, backend)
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
            None => self.map(Phase::Region, maps, plan, backend),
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

    /// As `enter_region`, but if it can it makes no copy, and plans those of the region's end too.
    /// The caller queues them around the kernel, and then calls `offer_fused`.
    pub fn enter_fused(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<Copies, Box<MapError>> {
        if self.0.is_draining() {
            return self.enter_region(maps, plan, backend).map(|()| Copies::Made);
        }
        let Plan { entered, steps } = plan;
        let copies = self.0.with_shard(&mut &*maps, None, |shard, _| {
            steps.clear();
            steps.shard = shard.number;
            enter::enter(shard, maps, Phase::Region, entered, steps, backend)?;
            let copies = fused::plan(shard, maps, entered, steps);
            reserve(shard, steps);
            Ok(copies)
        })?;
        if copies == Copies::Made && !steps.reservations.is_empty() {
            self.0.copy_unlocked(steps, backend)?;
        }
        Ok(copies)
    }

    /// From now on, a thread that needs the region's entries waits only for its uploads.
    pub fn offer_fused(&self, uploads: Arc<dyn Uploads>, plan: &mut Plan) {
        self.0.offer_fused(uploads, &mut plan.steps);
    }

    /// Ends a fused region whose kernel is done. `download` is told whether the planned downloads are still right.
    pub fn end_fused(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
        uploads: &dyn Uploads,
        download: impl FnOnce(bool) -> Result<(), Box<Fault>>,
    ) -> Result<(), Box<MapError>> {
        let is_unseen = self.0.withdraw_fused(uploads, &mut plan.steps);
        download(is_unseen).map_err(MapError::Transfer)?;
        if is_unseen {
            self.0.end_fused(&mut plan.steps, backend);
            plan.entered.foreseen.iter().for_each(|&claim| plan.entered.resolved[claim] = None);
        }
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
        // It does not wait for an entry in transit, which may be the calling region's own.
        let Ok(found) = self.0.with_shard::<_, _, Infallible>(&mut Span::at(host), None, |shard, _| {
            match shard.at(host).map(|id| &shard[id]) {
                Some(entry) if entry.storage == Storage::Elsewhere => Err(Stop::Elsewhere),
                Some(entry) if entry.storage == Storage::Fixed(Fixed::Function) => {
                    Ok(Some(entry.on_device(host)))
                }
                _ => Ok(None),
            }
        });
        found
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
