//! Device memory, taken from the plugin in chunks and kept for reuse up to a limit.
//!
//! Each thread allocates from a cache of its own. A cache gets a quota of the limit when it first needs one, and
//! keeps it until the pool is full. So in the steady state, threads write to no shared memory.
//!
//! The plugin's `allocate` and `free` may be slow, so they are called with no lock held. Chunks on their way
//! into the pool or out of it wait in the thread's [`SpareChunks`].

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin::abi::{MemoryKind, Request};
use omptarget_plugin::pages::{self, Use};
use omptarget_plugin::{Fault, FaultKind};
use once_cell::race::OnceBox;

use super::owners::{CACHES, own_cache};
use super::size_class::{CLASSES, SLAB, Shape, SizeClass};
use super::thread_cache::{Block, Chunk, Freed, Holder, ThreadCache};
use super::{Capabilities, Device, list};
use crate::settings::settings;
use crate::support::sync::{FastGuard, FastMutex, Padded, Rank};

/// A full pool evicts this much more than it must, so that it does not search again for each small chunk.
const HEADROOM: usize = 1 << 20;
const DEFAULT_LIMIT: usize = 256 << 20;

pub struct Pool {
    device: &'static Device,
    /// Each is made when it is first used.
    caches: [OnceBox<Padded<FastMutex<ThreadCache>>>; CACHES],
    /// The largest block that is kept.
    pub(super) threshold: usize,
    limit: usize,
    /// The sum of all quotas. The idle chunks of all caches together are no larger.
    granted: Padded<AtomicUsize>,
}

/// Allocations of one pool's plugin that no cache has. Whoever lends this to the pool calls `release` afterwards.
#[derive(Default)]
pub struct SpareChunks {
    /// Each with whether it is cut into blocks of a size class, and its address.
    chunks: RefCell<BTreeSet<(Request, bool, usize)>>,
    /// Saves every construct from borrowing `chunks`.
    was_used: Cell<bool>,
    /// The device has run out of memory for this construct, so its further chunks have their exact sizes.
    is_short_of_memory: Cell<bool>,
}

impl SpareChunks {
    fn add(&self, request: Request, has_class: bool, address: usize) {
        self.chunks.borrow_mut().insert((request, has_class, address));
        self.was_used.set(true);
    }

    fn take(&self, shape: Shape) -> Option<usize> {
        let (mut chunks, request, has_class) =
            (self.chunks.borrow_mut(), shape.request(), shape.class().is_some());
        let found = *chunks.range((request, has_class, 0)..=(request, has_class, usize::MAX)).next()?;
        chunks.take(&found).map(|(.., address)| address)
    }

    /// Gives them back to the plugin. The caller holds no lock.
    #[inline]
    pub fn release(&self, pool: &Pool) {
        if self.was_used.get() {
            pool.release(self);
        }
    }
}

impl Pool {
    pub(super) fn new(device: &'static Device) -> Self {
        // The size is 0 if it is not known.
        let (plugin, memory) = (device.plugin, device.info.memory as usize);
        // CPU devices share one memory with each other, and with the program.
        let share = if memory == 0 || plugin.is_accelerator() {
            usize::MAX
        } else {
            memory / 4 / plugin.devices().len().max(1)
        };
        let limit = settings().cache_limit.unwrap_or(DEFAULT_LIMIT.min(share));
        Self {
            device,
            caches: [const { OnceBox::new() }; CACHES],
            threshold: settings().cache_threshold.unwrap_or(limit).min(limit).min(isize::MAX as usize / 2),
            limit,
            granted: Padded(AtomicUsize::new(0)),
        }
    }

    #[inline]
    pub(super) fn cache(&self, cache: u8) -> FastGuard<'_, ThreadCache> {
        self.caches[usize::from(cache) % CACHES].get().unwrap_or_else(|| self.make_cache(cache)).0.lock()
    }

    /// `None` if it is not made yet, or another thread has it.
    #[inline]
    pub(super) fn try_with_cache<R>(&self, cache: u8, work: impl FnOnce(&mut ThreadCache) -> R) -> Option<R> {
        self.caches[usize::from(cache) % CACHES].get()?.0.try_with(work)
    }

    #[cold]
    fn make_cache(&self, cache: u8) -> &Padded<FastMutex<ThreadCache>> {
        let rank = Rank::ThreadCache(self.device.number, cache);
        self.caches[usize::from(cache)]
            .get_or_init(|| Box::new(Padded(FastMutex::new(rank, ThreadCache::new()))))
    }

    /// The numbers of those that have been made.
    pub(super) fn caches(&self) -> impl Iterator<Item = u8> {
        (0..CACHES as u8).filter(|&cache| self.caches[usize::from(cache)].get().is_some())
    }

    /// Every cache, held across a `fork`.
    pub fn freeze(&self) -> impl Sized {
        (0..CACHES as u8).map(|cache| self.cache(cache)).collect::<Vec<_>>()
    }

    /// A free block of the cache, aligned as its size class is.
    #[inline]
    pub(super) fn reuse(&self, cache: &mut ThreadCache, size: usize, holder: Holder) -> Option<Block> {
        if size > self.threshold { None } else { cache.take(SizeClass::of(size), holder) }
    }

    /// `None` for a block that is not kept.
    fn class_of(&self, kind: MemoryKind, size: usize) -> Option<SizeClass> {
        (kind == MemoryKind::Device && size <= self.threshold).then(|| SizeClass::of(size))
    }

    fn has_slabs(&self, class: SizeClass) -> bool {
        class.of_slab().is_some() && SLAB <= self.threshold
    }

    fn ask_plugin(&self, shape: Shape) -> Result<(Shape, usize), Box<Fault>> {
        let request = shape.request();
        if isize::try_from(request.size).is_err() {
            return Err(Fault::new(FaultKind::OUT_OF_MEMORY, "no object can be that large"));
        }
        let address = self.device.plugin.allocate(self.device.index, request)?;
        if matches!(shape, Shape::Slab(_)) && self.device.has(Capabilities::IMMEDIATE_COPIES) {
            // Memory that `memcpy` reaches has pages, and all of these are soon used.
            pages::populate(address, request.size, Use::Write);
        }
        Ok((shape, address))
    }

    /// Gets spare chunks with room for blocks of these sizes. An error comes with the index of its size.
    /// The caller holds no lock.
    #[cold]
    pub fn grow(
        &self,
        kind: MemoryKind,
        sizes: impl Iterator<Item = usize>,
        spare: &SpareChunks,
    ) -> Result<(), (usize, Box<Fault>)> {
        let mut unused_blocks = [0u16; CLASSES];
        for (index, size) in sizes.enumerate() {
            let exact = Shape::Exact(kind, size);
            let shape = match self.class_of(kind, size).filter(|_| !spare.is_short_of_memory.get()) {
                Some(class) if unused_blocks[class.index] > 0 => {
                    unused_blocks[class.index] -= 1;
                    continue;
                }
                Some(class) if self.has_slabs(class) && self.cache(own_cache()).wants_slab(class) => {
                    Shape::Slab(class)
                }
                Some(class) => Shape::Chunk(class),
                None => exact,
            };
            // Neither caching nor rounding up may be why an allocation fails. Exact chunks are never cached, so
            // they survive this, and a construct that tries again gets further each time.
            let exactly = || {
                spare.is_short_of_memory.set(true);
                self.free_spare(spare, |has_class| has_class);
                self.ask_plugin(exact)
            };
            let allocated = self.ask_plugin(shape).or_else(|fault| list::retry_after_trim(fault, exactly));
            let (shape, address) =
                allocated.inspect_err(|_| self.release(spare)).map_err(|fault| (index, fault))?;
            let (request, class) = (shape.request(), shape.class());
            spare.add(request, class.is_some(), address);
            class.inspect(|class| unused_blocks[class.index] = (request.size / class.size - 1) as u16);
        }
        Ok(())
    }

    /// Gives the cache a new chunk that suits the block, from a slab or from `spare`, and takes the block from it.
    #[cold]
    pub(super) fn adopt(
        &self,
        cache: &mut ThreadCache,
        spare: &SpareChunks,
        kind: MemoryKind,
        size: usize,
        holder: Holder,
    ) -> Option<Block> {
        let class = self.class_of(kind, size);
        let slab_class = class.filter(|&class| self.has_slabs(class));
        slab_class.and_then(|class| cache.take_from_slab(class, holder)).or_else(|| {
            let shapes =
                [slab_class.map(Shape::Slab), class.map(Shape::Chunk), Some(Shape::Exact(kind, size))];
            shapes.into_iter().flatten().find_map(|shape| Some(cache.add(spare.take(shape)?, shape, holder)))
        })
    }

    /// Finishes freeing a block of `chunk`: removes a chunk that is not cached, or raises the cache's quota.
    #[cold]
    pub(super) fn finish_free(
        &self,
        mut cache: FastGuard<ThreadCache>,
        number: u8,
        chunk: u32,
        freed: Freed,
        spare: &SpareChunks,
    ) {
        if freed == Freed::Unwanted {
            let &Chunk { request, address, .. } = cache.remove_chunk(chunk);
            return spare.add(request, false, address);
        }
        let excess = mem::take(&mut cache.quota).unsigned_abs();
        let granted = self.granted.0.fetch_add(excess, Ordering::Relaxed) + excess;
        drop(cache);
        if granted > self.limit {
            // First take back unused quotas, then evict older chunks, and last the one that was just freed.
            self.evict(usize::MAX, None, spare);
            self.evict(self.limit - HEADROOM.min(self.limit / 16), Some((number, chunk)), spare);
            self.evict(self.limit, None, spare);
        }
    }

    #[cold]
    fn release(&self, spare: &SpareChunks) {
        self.free_spare(spare, |_| true);
        spare.was_used.set(false);
        spare.is_short_of_memory.set(false);
    }

    fn free_spare(&self, spare: &SpareChunks, is_chosen: impl Fn(bool) -> bool) {
        let (chosen, kept): (BTreeSet<_>, _) =
            spare.chunks.take().into_iter().partition(|&(_, has_class, _)| is_chosen(has_class));
        spare.chunks.replace(kept);
        for (request, _, address) in chosen {
            // SAFETY: the plugin gave this address for this request, and no block of it is in use.
            unsafe { self.device.plugin.free(self.device.index, request, address) };
        }
    }

    /// Frees everything that is cached. The caller has no cache locked.
    #[cold]
    pub fn trim(&self) {
        let spare = SpareChunks::default();
        self.evict(0, None, &spare);
        self.release(&spare);
    }

    /// Takes back unused quotas, and removes idle chunks other than `kept` until `goal` bytes are left.
    fn evict(&self, goal: usize, kept: Option<(u8, u32)>, spare: &SpareChunks) {
        // A quota is negative when a slab has just become idle, which the wrapping handles.
        let take_back = |cache: &mut ThreadCache| {
            self.granted.0.fetch_sub(mem::take(&mut cache.quota) as usize, Ordering::Relaxed);
        };
        for number in self.caches() {
            let cache = &mut *self.cache(number);
            let kept = kept.and_then(|(cache, chunk)| (cache == number).then_some(chunk));
            take_back(cache);
            while self.granted.0.load(Ordering::Relaxed) > goal {
                let removed = cache.remove_idle(kept);
                take_back(cache);
                let Some((request, address)) = removed else { break };
                spare.add(request, true, address);
            }
        }
    }

    /// Bytes of device memory in blocks that are not free. The caller has no cache locked.
    pub fn in_use(&self) -> usize {
        self.caches().map(|cache| self.cache(cache).in_use()).sum()
    }
}
