//! Allocates from a device's pool, in the calling thread's cache.

use omptarget_plugin::Fault;
use omptarget_plugin::abi::MemoryKind;

use super::owners::{own_cache, usual_cache};
use super::pool::{Pool, SpareChunks};
use super::size_class::{Layout, SMALL, SizeClass, copy_offset};
use super::thread_cache::{Block, Freed, Holder, ThreadCache};
use crate::mapping::{BlockId, Memory, NotCached, Original};
use crate::support::Span;
use crate::support::sync::FastGuard;

/// Keeps the last cache locked, so that a construct's allocations lock it once. It never calls the plugin.
pub struct Allocator<'p> {
    pool: &'p Pool,
    spare: &'p SpareChunks,
    held: Option<(u8, FastGuard<'p, ThreadCache>)>,
}

impl<'p> Allocator<'p> {
    #[inline(always)]
    pub fn new(pool: &'p Pool, spare: &'p SpareChunks) -> Self {
        Self { pool, spare, held: None }
    }

    #[inline(always)]
    fn cache(&mut self, number: u8) -> &mut ThreadCache {
        if self.held.as_ref().is_some_and(|(held, _)| *held != number) {
            self.held = None;
        }
        &mut self.held.get_or_insert_with(|| (number, self.pool.cache(number))).1
    }

    /// A block of device memory, aligned as its size class is.
    #[inline(always)]
    fn block(&mut self, size: usize) -> Result<(usize, BlockId), NotCached> {
        let (cache, held) = self.held.get_or_insert_with(
            #[inline(always)]
            || {
                let number = own_cache();
                (number, self.pool.cache(number))
            },
        );
        let cache = *cache;
        let Block { address, chunk } = match self.pool.reuse(held, size, Holder::Runtime) {
            Some(block) => block,
            None => self
                .pool
                .adopt(held, self.spare, MemoryKind::Device, size, Holder::Runtime)
                .ok_or(NotCached { size })?,
        };
        Ok((address, BlockId { cache, chunk }))
    }

    #[cold]
    fn finish_free(&mut self, chunk: u32, freed: Freed) {
        let (number, cache) = self.held.take().expect("it has just freed in a cache");
        self.pool.finish_free(cache, number, chunk, freed, self.spare);
    }
}

/// Blocks that are not in a table: private copies, and what the program allocates and frees itself.
impl Pool {
    /// The caller holds no lock.
    #[inline(always)]
    fn allocate(
        &self,
        kind: MemoryKind,
        size: usize,
        holder: Holder,
    ) -> Result<(usize, BlockId), Box<Fault>> {
        let cache = own_cache();
        let cached =
            if kind == MemoryKind::Device { self.reuse(&mut self.cache(cache), size, holder) } else { None };
        let Block { address, chunk } =
            cached.map_or_else(|| self.new_block(cache, kind, size, holder), Ok)?;
        Ok((address, BlockId { cache, chunk }))
    }

    #[cold]
    fn new_block(
        &self,
        cache: u8,
        kind: MemoryKind,
        size: usize,
        holder: Holder,
    ) -> Result<Block, Box<Fault>> {
        let spare = &SpareChunks::default();
        let adopt = || self.adopt(&mut self.cache(cache), spare, kind, size, holder);
        if let Some(block) = adopt() {
            return Ok(block);
        }
        self.grow(kind, [size].into_iter(), spare).map_err(|(_, fault)| fault)?;
        let block = adopt().expect("it has just grown");
        // A thread that shares the cache may have added a slab meanwhile.
        spare.release(self);
        Ok(block)
    }

    /// Device memory for a region's private copies, which an `Allocator` frees.
    #[inline(always)]
    pub fn allocate_private(&self, size: usize) -> Result<(usize, BlockId), Box<Fault>> {
        self.allocate(MemoryKind::Device, size, Holder::Runtime)
    }

    /// Device memory, if this thread's cache has a block and is not locked.
    #[inline(always)]
    pub fn allocate_at_once(&self, size: usize) -> Option<usize> {
        let block = self.try_with_cache(
            usual_cache()?,
            #[inline(always)]
            |cache| self.reuse(cache, self.explicit_size(size), Holder::Program),
        );
        block.flatten().map(|block| block.address)
    }

    pub fn allocate_explicit(&self, kind: MemoryKind, size: usize) -> Result<usize, Box<Fault>> {
        self.allocate(kind, self.explicit_size(size), Holder::Program).map(|(address, _)| address)
    }

    /// Programs rely on the alignment that CUDA gives. Sizes that are not cached get it anyway.
    #[inline(always)]
    fn explicit_size(&self, size: usize) -> usize {
        if size > SMALL && size <= self.threshold { size.next_multiple_of(256) } else { size }
    }

    /// As `free_explicit`, but it also gives false if it would have to search, wait or call the plugin.
    #[inline(always)]
    pub fn free_at_once(&self, address: usize) -> bool {
        let Some(number) = usual_cache() else { return false };
        self.try_with_cache(
            number,
            #[inline(always)]
            |cache| cache.free_explicit_at_once(address),
        ) == Some(true)
    }

    /// False, with nothing done, unless the program was given this address and has not yet freed it.
    pub fn free_explicit(&self, address: usize) -> bool {
        [own_cache()].into_iter().chain(self.caches()).any(|number| {
            let mut cache = self.cache(number);
            let Some((chunk, freed)) = cache.free_explicit(address) else { return false };
            if freed != Freed::Done {
                let spare = SpareChunks::default();
                self.finish_free(cache, number, chunk, freed, &spare);
                spare.release(self);
            }
            true
        })
    }
}

impl Memory for Allocator<'_> {
    #[inline(always)]
    fn allocate(&mut self, host: Original) -> Result<(usize, BlockId), NotCached> {
        let offset = copy_offset(host);
        let (block, block_id) = self.block(offset + host.span.size())?;
        Ok((block + offset, block_id))
    }

    fn block_size(&self, host: Original) -> usize {
        let size = copy_offset(host).saturating_add(host.span.size());
        SizeClass::of(size.min(isize::MAX as usize)).size
    }

    fn block_at(&mut self, address: usize, BlockId { cache, chunk }: BlockId) -> Span {
        self.cache(cache).span_of(Block { address, chunk })
    }

    #[inline]
    fn allocate_pack(
        &mut self,
        hosts: impl ExactSizeIterator<Item = Original>,
        addresses: &mut Vec<usize>,
    ) -> Result<(Span, BlockId), NotCached> {
        let (mut layout, members) = (Layout::default(), hosts.len());
        addresses.extend(hosts.map(|host| layout.place(host)));
        let (start, BlockId { cache, chunk, .. }) = self.block(layout.size())?;
        addresses.iter_mut().for_each(|address| *address += start);
        let pack = self.cache(cache).add_pack(chunk, members);
        Ok((Span { start, end: start + layout.size() }, BlockId { cache, chunk: pack }))
    }

    #[inline(always)]
    fn free(&mut self, address: usize, BlockId { cache, chunk }: BlockId) {
        match self.cache(cache).free(Block { address, chunk }) {
            Freed::Done => {}
            freed => self.finish_free(chunk, freed),
        }
    }

    #[inline(always)]
    fn free_member(&mut self, address: usize, BlockId { cache, chunk: pack }: BlockId) {
        if let Some(chunk) = self.cache(cache).leave_pack(pack) {
            self.free(address, BlockId { cache, chunk });
        }
    }
}
