//! Device memory, taken from the plugin in chunks and kept for reuse up to a limit.
//!
//! Each thread allocates in a lane of its own, and a lane keeps the share of the limit that it has once
//! needed. So in the steady state threads write nothing that they share.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin::abi::{MemoryKind, Request};
use omptarget_plugin::{Fault, FaultKind};

use once_cell::race::OnceBox;

use super::lane::{Block, Chunk, Freed, Holder, Lane};
use super::size_class::{PAGE, SizeClass};
use crate::plugin::Plugin;
use crate::settings::settings;
use crate::support::sync::{BriefGuard, BriefMutex, Padded, Rank};

pub(super) const LANES: usize = 64;
/// A full cache is brought this far under its limit, so that small chunks do not each cost a search.
const HEADROOM: usize = 1 << 20;

pub struct Pool {
    plugin: &'static Plugin,
    device: u32,
    /// The runtime's number for the device, which ranks its locks.
    number: u8,
    /// Each is made when it is first used.
    lanes: [OnceBox<Padded<BriefMutex<Lane>>>; LANES],
    /// The largest block that is kept.
    threshold: usize,
    limit: usize,
    /// How much of the limit the lanes have. Their idle chunks are no more than this.
    granted: Padded<AtomicUsize>,
}

impl Pool {
    pub(super) fn new(plugin: &'static Plugin, device: u32, number: u8) -> Self {
        Self {
            plugin,
            device,
            number,
            lanes: [const { OnceBox::new() }; LANES],
            threshold: settings().cache_threshold.min(isize::MAX as usize / 2),
            limit: settings().cache_limit,
            granted: Padded(AtomicUsize::new(0)),
        }
    }

    #[inline(always)]
    pub(super) fn lane(&self, lane: u8) -> BriefGuard<'_, Lane> {
        self.lanes[usize::from(lane) % LANES].get().unwrap_or_else(|| self.make_lane(lane)).0.lock()
    }

    /// `None` if it is not made yet, or another thread has it.
    #[inline(always)]
    pub(super) fn try_lane(&self, lane: u8) -> Option<BriefGuard<'_, Lane>> {
        self.lanes[usize::from(lane) % LANES].get()?.0.try_lock()
    }

    #[cold]
    fn make_lane(&self, lane: u8) -> &Padded<BriefMutex<Lane>> {
        let rank = Rank::PoolLane(self.number, lane);
        self.lanes[usize::from(lane)].get_or_init(|| Box::new(Padded(BriefMutex::new(rank, Lane::new()))))
    }

    /// The numbers of those that have been made.
    pub(super) fn lanes(&self) -> impl Iterator<Item = u8> {
        (0..LANES as u8).filter(|&lane| self.lanes[usize::from(lane)].get().is_some())
    }

    /// Every lane, held across a `fork`.
    pub fn freeze(&self) -> impl Sized {
        (0..LANES as u8).map(|lane| self.lane(lane)).collect::<Vec<_>>()
    }

    /// A block of device memory that the lane has at hand, aligned as its size class is.
    #[inline(always)]
    pub(super) fn reuse(&self, lane: &mut Lane, size: usize, holder: Holder) -> Option<Block> {
        if size > self.threshold { None } else { lane.take(SizeClass::of(size), holder) }
    }

    /// A block of a new chunk.
    pub(super) fn grow(
        &self,
        lane: &mut Lane,
        kind: MemoryKind,
        size: usize,
        holder: Holder,
    ) -> Result<Block, Box<Fault>> {
        if kind != MemoryKind::Device || size > self.threshold {
            return self.allocate_exactly(lane, kind, size, holder);
        }
        let class = SizeClass::of(size);
        let count = if class.is_small() { u64::BITS as usize } else { 1 };
        let request = Request { kind, size: count * class.size, alignment: class.size.min(PAGE) };
        Ok(lane.add_chunk(self.plugin.allocate(self.device, request)?, request, Some(class), holder))
    }

    /// A block straight from the plugin, with nothing rounded up and nothing kept.
    pub(super) fn allocate_exactly(
        &self,
        lane: &mut Lane,
        kind: MemoryKind,
        size: usize,
        holder: Holder,
    ) -> Result<Block, Box<Fault>> {
        if isize::try_from(size).is_err() {
            return Err(Fault::new(FaultKind::OUT_OF_MEMORY, "no object can be that large"));
        }
        let request = Request { kind, size, alignment: SizeClass::of(size.min(PAGE)).size };
        Ok(lane.add_chunk(self.plugin.allocate(self.device, request)?, request, None, holder))
    }

    /// Does what freeing a block of `chunk` has left to do.
    #[cold]
    pub(super) fn settle(&self, mut lane: BriefGuard<Lane>, number: u8, chunk: u32, freed: Freed) {
        if freed == Freed::Unwanted {
            return self.release(lane.remove_chunk(chunk));
        }
        let overdraft = mem::take(&mut lane.allowance).unsigned_abs();
        let granted = self.granted.0.fetch_add(overdraft, Ordering::Relaxed) + overdraft;
        drop(lane);
        if granted > self.limit {
            // What is granted and not used goes first, then sizes no longer in use, and the latest chunk last.
            self.shed(usize::MAX, None);
            self.shed(self.limit - HEADROOM.min(self.limit / 16), Some((number, chunk)));
            self.shed(self.limit, None);
        }
    }

    fn release(&self, chunk: &Chunk) {
        // SAFETY: the plugin gave this address for this request, and every block of it is free.
        unsafe { self.plugin.free(self.device, chunk.request, chunk.address) };
    }

    /// Gives back everything that is cached. The caller holds no lane.
    #[cold]
    pub fn trim(&self) {
        self.shed(0, None);
    }

    /// Takes back the lanes' allowances, and releases idle chunks until `goal` bytes of them are left.
    fn shed(&self, goal: usize, spared: Option<(u8, u32)>) {
        let is_over = || self.granted.0.load(Ordering::Relaxed) > goal;
        for number in self.lanes() {
            let lane = &mut *self.lane(number);
            self.granted.0.fetch_sub(mem::take(&mut lane.allowance) as usize, Ordering::Relaxed);
            if is_over() {
                lane.offer_idle(|index, chunk| {
                    let is_taken = is_over() && spared != Some((number, index));
                    if is_taken {
                        self.release(chunk);
                        self.granted.0.fetch_sub(chunk.request.size, Ordering::Relaxed);
                    }
                    is_taken
                });
            }
        }
    }

    /// Bytes of device memory in blocks that are not free. The caller holds no lane.
    pub fn in_use(&self) -> usize {
        self.lanes().map(|lane| self.lane(lane).in_use()).sum()
    }
}
