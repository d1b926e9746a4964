//! Divides a table into shards, so that threads with separate data take separate locks.
//!
//! A construct locks one shard, and at first one shard has everything. A thread that often finds its shard
//! locked, or whose construct reaches into two shards, moves its data into a shard of its own. Threads that share
//! data would do that for ever. So after many moves the shards are merged again, and the next split needs twice as
//! many collisions.

use std::sync::Arc;

use once_cell::race::OnceBox;

use super::reach::ExtendedRanges;
use super::shard::Shard;
use super::shard_map::{OwnedRanges, ShardRange};
use crate::mapping::footprint::Footprint;
use crate::mapping::rules::lazy_region::materialize;
use crate::support::Span;
use crate::support::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use crate::support::sync::{FastGuard, FastMutex, Guard, Mutex, Padded, Rank, Thread};

/// Small in tests, so that they reach every branch.
const SHARDS: usize = if cfg!(test) { 4 } else { 64 };
const MAX_SHARD_RANGES: usize = if cfg!(test) { 6 } else { 512 };
/// How often threads must find a shard locked before it is split.
const COLLISIONS_TO_SPLIT: usize = if cfg!(test) { 1 } else { 32 };
const COLLISIONS_FOR_EACH_ENTRY: usize = if cfg!(test) { 0 } else { 2 };
const MOST_DOUBLINGS: u8 = if cfg!(test) { 1 } else { 11 };
/// Beyond either of these, splitting does not help, and the shards are merged.
const MOVES_FOR_EACH_THREAD: usize = if cfg!(test) { 4 } else { 128 };
const MAX_OWNED_RANGES: usize = 4096;

pub type Locked<'p> = FastGuard<'p, Shard>;

pub struct Partition {
    device: u8,
    reach: Arc<ExtendedRanges>,
    /// Each is created when it first owns a range.
    shards: [OnceBox<Padded<FastMutex<Shard>>>; SHARDS],
    /// The shard map: how many ranges there are, where each starts, and its shard. Without a lock this is only a
    /// guess. A rule that runs in the wrong shard meets a placeholder, and stops.
    count: AtomicUsize,
    starts: Box<[AtomicUsize; MAX_SHARD_RANGES]>,
    owners: Box<[AtomicU8; MAX_SHARD_RANGES]>,
    doublings: AtomicU8,
    split_state: Mutex<SplitState>,
}

/// What has happened since the shards were last merged.
#[derive(Default)]
struct SplitState {
    /// The thread of each shard.
    threads: Vec<Thread>,
    owned: OwnedRanges,
    moves: usize,
    moved_entries: usize,
}

/// Holds the locks of all shards.
pub struct AllShardsGuard<'p> {
    partition: &'p Partition,
    pub shards: Vec<Locked<'p>>,
    split_state: Guard<'p, SplitState>,
}

fn lock_materialized(shard: &FastMutex<Shard>) -> Locked<'_> {
    let mut shard = shard.lock();
    if shard.lazy.is_running {
        materialize(&mut shard);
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
            split_state: Mutex::new(Rank::Table(device, 0), SplitState::default()),
        }
    }

    /// Locks the shard that most likely has all of `footprint`. That is usually the thread's `latest` one.
    #[inline(always)]
    pub fn lock(&self, footprint: &impl Footprint, latest: Option<u8>) -> Locked<'_> {
        let shard = match self.count.load(Ordering::Relaxed) {
            1 => self.shard(0),
            _ => match latest.and_then(|number| self.shards[usize::from(number) % SHARDS].get()) {
                Some(shard) => &shard.0,
                None => self.shard(self.owner(footprint.first())),
            },
        };
        let ready = shard.try_lock().filter(|shard| !shard.lazy.is_running);
        ready.unwrap_or_else(|| self.collide(shard, footprint))
    }

    /// Locks a shard without materializing its lazy region.
    #[inline(always)]
    pub fn lock_keeping_lazy(&self, number: u8) -> Locked<'_> {
        self.shard(number.into()).lock()
    }

    /// `footprint` has met a placeholder in `shard`. Locks a shard that suits it better.
    #[cold]
    pub fn leave(&self, shard: Locked, footprint: &impl Footprint) -> Locked<'_> {
        let was_wrong = usize::from(shard.number) != self.owner(footprint.first());
        drop(shard);
        if was_wrong { self.lock(footprint, None) } else { self.gather(footprint) }
    }

    #[inline(always)]
    fn shard(&self, number: usize) -> &FastMutex<Shard> {
        let place = &self.shards[number % SHARDS];
        &place.get().unwrap_or_else(|| self.make_shard(number as u8)).0
    }

    #[cold]
    fn make_shard(&self, number: u8) -> &Padded<FastMutex<Shard>> {
        let (rank, shard) = (Rank::Table(self.device, number + 1), Shard::new(number, self.reach.clone()));
        self.shards[usize::from(number)].get_or_init(|| Box::new(Padded(FastMutex::new(rank, shard))))
    }

    #[inline(never)]
    fn owner(&self, address: usize) -> usize {
        let borders = &self.starts[1..self.count.load(Ordering::Relaxed)];
        let position = borders.partition_point(|start| start.load(Ordering::Relaxed) <= address);
        self.owners[position].load(Ordering::Acquire).into()
    }

    #[cold]
    fn collide<'p>(&'p self, shard: &'p FastMutex<Shard>, footprint: &impl Footprint) -> Locked<'p> {
        let mut shard = lock_materialized(shard);
        shard.collisions += 1;
        let is_divided = self.count.load(Ordering::Relaxed) > 1;
        let doublings = if is_divided { 0 } else { self.doublings.load(Ordering::Relaxed) };
        // A futile split may move each entry several times. The collisions must first have cost as much.
        if shard.collisions < (COLLISIONS_TO_SPLIT + COLLISIONS_FOR_EACH_ENTRY * shard.len()) << doublings {
            return shard;
        }
        shard.collisions = 0;
        drop(shard);
        self.lock_all().assign(footprint.spans().collect(), Thread::current())
    }

    /// Locks a shard that is certain to have all of `footprint`.
    fn gather(&self, footprint: &impl Footprint) -> Locked<'_> {
        let (mut whole, spans) = (self.lock_all(), footprint.spans().collect::<Vec<_>>());
        let first = self.owner(footprint.first());
        let shard = &whole.shards[first];
        if spans.iter().all(|&span| shard.own_within(span).count() == shard.overlapping(span).count()) {
            return whole.shards.swap_remove(first);
        }
        whole.assign(spans, Thread::current())
    }

    /// Locks a shard that has everything.
    #[cold]
    pub fn merge(&self) -> Locked<'_> {
        self.lock_all().merge()
    }

    /// Locks the shards that are in use.
    pub fn lock_all(&self) -> AllShardsGuard<'_> {
        let split_state = self.split_state.lock();
        let mut whole = AllShardsGuard { partition: self, shards: Vec::new(), split_state };
        whole.lock_up_to(whole.split_state.threads.len().max(1));
        whole
    }

    /// Also locks those not in use, which a thread with a stale guess may hold for a moment.
    pub fn lock_for_fork(&self) -> AllShardsGuard<'_> {
        let mut whole = self.lock_all();
        whole.lock_up_to(self.shards.iter().take_while(|shard| shard.get().is_some()).count());
        whole
    }
}

impl<'p> AllShardsGuard<'p> {
    fn lock_up_to(&mut self, count: usize) {
        let unlocked = self.shards.len()..count;
        self.shards.extend(unlocked.map(|number| lock_materialized(self.partition.shard(number))));
    }

    /// Moves these ranges into the thread's shard.
    pub fn assign(mut self, spans: Vec<Span>, thread: Thread) -> Locked<'p> {
        let entries: usize = self.shards.iter().map(|shard| shard.len()).sum();
        let SplitState { threads, owned, moves, moved_entries } = &mut *self.split_state;
        let home = threads.iter().position(|&known| known == thread).unwrap_or(threads.len());
        let is_futile = *moves > MOVES_FOR_EACH_THREAD * threads.len()
            || *moved_entries > 4 * entries + MAX_OWNED_RANGES
            || owned.len() > MAX_OWNED_RANGES;
        if is_futile || home == SHARDS {
            return self.merge();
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
        // An entry must lie in one shard, so each range is widened to the ends of the entries that it cuts.
        let widened =
            |span: Span| entry_at(span.start).hull(entry_at(span.end.saturating_sub(1).max(span.start)));
        owned.add(spans.into_iter().map(widened).filter(|span| !span.is_empty()).collect(), home as u8);
        let shard_map = owned.shard_map(|address| entry_at(address).start);
        // `lock` expects a map with only one range to be in shard 0.
        if shard_map.len() > MAX_SHARD_RANGES || (shard_map.len() == 1 && shard_map[0].shard > 0) {
            return self.merge();
        }
        self.lock_up_to(home + 1);
        self.rebalance(&shard_map);
        self.shards.swap_remove(home)
    }

    fn merge(mut self) -> Locked<'p> {
        self.rebalance(&[ShardRange { span: Span::EVERYTHING, shard: 0 }]);
        *self.split_state = SplitState::default();
        let doublings = &self.partition.doublings;
        doublings.store((doublings.load(Ordering::Relaxed) + 1).min(MOST_DOUBLINGS), Ordering::Relaxed);
        self.shards.swap_remove(0)
    }

    /// Moves each entry to the shard that the new map gives it, and puts placeholders in the others.
    fn rebalance(&mut self, shard_map: &[ShardRange]) {
        let mut moving = Vec::new();
        for (number, shard) in self.shards.iter_mut().enumerate() {
            shard.uncover();
            let is_foreign = |range: &ShardRange| usize::from(range.shard) != number;
            let runs = shard_map.chunk_by(|lower, upper| is_foreign(lower) == is_foreign(upper));
            for run in runs.filter(|run| is_foreign(&run[0])) {
                let span = run[0].span.hull(run[run.len() - 1].span);
                moving.extend(shard.give_up(span));
                shard.cover(span);
            }
        }
        self.split_state.moved_entries += moving.len();
        for entry in moving {
            let position = shard_map.partition_point(|range| range.span.end <= entry.host.start);
            self.shards[usize::from(shard_map[position].shard)].adopt(entry);
        }
        let Partition { count, starts, owners, .. } = self.partition;
        for (index, range) in shard_map.iter().enumerate() {
            starts[index].store(range.span.start, Ordering::Relaxed);
            owners[index].store(range.shard, Ordering::Release);
        }
        count.store(shard_map.len(), Ordering::Relaxed);
    }
}
