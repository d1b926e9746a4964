//! Divides a table into shards, so that threads with separate data take separate locks.
//!
//! A construct locks one shard, and at first one has everything. A thread that keeps colliding with
//! others, or whose construct reaches into two shards, moves what it works on into a shard of its own.
//! Threads that share data would do that for ever, so after a while the shards are joined again, and
//! dividing them then takes twice the collisions.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::footprint::Footprint;
use super::leasing::publish;
use super::reach::Reach;
use super::shard::Shard;
use super::territory::{Plot, Stakes};
use crate::support::Span;
use crate::support::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use crate::support::sync::{BriefGuard, BriefMutex, Guard, Mutex, Padded, Rank, Thread};

/// Small in tests, so that they reach every branch.
const SHARDS: usize = if cfg!(test) { 4 } else { 64 };
const TERRITORIES: usize = if cfg!(test) { 6 } else { 512 };
/// The collisions that it takes to divide.
const PATIENCE: usize = if cfg!(test) { 1 } else { 32 };
const MOST_DOUBLINGS: u8 = if cfg!(test) { 1 } else { 11 };
/// These two are signs that dividing does not help.
const MOVES_FOR_EACH_THREAD: usize = if cfg!(test) { 4 } else { 128 };
const STAKES: usize = 4096;

pub(super) type Locked<'p> = BriefGuard<'p, Shard>;

pub(super) struct Partition {
    device: u8,
    reach: Arc<Reach>,
    /// Each is made when it is first given a territory.
    shards: [OnceBox<Padded<BriefMutex<Shard>>>; SHARDS],
    /// How many territories there are, where each starts, and its shard. Read without a lock they are
    /// only a guess, and a wrong one meets a placeholder.
    count: AtomicUsize,
    starts: Box<[AtomicUsize; TERRITORIES]>,
    owners: Box<[AtomicU8; TERRITORIES]>,
    doublings: AtomicU8,
    division: Mutex<Division>,
}

/// What has happened since the shards were last joined.
#[derive(Default)]
struct Division {
    /// The thread of each shard.
    threads: Vec<Thread>,
    stakes: Stakes,
    moves: usize,
    moved_entries: usize,
}

/// A partition in which nothing can change.
pub(super) struct Whole<'p> {
    partition: &'p Partition,
    pub shards: Vec<Locked<'p>>,
    division: Guard<'p, Division>,
}

fn lock_unleased(shard: &BriefMutex<Shard>) -> Locked<'_> {
    let mut shard = shard.lock();
    if shard.lease.is_running {
        publish(&mut shard, |_, _| ());
    }
    shard
}

impl Partition {
    pub fn new(device: u8) -> Self {
        Self {
            device,
            reach: Arc::default(),
            shards: [const { OnceBox::new() }; SHARDS],
            count: AtomicUsize::new(1),
            starts: Box::new(std::array::from_fn(|_| AtomicUsize::new(0))),
            owners: Box::new(std::array::from_fn(|_| AtomicU8::new(0))),
            doublings: AtomicU8::new(0),
            division: Mutex::new(Rank::Table(device, 0), Division::default()),
        }
    }

    /// Locks the shard that most likely has all of `footprint`. A thread seldom leaves its `latest`.
    #[inline(always)]
    pub fn lock(&self, footprint: &impl Footprint, latest: Option<u8>) -> Locked<'_> {
        let shard = match self.count.load(Ordering::Relaxed) {
            1 => self.shard(0),
            _ => match latest.and_then(|number| self.shards[usize::from(number) % SHARDS].get()) {
                Some(shard) => &shard.0,
                None => self.shard(self.owner(footprint.first())),
            },
        };
        let unleased = shard.try_lock().filter(|shard| !shard.lease.is_running);
        unleased.unwrap_or_else(|| self.collide(shard, footprint))
    }

    /// Locks a shard, and leaves its lease running.
    #[inline(always)]
    pub fn lock_leased(&self, number: u8) -> Locked<'_> {
        self.shard(number.into()).lock()
    }

    /// Locks a better shard than one in which `footprint` has met a placeholder.
    #[cold]
    pub fn leave(&self, shard: Locked, footprint: &impl Footprint) -> Locked<'_> {
        let was_wrong = usize::from(shard.number) != self.owner(footprint.first());
        drop(shard);
        if was_wrong { self.lock(footprint, None) } else { self.gather(footprint) }
    }

    #[inline(always)]
    fn shard(&self, number: usize) -> &BriefMutex<Shard> {
        let place = &self.shards[number % SHARDS];
        &place.get().unwrap_or_else(|| self.make_shard(number as u8)).0
    }

    #[cold]
    fn make_shard(&self, number: u8) -> &Padded<BriefMutex<Shard>> {
        let (rank, shard) = (Rank::Table(self.device, number + 1), Shard::new(number, self.reach.clone()));
        self.shards[usize::from(number)].get_or_init(|| Box::new(Padded(BriefMutex::new(rank, shard))))
    }

    #[inline(never)]
    fn owner(&self, address: usize) -> usize {
        let borders = &self.starts[1..self.count.load(Ordering::Relaxed)];
        let territory = borders.partition_point(|start| start.load(Ordering::Relaxed) <= address);
        self.owners[territory].load(Ordering::Acquire).into()
    }

    #[cold]
    fn collide<'p>(&'p self, shard: &'p BriefMutex<Shard>, footprint: &impl Footprint) -> Locked<'p> {
        let mut shard = lock_unleased(shard);
        shard.collisions += 1;
        let is_divided = self.count.load(Ordering::Relaxed) > 1;
        let doublings = if is_divided { 0 } else { self.doublings.load(Ordering::Relaxed) };
        // Dividing moves entries, so a full shard has to earn it.
        if shard.collisions < (PATIENCE + shard.len() / 8) << doublings {
            return shard;
        }
        shard.collisions = 0;
        drop(shard);
        self.lock_whole().give(footprint.spans().collect(), Thread::current())
    }

    /// Locks a shard that is certain to have all of `footprint`.
    fn gather(&self, footprint: &impl Footprint) -> Locked<'_> {
        let (mut whole, spans) = (self.lock_whole(), footprint.spans().collect::<Vec<_>>());
        let first = self.owner(footprint.first());
        let shard = &whole.shards[first];
        if spans.iter().all(|&span| shard.own_within(span).count() == shard.overlapping(span).count()) {
            return whole.shards.swap_remove(first);
        }
        whole.give(spans, Thread::current())
    }

    /// Locks a shard that has everything.
    #[cold]
    pub fn unite(&self) -> Locked<'_> {
        self.lock_whole().unite()
    }

    /// Locks the shards that are in use.
    pub fn lock_whole(&self) -> Whole<'_> {
        let division = self.division.lock();
        let mut whole = Whole { partition: self, shards: Vec::new(), division };
        whole.lock_up_to(whole.division.threads.len().max(1));
        whole
    }

    /// Also locks those not in use, which a thread with a stale guess may hold for a moment.
    pub fn lock_for_fork(&self) -> Whole<'_> {
        let mut whole = self.lock_whole();
        whole.lock_up_to(self.shards.iter().take_while(|shard| shard.get().is_some()).count());
        whole
    }
}

impl<'p> Whole<'p> {
    fn lock_up_to(&mut self, count: usize) {
        let unlocked = self.shards.len()..count;
        self.shards.extend(unlocked.map(|number| lock_unleased(self.partition.shard(number))));
    }

    /// Moves these ranges into the thread's shard.
    pub fn give(mut self, spans: Vec<Span>, thread: Thread) -> Locked<'p> {
        let entries: usize = self.shards.iter().map(|shard| shard.len()).sum();
        let Division { threads, stakes, moves, moved_entries } = &mut *self.division;
        let home = threads.iter().position(|&known| known == thread).unwrap_or(threads.len());
        let is_futile = *moves > MOVES_FOR_EACH_THREAD * threads.len()
            || *moved_entries > 4 * entries + STAKES
            || stakes.len() > STAKES;
        if is_futile || home == SHARDS {
            return self.unite();
        }
        if home == threads.len() {
            threads.push(thread);
        }
        *moves += 1;

        let entry_at = |address: usize| {
            let shard = &self.shards[self.partition.owner(address)];
            shard
                .at(address)
                .map_or(Span { start: address, end: address.saturating_add(1) }, |id| shard[id].host)
        };
        // An entry is never split, so each range takes those at its ends whole.
        let widened =
            |span: Span| entry_at(span.start).hull(entry_at(span.end.saturating_sub(1).max(span.start)));
        stakes.add(spans.into_iter().map(widened).filter(|span| !span.is_empty()).collect(), home as u8);
        let territories = stakes.territories(|address| entry_at(address).start);
        // A table of one territory is always in the first shard.
        if territories.len() > TERRITORIES || (territories.len() == 1 && territories[0].shard > 0) {
            return self.unite();
        }
        self.lock_up_to(home + 1);
        self.redraw(&territories);
        self.shards.swap_remove(home)
    }

    fn unite(mut self) -> Locked<'p> {
        self.redraw(&[Plot { span: Span::EVERYTHING, shard: 0 }]);
        *self.division = Division::default();
        let doublings = &self.partition.doublings;
        doublings.store((doublings.load(Ordering::Relaxed) + 1).min(MOST_DOUBLINGS), Ordering::Relaxed);
        self.shards.swap_remove(0)
    }

    /// Gives each shard the entries of its territories, and placeholders for the rest.
    fn redraw(&mut self, territories: &[Plot]) {
        let mut moving = Vec::new();
        for (number, shard) in self.shards.iter_mut().enumerate() {
            shard.uncover();
            let is_foreign = |plot: &Plot| usize::from(plot.shard) != number;
            let runs = territories.chunk_by(|lower, upper| is_foreign(lower) == is_foreign(upper));
            for run in runs.filter(|run| is_foreign(&run[0])) {
                let span = run[0].span.hull(run[run.len() - 1].span);
                moving.extend(shard.give_up(span));
                shard.cover(span);
            }
        }
        self.division.moved_entries += moving.len();
        for entry in moving {
            let territory = territories.partition_point(|plot| plot.span.end <= entry.host.start);
            self.shards[usize::from(territories[territory].shard)].adopt(entry);
        }
        let Partition { count, starts, owners, .. } = self.partition;
        for (index, plot) in territories.iter().enumerate() {
            starts[index].store(plot.span.start, Ordering::Relaxed);
            owners[index].store(plot.shard, Ordering::Release);
        }
        count.store(territories.len(), Ordering::Relaxed);
    }
}
