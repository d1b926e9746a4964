//! A device's table, with one method for each rule and each question.

use std::convert::Infallible;
use std::mem;
use std::sync::Arc;

use omptarget_plugin::Fault;
use omptarget_plugin::batch::Op;

use super::backend::{Backend, Memory, SHORT_COPY};
use super::changes::note_touched;
use super::error::{AssociationError, MapError, MapStop};
use super::locking::{Frozen, Locking, QueuedCopies, Reservations};
use super::plan::{Copies, Entered, Plan, RuleOutput};
use super::rules::lazy_region::Fusing;
use super::rules::pieces::Absence;
use super::rules::{enter, exit, fixed, fused, update};
use super::storage::entry::{Counts, EntryId, Fixed, Storage};
use super::storage::partition::Partition;
use super::storage::shard::Shard;
use super::storage::stop::Stop;
use super::touched::{clean_up, entries_of, remove_dead, reserve};
use crate::abi::{Maps, Modifiers, Phase};
use crate::observe::Origin;
use crate::observe::event::{Backing, Mapping, RefcountChange};
use crate::support::Span;

pub struct Table {
    locking: Locking,
}

#[inline]
fn absence(backend: &impl Backend) -> Absence {
    if backend.shares_host_memory() { Absence::Shared } else { Absence::NotPresent }
}

/// Runs the rule of a data directive, or for the start of a region, on a locked shard.
#[inline(always)]
fn decide(
    phase: Phase,
    shard: &mut Shard,
    maps: &Maps,
    entered: &mut Entered,
    output: &mut RuleOutput,
    backend: &mut impl Backend,
) -> Result<(), MapStop> {
    shard.prefetch(&maps.items);
    let change = match phase {
        Phase::Region | Phase::Enter => {
            enter::enter(shard, maps, phase, entered, output, backend).map(|()| RefcountChange::Raised)
        }
        Phase::Exit => exit::exit(shard, maps, output, absence(backend)).map(|()| RefcountChange::Lowered),
        Phase::Update => {
            update::update(shard, maps, output, absence(backend)).map(|()| RefcountChange::Unchanged)
        }
    }?;
    note_touched(shard, output, change, backend);
    Ok(())
}

impl Table {
    pub fn new(device: u8) -> Self {
        Self { locking: Locking::new(device) }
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

    /// Decides, and makes the copies.
    #[inline(always)]
    fn change(
        &self,
        phase: Phase,
        maps: &Maps,
        Plan { entered, output }: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        self.locking.change(
            &mut &*maps,
            output,
            backend,
            #[inline(always)]
            |shard, _, output, backend| decide(phase, shard, maps, entered, output, backend),
        )
    }

    /// Maps, copies in and attaches. `plan` can then translate each item.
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
        // This tells the compiler to leave out the other rules.
        let phase = if phase == Phase::Region { Phase::Region } else { Phase::Enter };
        self.change(phase, maps, plan, backend)?;
        if plan.entered.missing.is_empty() {
            return Ok(());
        }
        self.retry_with_memory(plan, backend, move |plan, backend| self.change(phase, maps, plan, backend))
    }

    /// Allocates the blocks that `enter` has found missing, and runs `attempt` again until it has all that it needs.
    #[cold]
    #[inline(never)]
    fn retry_with_memory<B: Backend, R>(
        &self,
        plan: &mut Plan,
        backend: &mut B,
        attempt: impl Fn(&mut Plan, &mut B) -> Result<R, Box<MapError>>,
    ) -> Result<R, Box<MapError>> {
        let outcome = loop {
            let missing = mem::take(&mut plan.entered.missing);
            let hull = missing.iter().filter_map(|block| block.item).map(|(host, _)| host).reduce(Span::hull);
            let turn = self.locking.start_allocating(hull.unwrap_or_default());
            let failed =
                turn.as_ref().and_then(|_| backend.grow(missing.iter().map(|block| block.size)).err());
            // The items of a pack may still fit one by one. If not, the error can then name a variable.
            plan.entered.avoids_packs |=
                failed.as_ref().is_some_and(|(index, _)| missing[*index].item.is_none());
            // Also after a failure, because another thread may just have mapped the same data.
            let outcome = attempt(plan, backend);
            if plan.entered.missing.is_empty() {
                break outcome;
            }
            if let Some((index, fault)) = failed
                && let Some((host, origin)) = missing[index].item
            {
                plan.entered.missing.clear();
                break Err(Box::new(MapError::Allocation { host, origin, fault }));
            }
        };
        plan.entered.avoids_packs = false;
        outcome
    }

    /// As `enter`, for a `target` region. It starts the region lazily if it can.
    #[inline(never)]
    pub fn enter_region(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        match self.locking.begin_lazily(maps, plan, backend, Fusing::Impossible) {
            Some(outcome) => outcome.map(drop),
            None => self.map(Phase::Region, maps, plan, backend),
        }
    }

    /// Ends a `target` region. `maps` and `plan` are those that it started with.
    #[inline(never)]
    pub fn end_region(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        match self.locking.end_lazily(plan, backend) {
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
        let Plan { entered, output } = plan;
        self.locking.change(
            entered,
            output,
            backend,
            #[inline(always)]
            |shard, entered, output, backend| {
                exit::end_region(shard, maps, entered, output)
                    .map(|()| note_touched(shard, output, RefcountChange::Lowered, backend))
            },
        )
    }

    /// As `apply`, but it leaves the copies to be queued. For a region it plans those of the end too.
    pub fn plan_copies(
        &self,
        phase: Phase,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<Copies, Box<MapError>> {
        self.locking.wait_while_draining();
        if phase == Phase::Region
            && let Some(outcome) = self.locking.begin_lazily(maps, plan, backend, Fusing::Possible)
        {
            return outcome;
        }
        self.plan_by_full_rule(phase, maps, plan, backend)
    }

    #[inline(never)]
    fn plan_by_full_rule(
        &self,
        phase: Phase,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<Copies, Box<MapError>> {
        let attempt = |Plan { entered, output }: &mut Plan, backend: &mut _| {
            self.locking.with_shard(&mut &*maps, None, |shard, _| {
                output.clear();
                output.remember_shard(shard);
                decide(phase, shard, maps, entered, output, backend)
                    .inspect_err(|_| shard.clear_marks(&output.touched))?;
                let copies = match phase {
                    Phase::Region if entered.missing.is_empty() => fused::plan(shard, maps, entered, output),
                    _ if output.ops.is_empty() => Copies::Done,
                    _ => Copies::ToQueue,
                };
                reserve(shard, output);
                Ok(copies)
            })
        };
        let mut copies = attempt(plan, backend)?;
        if !plan.entered.missing.is_empty() {
            copies = self.retry_with_memory(plan, backend, attempt)?;
        }
        if copies == Copies::Done && !plan.output.reservations.is_empty() {
            self.locking.copy_unlocked(&mut plan.output, backend)?;
        }
        Ok(copies)
    }

    /// From now on, a thread that needs the construct's entries waits only for `copies`.
    pub fn offer(&self, copies: Arc<dyn QueuedCopies>, plan: &mut Plan) {
        self.locking.offer(copies, &mut plan.output);
    }

    /// Their copies are done: shows the new entries, and removes those that nothing refers to.
    pub fn end_reservations<M: Memory>(&self, reservations: &mut Reservations, memory: impl Fn() -> M) {
        self.locking.end_reservations(&mut reservations.0, |shard, ended| {
            clean_up(shard, entries_of(ended), &memory)
        });
    }

    /// Ends a data directive whose offered copies are done.
    pub fn end_queued(&self, copies: &dyn QueuedCopies, plan: &mut Plan, backend: &impl Backend) {
        if self.locking.withdraw(copies, &mut plan.output) {
            let reservations = &mut Reservations(mem::take(&mut plan.output.reservations));
            self.end_reservations(reservations, || backend.memory());
        }
    }

    /// Ends a fused region whose kernel is done. `download` gets the planned downloads, or `None` if another thread
    /// has taken the offer. Then the full rule decides what is copied out.
    pub fn end_fused<B: Backend>(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut B,
        batch: &dyn QueuedCopies,
        download: impl FnOnce(&mut B, Option<&[Op]>) -> Result<(), Box<Fault>>,
    ) -> Result<(), Box<MapError>> {
        let still_has_offer = self.locking.withdraw(batch, &mut plan.output);
        download(backend, still_has_offer.then(|| plan.downloads())).map_err(MapError::Transfer)?;
        // Otherwise `end_lazily` would make them again.
        plan.output.downloads.clear();
        if still_has_offer {
            if let Some(outcome) = self.locking.end_lazily(plan, backend) {
                return outcome;
            }
            self.remove_created(plan, backend);
        }
        // Not `end_region`: it could free lazy entries that the thread which has taken the offer has yet to look for.
        if plan.entered.raised_counts().next().is_none() {
            Ok(())
        } else {
            self.release_region(maps, plan, backend)
        }
    }

    #[inline(never)]
    fn remove_created(&self, Plan { entered, output }: &mut Plan, backend: &mut impl Backend) {
        self.locking.end_reservations(&mut output.reservations, |shard, ended| {
            fused::release_created(shard, ended, backend);
            clean_up(shard, entries_of(ended), || backend.memory());
        });
        fused::forget_created(entered);
    }

    /// Releases, copies out and unmaps.
    #[inline(never)]
    pub fn exit(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        self.change(Phase::Exit, maps, plan, backend)
    }

    #[inline(never)]
    pub fn update(
        &self,
        maps: &Maps,
        plan: &mut Plan,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        self.change(Phase::Update, maps, plan, backend)
    }

    /// Updates one short range without a plan. `None`, with nothing done, if the update needs the full rule.
    #[inline(always)]
    pub fn update_at_once<E>(
        &self,
        span: Span,
        modifiers: Modifiers,
        copies_are_memcpy: bool,
        copy: impl FnOnce(Op) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        let mut shard =
            (1..=SHORT_COPY).contains(&span.size()).then(|| self.locking.partition.lock(&span, None))?;
        let (id, op) = update::lone_copy(&mut shard, span, modifiers)?;
        Some(if copies_are_memcpy {
            copy(op)
        } else {
            self.locking.update_unlocked(shard, id, move || copy(op))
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
        self.look_up(host, |shard, id| shard[id].on_device(host))
    }

    /// The device's version of an `indirect` function.
    pub fn device_function(&self, host: usize) -> Option<usize> {
        // It does not wait for an entry in transit, which may be the calling region's own.
        let Ok(found) = self.locking.with_shard::<_, _, Infallible>(&mut Span::at(host), None, |shard, _| {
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
        let Ok(found) = self.locking.with_shard::<_, _, Infallible>(&mut Span::at(host), None, |shard, _| {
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
        self.locking.with_shard(&mut { host }, None, |shard, _| fixed::add(shard, host, device, kind, origin))
    }

    pub fn remove_fixed(
        &self,
        host: usize,
        kind: Fixed,
        is_ours: impl Fn(usize) -> bool,
    ) -> Result<Mapping, AssociationError> {
        self.locking
            .with_shard(&mut Span::at(host), None, |shard, _| fixed::remove(shard, host, kind, &is_ours))
    }

    /// Every mapping, in address order.
    pub fn mappings(&self) -> Vec<Mapping> {
        let mut mappings = Vec::new();
        for shard in &self.locking.partition.lock_all().shards {
            mappings.extend(shard.own_within(Span::EVERYTHING).map(|id| shard[id].mapping()));
        }
        mappings.sort_by_key(|mapping| mapping.host.start);
        mappings
    }

    /// Drops every mapping that a construct has made, without copying. Gives the bytes of their device copies.
    pub fn clear<M: Memory>(&self, memory: impl Fn() -> M) -> usize {
        let mut freed = 0;
        for shard in &mut self.locking.drained(Partition::lock_all).shards {
            let mapped: Vec<_> =
                shard.own_within(Span::EVERYTHING).filter(|&id| !shard[id].is_fixed()).collect();
            mapped.iter().for_each(|&id| shard[id].counts = Counts::default());
            let allocated = mapped
                .iter()
                .map(|&id| shard[id].mapping())
                .filter(|each| each.backing == Backing::Allocated);
            freed += allocated.map(|mapping| mapping.host.size()).sum::<usize>();
            remove_dead(shard, mapped.into_iter(), &mut memory());
        }
        freed
    }

    pub fn freeze(&self) -> Frozen<'_> {
        self.locking.freeze()
    }
}

#[cfg(test)]
impl Table {
    /// Moves `span` to a shard of its own, as contention between threads would.
    pub(super) fn force_split(&self, span: Span) {
        self.locking.partition.lock_all().assign(vec![span], crate::support::sync::Thread(span.start % 5));
    }
}
