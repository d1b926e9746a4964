//! One thread's share of a pool: its chunks, and which of their blocks are free.
//!
//! Once it has many small blocks of one size, it cuts their chunks from *slabs*, and so asks the plugin less often. A
//! slab is a chunk whose blocks are chunks.
//!
//! Nothing is written into the blocks: the host may not be able to reach them.

use std::collections::BinaryHeap;
use std::mem;
use std::num::NonZero;

use omptarget_plugin::abi::{MemoryKind, Request};

use super::size_class::{CLASSES, SLAB, SLAB_CLASSES, Shape, SizeClass};
use crate::support::{OrderedMap, Slots, Span, hash_of};

const RECENT_BLOCKS: usize = 64;
/// Ends a list of chunks.
const END: u32 = u32::MAX;
/// Enough to make `Chunk::reciprocal` exact for every offset in a chunk of several blocks.
const FRACTION_BITS: u32 = 40;

/// Up to 64 blocks of one size: an allocation from the plugin, or a block of a slab.
pub(super) struct Chunk {
    pub address: usize,
    pub request: Request,
    /// The slab that it is a block of.
    slab: Option<u32>,
    /// The index of its size class. `None` if it is one block that goes back to the plugin when freed.
    class: Option<u16>,
    block_size: usize,
    /// One over `block_size`, which saves a division. Zero for a single block.
    reciprocal: usize,
    /// It is in the `idle` of its cache or of its `SlabClass`.
    was_idle: bool,
    /// One bit for each block.
    blocks: u64,
    free: u64,
    /// The blocks that the program asked for, and may free.
    explicit: u64,
    /// The next in its class's list, while it has a free block. An evicted chunk, which has no blocks, stays in
    /// the list until it is the first.
    next: u32,
}

impl Chunk {
    #[inline]
    fn is_idle(&self) -> bool {
        self.free == self.blocks
    }

    #[inline]
    fn block_at(&self, address: usize) -> usize {
        ((address - self.address) * self.reciprocal) >> FRACTION_BITS
    }

    /// Frees a block of the chunk with this number. False, with nothing done, if the chunk is not one to keep.
    #[inline]
    fn add_free(&mut self, bit: u64, number: u32, open: &mut [u32; CLASSES]) -> bool {
        if self.free == 0 {
            let Some(class) = self.class else { return false };
            self.next = mem::replace(&mut open[usize::from(class) % CLASSES], number);
        }
        self.free |= bit;
        true
    }

    /// The bit of the block that starts at `address`, if the program holds it.
    fn explicit_bit(&self, address: usize) -> Option<u64> {
        let block =
            (address.wrapping_sub(self.address) < self.request.size).then(|| self.block_at(address))?;
        (self.address + block * self.block_size == address && self.explicit >> block & 1 == 1)
            .then(|| 1 << block)
    }
}

/// A block that has been taken.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub address: usize,
    pub chunk: u32,
}

/// A block of a size class that the program holds, and its bit in its chunk.
#[derive(Clone, Copy)]
struct RecentBlock {
    block: Block,
    bit: u64,
}

impl RecentBlock {
    const NONE: Self = Self { block: Block { address: 0, chunk: END }, bit: 0 };
}

/// Who frees a block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holder {
    Runtime,
    /// Its address is then checked when it is freed.
    Program,
}

/// What freeing a block has left to do.
#[must_use]
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Freed {
    Done,
    /// Its chunk is not one to keep.
    Unwanted,
    /// The cache's idle chunks are larger than its quota.
    OverQuota,
}

pub(super) struct ThreadCache {
    chunks: Slots<Chunk>,
    /// Without the slabs.
    by_address: OrderedMap<u32, 8>,
    /// Some of the blocks that the program holds, by a hash of their addresses.
    recent_blocks: [RecentBlock; RECENT_BLOCKS],
    /// For each class, the first of the chunks that have a free block.
    open: [u32; CLASSES],
    /// The sizes and numbers of all idle chunks outside slabs, and of some that have been idle.
    idle: BinaryHeap<(usize, u32)>,
    slab_classes: [SlabClass; SLAB_CLASSES],
    /// The unused part of the cache's quota: what it was granted, less the bytes of its idle chunks.
    pub quota: isize,
    packs: Slots<Pack>,
}

/// What a cache has of a class whose chunks may be cut from slabs.
#[derive(Default)]
struct SlabClass {
    /// Of all its chunks.
    bytes: usize,
    /// The chunk in a slab that was idle last. The others go back to their slabs at once, since each would keep a whole
    /// slab from being idle.
    idle: Option<u32>,
}

/// A block that several mappings share.
struct Pack {
    chunk: u32,
    members: usize,
}

impl ThreadCache {
    pub fn new() -> Self {
        Self {
            chunks: Slots::default(),
            by_address: OrderedMap::default(),
            recent_blocks: [RecentBlock::NONE; RECENT_BLOCKS],
            open: [END; CLASSES],
            idle: BinaryHeap::new(),
            slab_classes: Default::default(),
            quota: 0,
            packs: Slots::default(),
        }
    }

    /// A free block of this class, if there is one.
    #[inline]
    pub fn take(&mut self, class: SizeClass, holder: Holder) -> Option<Block> {
        let first = &mut self.open[class.index];
        let number = *first;
        let chunk = self.chunks.get_mut(number)?;
        let Some(free) = NonZero::new(chunk.free) else { return self.take_after_evicted(class, holder) };
        if chunk.is_idle() {
            self.quota += chunk.request.size as isize;
        }
        let address = chunk.address + free.trailing_zeros() as usize * chunk.block_size;
        let rest = chunk.free & chunk.free.wrapping_sub(1);
        if holder == Holder::Program {
            let bit = chunk.free ^ rest;
            chunk.explicit |= bit;
            self.recent_blocks[hash_of(address, RECENT_BLOCKS)] =
                RecentBlock { block: Block { address, chunk: number }, bit };
        }
        chunk.free = rest;
        if rest == 0 {
            *first = chunk.next;
        }
        Some(Block { address, chunk: number })
    }

    #[cold]
    fn take_after_evicted(&mut self, class: SizeClass, holder: Holder) -> Option<Block> {
        let first = &mut self.open[class.index];
        while let Some(&Chunk { next, blocks: 0, .. }) = self.chunks.get(*first) {
            self.chunks.vacate(mem::replace(first, next));
        }
        self.take(class, holder)
    }

    /// The first block of a new chunk, if a slab of this class has room for one.
    pub fn take_from_slab(&mut self, class: SizeClass, holder: Holder) -> Option<Block> {
        let in_slab = self.take(class.of_slab()?, Holder::Runtime)?;
        Some(self.add_from_slab(in_slab, class, holder))
    }

    /// Whether the class is small and has a slab's worth of chunks, so that a new slab at most doubles them.
    pub fn wants_slab(&self, class: SizeClass) -> bool {
        self.slab_classes.get(class.index).is_some_and(|class| class.bytes >= SLAB)
    }

    /// Adds memory of this shape, and takes a first block from it.
    pub fn add(&mut self, address: usize, shape: Shape, holder: Holder) -> Block {
        if let Shape::Slab(class) = shape {
            let in_slab = self.add_chunk(address, shape.request(), class.of_slab(), Holder::Runtime);
            return self.add_from_slab(in_slab, class, holder);
        }
        let block = self.add_chunk(address, shape.request(), shape.class(), holder);
        self.by_address.insert(address, block.chunk);
        block
    }

    fn add_from_slab(&mut self, in_slab: Block, class: SizeClass, holder: Holder) -> Block {
        let block = self.add(in_slab.address, Shape::Chunk(class), holder);
        self.chunks[block.chunk].slab = Some(in_slab.chunk);
        block
    }

    /// Its first block is taken.
    fn add_chunk(
        &mut self,
        address: usize,
        request: Request,
        class: Option<SizeClass>,
        holder: Holder,
    ) -> Block {
        let count = class.map_or(1, |class| request.size / class.size);
        let block_size = request.size / count;
        let reciprocal = if count > 1 { (1usize << FRACTION_BITS).div_ceil(block_size) } else { 0 };
        let (blocks, explicit) = (u64::MAX >> (64 - count), u64::from(holder == Holder::Program));
        let class = class.map(|class| class.index as u16);
        self.count_bytes(class, request.size as isize);
        let chunk = Chunk {
            address,
            request,
            slab: None,
            class,
            block_size,
            reciprocal,
            was_idle: false,
            blocks,
            free: blocks - 1,
            explicit,
            next: END,
        };
        let number = self.chunks.insert(chunk);
        if let Some(class) = class.filter(|_| count > 1) {
            self.chunks[number].next = mem::replace(&mut self.open[usize::from(class)], number);
        }
        Block { address, chunk: number }
    }

    fn count_bytes(&mut self, class: Option<u16>, change: isize) {
        if let Some(class) = class.and_then(|class| self.slab_classes.get_mut(usize::from(class))) {
            class.bytes = class.bytes.wrapping_add_signed(change);
        }
    }

    /// `address` is anywhere in the block.
    pub fn span_of(&self, Block { address, chunk }: Block) -> Span {
        let chunk = &self.chunks[chunk];
        let start = chunk.address + chunk.block_at(address) * chunk.block_size;
        Span { start, end: start + chunk.block_size }
    }

    /// `address` is anywhere in the block.
    #[inline]
    pub fn free(&mut self, Block { address, chunk: number }: Block) -> Freed {
        let chunk = &mut self.chunks[number];
        if !chunk.add_free(1 << chunk.block_at(address), number, &mut self.open) {
            return Freed::Unwanted;
        }
        if chunk.is_idle() {
            self.quota -= chunk.request.size as isize;
            if !chunk.was_idle {
                self.note_idle(number);
            }
            if self.quota < 0 {
                return Freed::OverQuota;
            }
        }
        Freed::Done
    }

    #[cold]
    fn note_idle(&mut self, number: u32) {
        let chunk = &mut self.chunks[number];
        chunk.was_idle = true;
        match chunk.class.filter(|_| chunk.slab.is_some()) {
            None => self.idle.push((chunk.request.size, number)),
            Some(class) => self.replace_idle_in_slab(class.into(), Some(number)),
        }
    }

    fn replace_idle_in_slab(&mut self, class: usize, number: Option<u32>) {
        let earlier = mem::replace(&mut self.slab_classes[class].idle, number);
        if let Some(&Chunk { address, slab: Some(slab), .. }) = earlier.and_then(|it| self.remove_if_idle(it))
        {
            // If the slab is then idle and over the quota, the caller sees that too.
            let _ = self.free(Block { address, chunk: slab });
        }
    }

    /// For a chunk that has been taken out of an `idle`. Its size goes back to the quota.
    fn remove_if_idle(&mut self, number: u32) -> Option<&Chunk> {
        let chunk = &mut self.chunks[number];
        chunk.was_idle = false;
        if !chunk.is_idle() {
            return None;
        }
        (chunk.blocks, chunk.free) = (0, 0);
        let (class, size) = (chunk.class, chunk.request.size as isize);
        self.by_address.remove(chunk.address);
        self.count_bytes(class, -size);
        self.quota += size;
        Some(&self.chunks[number])
    }

    /// Frees the block that starts at this address, and gives its chunk. `None` if the program holds none here.
    pub fn free_explicit(&mut self, address: usize) -> Option<(u32, Freed)> {
        let (_, number) = self.by_address.floor(address)?;
        let chunk = &mut self.chunks[number];
        chunk.explicit ^= chunk.explicit_bit(address)?;
        self.recent_blocks[hash_of(address, RECENT_BLOCKS)] = RecentBlock::NONE;
        Some((number, self.free(Block { address, chunk: number })))
    }

    /// As `free_explicit`, for a block in `recent_blocks` that needs no further step. False if it did nothing.
    #[inline]
    pub fn free_explicit_at_once(&mut self, address: usize) -> bool {
        let given = &mut self.recent_blocks[hash_of(address, RECENT_BLOCKS)];
        let RecentBlock { block, bit } = *given;
        let Some(chunk) = self.chunks.get_mut(block.chunk).filter(|_| block.address == address) else {
            return false;
        };
        if chunk.free | bit == chunk.blocks {
            if self.quota < chunk.request.size as isize || !chunk.was_idle {
                return false;
            }
            self.quota -= chunk.request.size as isize;
        }
        given.block.chunk = END;
        chunk.explicit ^= bit;
        chunk.add_free(bit, block.chunk, &mut self.open)
    }

    /// Forgets a chunk that is in no list.
    pub fn remove_chunk(&mut self, number: u32) -> &Chunk {
        self.chunks.vacate(number);
        self.by_address.remove(self.chunks[number].address);
        &self.chunks[number]
    }

    /// Forgets the largest idle chunk other than `kept`, and gives what the plugin needs to free it. It changes the
    /// quota also if there is none.
    pub fn remove_idle(&mut self, kept: Option<u32>) -> Option<(Request, usize)> {
        for class in 0..SLAB_CLASSES {
            if self.slab_classes[class].idle != kept {
                self.replace_idle_in_slab(class, None);
            }
        }
        loop {
            let candidate @ (_, number) = self.idle.pop()?;
            if Some(number) == kept {
                let other = self.remove_idle(None);
                self.idle.push(candidate);
                return other;
            }
            if let Some(chunk) = self.remove_if_idle(number) {
                return Some((chunk.request, chunk.address));
            }
        }
    }

    /// Bytes of device memory in blocks that are not free.
    pub fn in_use(&self) -> usize {
        let in_chunk = |chunk: &Chunk| match chunk.class {
            Some(_) => chunk.request.size - chunk.free.count_ones() as usize * chunk.block_size,
            None if chunk.request.kind == MemoryKind::Device => chunk.request.size,
            None => 0,
        };
        self.by_address.iter().map(|(_, number)| in_chunk(&self.chunks[number])).sum()
    }

    /// Notes that a block of `chunk` has this many members, and gives the pack's number.
    pub fn add_pack(&mut self, chunk: u32, members: usize) -> u32 {
        self.packs.insert(Pack { chunk, members })
    }

    /// Gives the pack's chunk if that was its last member.
    pub fn leave_pack(&mut self, number: u32) -> Option<u32> {
        self.packs[number].members -= 1;
        (self.packs[number].members == 0).then(|| {
            self.packs.vacate(number);
            self.packs[number].chunk
        })
    }
}
