//! One thread's share of a pool: its chunks, and which of their blocks are free.
//!
//! Nothing is written into the blocks: the host may not be able to reach them.

use omptarget_plugin::abi::{MemoryKind, Request};

use super::size_class::SizeClass;
use crate::support::{OrderedMap, Slots, hash_of};

const GUESSES: usize = 64;

/// One allocation from the plugin: up to 64 blocks of one size.
pub(super) struct Chunk {
    pub address: usize,
    pub request: Request,
    /// `None` if it is one block that goes back to the plugin when freed.
    class: Option<SizeClass>,
    /// Turns an offset into a block's number: blocks that share a chunk are a power of two in size.
    shift: u32,
    /// One bit for each block.
    blocks: u64,
    free: u64,
    /// The blocks that the program asked for, and may free.
    explicit: u64,
    /// Its place in its class's list, while it has a free block.
    position: usize,
}

impl Chunk {
    #[inline(always)]
    fn is_idle(&self) -> bool {
        self.free == self.blocks
    }

    /// The bit of the block that starts at `address`, if the program holds it.
    #[inline(always)]
    fn explicit_bit(&self, address: usize) -> Option<u64> {
        let offset = address.wrapping_sub(self.address);
        let block = offset >> self.shift;
        (block < 64 && block << self.shift == offset && self.explicit >> block & 1 == 1).then(|| 1 << block)
    }
}

/// A block that has been taken.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub address: usize,
    pub chunk: u32,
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
    /// The lane's idle chunks are more than it has been allowed.
    Overdrawn,
}

pub(super) struct Lane {
    chunks: Slots<Chunk>,
    by_address: OrderedMap<u32, 8>,
    /// By a hash of a block's address, the chunk that it most likely is in.
    guesses: [u32; GUESSES],
    /// For each class, the chunks that have a free block.
    open: Vec<Vec<u32>>,
    /// The part of the pool's limit that the lane has been granted, less the bytes of its idle chunks.
    pub allowance: isize,
    packs: Slots<Pack>,
}

/// A block that several mappings share.
struct Pack {
    chunk: u32,
    members: usize,
}

impl Lane {
    pub fn new() -> Self {
        Self {
            chunks: Slots::default(),
            by_address: OrderedMap::default(),
            guesses: [0; GUESSES],
            open: Vec::new(),
            allowance: 0,
            packs: Slots::default(),
        }
    }

    /// A free block of this class, if there is one.
    #[inline(always)]
    pub fn take(&mut self, class: SizeClass, holder: Holder) -> Option<Block> {
        let open = self.open.get_mut(class.index)?;
        let number = *open.last()?;
        let chunk = &mut self.chunks[number];
        if chunk.is_idle() {
            self.allowance += chunk.request.size as isize;
        }
        let address = chunk.address + chunk.free.trailing_zeros() as usize * class.size;
        let rest = chunk.free & chunk.free.wrapping_sub(1);
        if holder == Holder::Program {
            chunk.explicit |= chunk.free ^ rest;
            self.guesses[hash_of(address, GUESSES)] = number;
        }
        chunk.free = rest;
        if rest == 0 {
            open.pop();
        }
        Some(Block { address, chunk: number })
    }

    /// Adds what the plugin has given for `request`, and takes its first block.
    pub fn add_chunk(
        &mut self,
        address: usize,
        request: Request,
        class: Option<SizeClass>,
        holder: Holder,
    ) -> Block {
        let count = class.map_or(1, |class| request.size / class.size);
        let shift = if count > 1 { (request.size / count).ilog2() } else { usize::BITS - 1 };
        let (blocks, explicit) = (u64::MAX >> (64 - count), u64::from(holder == Holder::Program));
        let chunk = Chunk { address, request, class, shift, blocks, free: blocks - 1, explicit, position: 0 };
        let number = self.chunks.insert(chunk);
        self.by_address.insert(address, number);
        if let Some(class) = class {
            self.open.resize_with(self.open.len().max(class.index + 1), Vec::new);
            if count > 1 {
                self.chunks[number].position = self.open[class.index].len();
                self.open[class.index].push(number);
            }
        }
        Block { address, chunk: number }
    }

    /// `address` is anywhere in the block.
    #[inline(always)]
    pub fn free(&mut self, Block { address, chunk: number }: Block) -> Freed {
        let chunk = &mut self.chunks[number];
        if chunk.free == 0 {
            let Some(class) = chunk.class else { return Freed::Unwanted };
            chunk.position = self.open[class.index].len();
            self.open[class.index].push(number);
        }
        chunk.free |= 1 << ((address - chunk.address) >> chunk.shift);
        if chunk.is_idle() {
            self.allowance -= chunk.request.size as isize;
            if self.allowance < 0 {
                return Freed::Overdrawn;
            }
        }
        Freed::Done
    }

    /// The chunk of a block that the program was given lately. Otherwise it is any number.
    #[inline(always)]
    pub fn guess(&self, address: usize) -> u32 {
        self.guesses[hash_of(address, GUESSES)]
    }

    /// The only chunk that `address` can be in.
    pub fn search(&self, address: usize) -> Option<u32> {
        self.by_address.floor(address).map(|(_, number)| number)
    }

    /// Frees the block that starts at this address. `None` if the program holds no such block of this chunk.
    #[inline(always)]
    pub fn take_back(&mut self, block: Block) -> Option<Freed> {
        let chunk = self.chunks.get_mut(block.chunk)?;
        chunk.explicit ^= chunk.explicit_bit(block.address)?;
        Some(self.free(block))
    }

    /// Forgets a chunk that is idle or unwanted.
    pub fn remove_chunk(&mut self, number: u32) -> &Chunk {
        let &Chunk { address, request, class, position, .. } = &self.chunks[number];
        self.chunks.vacate(number);
        self.by_address.remove(address);
        if let Some(class) = class {
            let open = &mut self.open[class.index];
            open.swap_remove(position);
            if let Some(&moved) = open.get(position) {
                self.chunks[moved].position = position;
            }
            self.allowance += request.size as isize;
        }
        &self.chunks[number]
    }

    /// The largest first.
    pub fn idle_chunks(&self) -> Vec<u32> {
        self.open.iter().rev().flatten().copied().filter(|&number| self.chunks[number].is_idle()).collect()
    }

    /// Bytes of device memory in blocks that are not free.
    pub fn in_use(&self) -> usize {
        let in_chunk = |chunk: &Chunk| match chunk.class {
            Some(class) => chunk.request.size - chunk.free.count_ones() as usize * class.size,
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
