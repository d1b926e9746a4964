//! Runs a rule so that a change of count and its copies are one step to every other thread.
//!
//! Short copies run under the shard's lock. For the others, the entries are reserved and the lock is released.
//! A construct that needs a reserved entry backs out whole and waits, holding nothing, so constructs cannot
//! deadlock.
//!
//! Queued copies keep their reservations while their construct waits for a kernel, or sits in a task that no
//! thread is running. So the construct *offers* them: any thread that needs an entry may wait for the copies
//! and end the reservations itself.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::{mem, process};

use omptarget_plugin::Fault;

use super::backend::{Backend, EventLevel, SHORT_COPY};
use super::error::{MapError, MapStop};
use super::footprint::Footprint;
use super::plan::{Copies, Plan, Reservation, RuleOutput};
use super::rules::lazy_region::{self, Fusing};
use super::storage::entry::{EntryId, State};
use super::storage::partition::{AllShardsGuard, Locked, Partition};
use super::storage::shard::Shard;
use super::storage::stop::Stop;
use super::touched::{clean_up, entries_of, reserve, reserve_lazy_entries};
use crate::abi::Maps;
use crate::observe::event::RefcountChange;
use crate::support::Span;
use crate::support::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use crate::support::sync::{Condvar, FastGuard, FastMutex, Guard, Mutex, Rank};

pub struct Locking {
    pub partition: Partition,
    progress: Mutex<Progress>,
    has_progressed: Condvar,
    offers: FastMutex<Offers>,
    /// How many threads have met a reserved entry, and are in `wait_for_progress`. Each counts itself while it still has
    /// the shard, so a thread that has changed the shard or the offers since then sees it.
    blocked: AtomicUsize,
    /// A `fork` or a pause is waiting until no entry is reserved. Other threads finish their copies, and then wait.
    is_draining: AtomicBool,
}

/// Oldest first.
type Offers = VecDeque<(Arc<dyn QueuedCopies>, Reservations)>;

#[derive(Default)]
struct Progress {
    /// Counts the events that a waiting thread should wake for.
    wakeups: u64,
    waiters: usize,
    /// The host ranges for which threads are allocating. A child ignores those of its parent's process.
    allocating: Vec<(u32, Span)>,
}

/// While this lives, no other thread allocates for the same host memory.
pub struct AllocationTurn<'t>(&'t Locking, (u32, Span));

impl Drop for AllocationTurn<'_> {
    fn drop(&mut self) {
        let progress = &mut self.0.progress.lock();
        progress.allocating.retain(|other| *other != self.1);
        self.0.announce(progress);
    }
}

/// The entries that a construct keeps for its queued copies.
pub struct Reservations(pub(super) Vec<Reservation>);

/// A construct's copies, which are queued on the device.
pub trait QueuedCopies: Send + Sync {
    /// Waits for the copies, and then calls `Table::end_reservations`. The caller holds no lock.
    fn complete(&self, reservations: &mut Reservations) -> Result<(), Box<Fault>>;
}

/// A locked table with no copy under way. It is held across a `fork`.
pub struct Frozen<'t> {
    _shards: AllShardsGuard<'t>,
    _progress: Guard<'t, Progress>,
    _offers: FastGuard<'t, Offers>,
}

impl Locking {
    pub fn new(device: u8) -> Self {
        Self {
            partition: Partition::new(device),
            progress: Mutex::new(Rank::Table(device, u8::MAX - 1), Progress::default()),
            offers: FastMutex::new(Rank::Table(device, u8::MAX), Offers::new()),
            blocked: AtomicUsize::new(0),
            has_progressed: Condvar::new(),
            is_draining: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn wait_while_draining(&self) {
        if self.is_draining.load(Ordering::Relaxed) {
            self.sleep_while(self.progress.lock(), |_| self.is_draining.load(Ordering::Relaxed));
        }
    }

    /// Threads that map the same absent array must not each allocate it: the device may have room for only one.
    /// `None` if this thread has waited for another, whose mappings it should now look at.
    pub fn start_allocating(&self, host: Span) -> Option<AllocationTurn<'_>> {
        let (mut progress, own) = (self.progress.lock(), (process::id(), host));
        let is_taken = |progress: &mut Progress| {
            progress.allocating.iter().any(|&(id, other)| id == own.0 && other.meets(host))
        };
        if is_taken(&mut progress) {
            self.sleep_while(progress, is_taken);
            return None;
        }
        progress.allocating.push(own);
        Some(AllocationTurn(self, own))
    }

    pub fn freeze(&self) -> Frozen<'_> {
        Frozen {
            _shards: self.drained(Partition::lock_for_fork),
            _progress: self.progress.lock(),
            _offers: self.offers.lock(),
        }
    }

    /// Locks the whole table at a moment when no copy is under way.
    pub fn drained<'t>(&'t self, lock: impl Fn(&'t Partition) -> AllShardsGuard<'t>) -> AllShardsGuard<'t> {
        loop {
            let whole = lock(&self.partition);
            let is_busy = whole.shards.iter().any(|shard| shard.reserved > 0);
            self.is_draining.store(is_busy, Ordering::Relaxed);
            if !is_busy {
                self.announce(&mut self.progress.lock());
                return whole;
            }
            self.wait_for_progress(whole);
        }
    }

    /// Runs a rule under the lock, and then makes the copies that it has listed.
    #[inline(always)]
    pub fn change<F: Footprint, B: Backend>(
        &self,
        footprint: &mut F,
        output: &mut RuleOutput,
        backend: &mut B,
        mut rule: impl FnMut(&mut Shard, &mut F, &mut RuleOutput, &mut B) -> Result<(), MapStop>,
    ) -> Result<(), Box<MapError>> {
        let is_done = self.with_shard(
            footprint,
            Some(output.shard),
            #[inline(always)]
            |shard, footprint| {
                output.clear();
                output.remember_shard(shard);
                if let Err(stop) = rule(shard, footprint, output, backend) {
                    shard.clear_marks(&output.touched);
                    return Err(stop);
                }
                if !output.ops.is_empty() {
                    if output.bytes > SHORT_COPY || !backend.copies_are_memcpy() {
                        reserve(shard, output);
                        return Ok(false);
                    }
                    if let Err(fault) = backend.transfer(&output.ops) {
                        reserve(shard, output);
                        return Err(MapError::Transfer(fault).into());
                    }
                }
                clean_up(shard, output.touched.iter().copied(), || backend.memory());
                Ok(true)
            },
        )?;
        if is_done { Ok(()) } else { self.copy_unlocked(output, backend) }
    }

    /// Starts a lazy region, and makes its copies in unless it is fused. `None`, with nothing done, if it needs the
    /// full rule.
    #[inline(always)]
    pub fn begin_lazily(
        &self,
        maps: &Maps,
        Plan { entered, output }: &mut Plan,
        backend: &mut impl Backend,
        fusing: Fusing,
    ) -> Option<Result<Copies, Box<MapError>>> {
        if backend.event_level() == EventLevel::Everything {
            return None;
        }
        let shard = &mut *self.partition.lock(&maps, Some(output.shard));
        lazy_region::begin(shard, maps, entered, output, backend, fusing).ok()?;
        output.remember_shard(shard);
        if fusing == Fusing::Possible && !shard.lazy.entries().is_empty() {
            reserve_lazy_entries(shard, output);
            return Some(Ok(Copies::ToQueue));
        }
        let copied = if output.ops.is_empty() { Ok(()) } else { backend.transfer(&output.ops) };
        Some(copied.map(|()| Copies::Done).map_err(|fault| hide_lazy_entries(shard, output, fault)))
    }

    /// Makes a lazy region's copies out, and frees its memory. `None` if the region is not lazy, or no longer is.
    #[inline(always)]
    pub fn end_lazily(
        &self,
        Plan { entered, output }: &mut Plan,
        backend: &mut impl Backend,
    ) -> Option<Result<(), Box<MapError>>> {
        if !entered.is_lazy {
            return None;
        }
        let shard = &mut *self.partition.lock_keeping_lazy(output.shard);
        if shard.epoch() != entered.epoch {
            return None;
        }
        if !shard.lazy.entries().is_empty() {
            lazy_region::note_lazy_entries(shard, RefcountChange::Removed, backend);
            if !output.downloads.is_empty()
                && let Err(fault) = backend.transfer(&output.downloads)
            {
                return Some(Err(hide_lazy_entries(shard, output, fault)));
            }
            shard.lazy.free_entries(&mut backend.memory());
        }
        shard.lazy.is_running = false;
        Some(Ok(()))
    }

    /// A failed copy ends the program. Until then its entries stay reserved, so that no other
    /// thread computes with their contents.
    #[inline(never)]
    pub fn copy_unlocked(
        &self,
        output: &mut RuleOutput,
        backend: &mut impl Backend,
    ) -> Result<(), Box<MapError>> {
        if !output.ops.is_empty() {
            backend.transfer(&output.ops).map_err(MapError::Transfer)?;
        }
        self.end_reservations(&mut output.reservations, |shard, ended| {
            clean_up(shard, entries_of(ended), || backend.memory())
        });
        self.wait_while_draining();
        Ok(())
    }

    /// As `copy_unlocked`, for one copy that only updates an entry of the locked shard.
    #[inline(never)]
    pub fn update_unlocked<E>(
        &self,
        mut shard: Locked,
        id: EntryId,
        copy: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        shard[id].pins += 1;
        shard.reserved += 1;
        let reservation = Reservation { start: shard[id].host.start, id, is_exclusive: false };
        drop(shard);
        copy()?;
        self.end_reservations(&mut [reservation], |_, _| ());
        self.wait_while_draining();
        Ok(())
    }

    pub fn offer(&self, copies: Arc<dyn QueuedCopies>, output: &mut RuleOutput) {
        self.offers.lock().push_back((copies, Reservations(mem::take(&mut output.reservations))));
        self.wake_blocked();
    }

    /// Undoes `offer`. False if another thread has taken the offer.
    pub fn withdraw(&self, copies: &dyn QueuedCopies, output: &mut RuleOutput) -> bool {
        let mut offers = self.offers.lock();
        let index = offers.iter().position(|(offered, _)| std::ptr::addr_eq(&**offered, copies));
        index
            .and_then(|index| offers.remove(index))
            .map(|(_, Reservations(own))| output.reservations = own)
            .is_some()
    }

    /// Ends these reservations, and calls `then` under the same lock. Their ids are then valid.
    #[inline(always)]
    pub fn end_reservations(
        &self,
        mut reservations: &mut [Reservation],
        mut then: impl FnMut(&mut Shard, &[Reservation]),
    ) {
        let Ok(()) = self.with_shard::<_, _, Infallible>(&mut reservations, None, |shard, reservations| {
            for Reservation { start, id, .. } in reservations.iter_mut() {
                *id = shard.starting_at(*start, *id)?.expect("a reserved entry stays");
            }
            shard.reserved -= reservations.len();
            for &Reservation { id, is_exclusive, .. } in reservations.iter() {
                if is_exclusive {
                    shard[id].state -= State::IN_TRANSIT;
                } else {
                    shard[id].pins -= 1;
                }
            }
            then(shard, reservations);
            Ok(())
        });
        self.wake_blocked();
    }

    #[inline]
    fn wake_blocked(&self) {
        if self.blocked.load(Ordering::Relaxed) > 0 {
            self.announce(&mut self.progress.lock());
        }
    }

    fn announce(&self, progress: &mut Progress) {
        progress.wakeups += 1;
        if progress.waiters > 0 {
            self.has_progressed.notify_all();
        }
    }

    /// Runs `work` on the locked shard of `footprint`. If `work` has to wait or needs another shard, it runs again.
    #[inline(always)]
    pub fn with_shard<F: Footprint, R, E>(
        &self,
        footprint: &mut F,
        latest: Option<u8>,
        mut work: impl FnMut(&mut Shard, &mut F) -> Result<R, Stop<E>>,
    ) -> Result<R, E> {
        let mut shard = self.partition.lock(footprint, latest);
        loop {
            match work(&mut shard, footprint) {
                Ok(result) => return Ok(result),
                Err(stop) => shard = self.relock_for_retry(stop, shard, footprint)?,
            }
        }
    }

    /// Removes the reason why a rule stopped, and locks the shard in which to try again.
    #[cold]
    fn relock_for_retry<E>(
        &self,
        stop: Stop<E>,
        shard: Locked,
        footprint: &impl Footprint,
    ) -> Result<Locked<'_>, E> {
        match stop {
            Stop::Refuse(error) => Err(error),
            Stop::Elsewhere => Ok(self.partition.leave(shard, footprint)),
            Stop::Widen => {
                drop(shard);
                Ok(self.partition.merge())
            }
            Stop::Wait => {
                self.wait_for_progress(shard);
                Ok(self.partition.lock(footprint, None))
            }
        }
    }

    /// The caller has met a reserved entry in `shards`. This unlocks them, and returns when some reservation has ended.
    #[cold]
    fn wait_for_progress<G>(&self, shards: G) {
        let progress = self.progress.lock();
        self.blocked.fetch_add(1, Ordering::Relaxed);
        drop(shards);
        if let Some(progress) = self.take_offer(progress) {
            let seen = progress.wakeups;
            self.sleep_while(progress, |progress| progress.wakeups == seen);
        }
        self.blocked.fetch_sub(1, Ordering::Relaxed);
    }

    /// Ends the oldest offer, which may not be the one that the caller needs.
    /// Gives `progress` back if the caller has to sleep: there was no offer, or its copies failed.
    fn take_offer<'t>(&'t self, progress: Guard<'t, Progress>) -> Option<Guard<'t, Progress>> {
        let Some((copies, mut reservations)) = self.offers.lock().pop_front() else { return Some(progress) };
        drop(progress);
        copies.complete(&mut reservations).err()?;
        // The construct's own thread meets the failure too, and reports it.
        let mut progress = self.progress.lock();
        self.offers.lock().push_back((copies, reservations));
        self.announce(&mut progress);
        Some(progress)
    }

    #[cold]
    fn sleep_while(&self, mut progress: Guard<Progress>, condition: impl FnMut(&mut Progress) -> bool) {
        progress.waiters += 1;
        self.has_progressed.wait_while(progress, condition).waiters -= 1;
    }
}

/// After a lazy region's copy has failed, hides its new entries as `copy_unlocked` would have.
#[cold]
fn hide_lazy_entries(shard: &mut Shard, output: &mut RuleOutput, fault: Box<Fault>) -> Box<MapError> {
    reserve_lazy_entries(shard, output);
    Box::new(MapError::Transfer(fault))
}
