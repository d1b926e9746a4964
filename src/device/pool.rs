//! Device memory, taken from the plugin in chunks and kept for reuse.
//!
//! Each thread allocates in a lane of its own, so that threads do not share a lock. Nothing is
//! written into the blocks: the host may not be able to reach them.

use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin::Fault;
use omptarget_plugin::abi::{MemoryKind, Request};
use slab::Slab;

use super::size_class::{PAGE, SizeClass};
use crate::plugin::Plugin;
use crate::settings::settings;
use crate::support::OrderedMap;
use crate::support::sync::{Guard, Mutex, Padded, Rank};

pub(super) const LANES: usize = 64;

pub struct Pool {
    plugin: &'static Plugin,
    device: u32,
    lanes: Box<[Padded<Mutex<Lane>>]>,
    /// The largest block that is kept.
    threshold: usize,
    /// Bounds `idle_large`.
    limit: usize,
    /// Bytes in idle chunks of one block. Those of small blocks are counted by each lane, so
    /// that small maps write nothing that is shared.
    idle_large: Padded<AtomicUsize>,
}

/// One allocation from the plugin: up to 64 blocks of one size.
struct Chunk {
    address: usize,
    request: Request,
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

    #[inline(always)]
    fn bit_of(&self, address: usize) -> u64 {
        1 << ((address - self.address) >> self.shift)
    }
}

#[derive(Default)]
pub(super) struct Lane {
    chunks: Slab<Chunk>,
    by_address: OrderedMap<u32>,
    /// For each class, the chunks that have a free block.
    open: Vec<Vec<u32>>,
    idle_small: usize,
    packs: Slab<Pack>,
}

/// A block that several mappings share.
struct Pack {
    chunk: u32,
    members: usize,
}

/// What `free` has done with a block.
#[must_use]
#[derive(PartialEq, Eq)]
pub(super) enum Freed {
    Done,
    /// The cache was full. It should be trimmed, so that sizes no longer in use make way.
    Overflowed,
}

impl Pool {
    pub(super) fn new(plugin: &'static Plugin, device: u32, number: u8) -> Self {
        let lane = |lane| Padded(Mutex::new(Rank::PoolLane(number, lane as u8), Lane::default()));
        Self {
            plugin,
            device,
            lanes: (0..LANES).map(lane).collect(),
            threshold: settings().cache_threshold,
            limit: settings().cache_limit,
            idle_large: Padded(AtomicUsize::new(0)),
        }
    }

    #[inline(always)]
    pub(super) fn lane(&self, lane: u8) -> Guard<'_, Lane> {
        self.lanes[usize::from(lane)].0.lock()
    }

    /// Every lane, held across a `fork`.
    pub fn freeze(&self) -> impl Sized {
        self.lanes.iter().map(|lane| lane.0.lock()).collect::<Vec<_>>()
    }

    /// A block and its chunk, aligned as its size class is.
    #[inline(always)]
    pub(super) fn allocate(&self, lane: &mut Lane, size: usize) -> Result<(usize, u32), Box<Fault>> {
        if size > self.threshold {
            return self.allocate_exactly(lane, MemoryKind::Device, size);
        }
        let class = SizeClass::of(size);
        let number = match lane.open.get(class.index).and_then(|open| open.last()) {
            Some(&number) => number,
            None => self.grow(lane, class)?,
        };
        let chunk = &mut lane.chunks[number as usize];
        if chunk.is_idle() {
            if class.is_small() {
                lane.idle_small -= chunk.request.size;
            } else {
                self.idle_large.0.fetch_sub(chunk.request.size, Ordering::Relaxed);
            }
        }
        let block = chunk.free.trailing_zeros() as usize;
        chunk.free &= chunk.free - 1;
        if chunk.free == 0 {
            lane.open[class.index].pop();
        }
        Ok((chunk.address + block * class.size, number))
    }

    /// Adds an idle chunk.
    #[cold]
    fn grow(&self, lane: &mut Lane, class: SizeClass) -> Result<u32, Box<Fault>> {
        let count = if class.is_small() { u64::BITS as usize } else { 1 };
        let request =
            Request { kind: MemoryKind::Device, size: count * class.size, alignment: class.size.min(PAGE) };
        let number = self.add_chunk(lane, request, Some(class), u64::MAX >> (u64::BITS as usize - count))?;
        if class.is_small() {
            lane.idle_small += request.size;
        } else {
            self.idle_large.0.fetch_add(request.size, Ordering::Relaxed);
        }
        if lane.open.len() <= class.index {
            lane.open.resize_with(class.index + 1, Vec::new);
        }
        let chunk = &mut lane.chunks[number as usize];
        (chunk.free, chunk.position) = (chunk.blocks, lane.open[class.index].len());
        lane.open[class.index].push(number);
        Ok(number)
    }

    /// A block straight from the plugin, with nothing rounded up and nothing kept.
    #[cold]
    pub(super) fn allocate_exactly(
        &self,
        lane: &mut Lane,
        kind: MemoryKind,
        size: usize,
    ) -> Result<(usize, u32), Box<Fault>> {
        let alignment = SizeClass::of(size.min(PAGE)).size;
        let number = self.add_chunk(lane, Request { kind, size, alignment }, None, 1)?;
        Ok((lane.chunks[number as usize].address, number))
    }

    fn add_chunk(
        &self,
        lane: &mut Lane,
        request: Request,
        class: Option<SizeClass>,
        blocks: u64,
    ) -> Result<u32, Box<Fault>> {
        let address = self.plugin.allocate(self.device, request)?;
        let shift =
            class.filter(|class| class.is_small()).map_or(usize::BITS - 1, |class| class.size.ilog2());
        let number = lane.chunks.insert(Chunk {
            address,
            request,
            class,
            shift,
            blocks,
            free: 0,
            explicit: 0,
            position: 0,
        }) as u32;
        lane.by_address.insert(address, number);
        Ok(number)
    }

    /// `address` is anywhere in the block.
    #[inline(always)]
    pub(super) fn free(&self, lane: &mut Lane, number: u32, address: usize) -> Freed {
        let chunk = &mut lane.chunks[number as usize];
        let Some(class) = chunk.class else {
            self.release(lane, number);
            return Freed::Done;
        };
        if chunk.free == 0 {
            chunk.position = lane.open[class.index].len();
            lane.open[class.index].push(number);
        }
        chunk.free |= chunk.bit_of(address);
        if !chunk.is_idle() {
            return Freed::Done;
        }
        let size = chunk.request.size;
        if class.is_small() {
            lane.idle_small += size;
            if lane.idle_small > self.limit / LANES {
                self.release(lane, number);
            }
            Freed::Done
        } else if self.idle_large.0.fetch_add(size, Ordering::Relaxed) + size > self.limit {
            Freed::Overflowed
        } else {
            Freed::Done
        }
    }

    /// Gives a chunk with no block in use back to the plugin.
    #[cold]
    fn release(&self, lane: &mut Lane, number: u32) {
        let chunk = lane.chunks.remove(number as usize);
        lane.by_address.remove(chunk.address);
        if let Some(class) = chunk.class {
            let open = &mut lane.open[class.index];
            open.swap_remove(chunk.position);
            if let Some(&moved) = open.get(chunk.position) {
                lane.chunks[moved as usize].position = chunk.position;
            }
            if class.is_small() {
                lane.idle_small -= chunk.request.size;
            } else {
                self.idle_large.0.fetch_sub(chunk.request.size, Ordering::Relaxed);
            }
        }
        // SAFETY: the plugin gave this address for this request, and every block of it is free.
        unsafe { self.plugin.free(self.device, chunk.request, chunk.address) };
    }

    /// Gives back everything that is cached. The caller holds no lane.
    #[cold]
    pub fn trim(&self) {
        self.release_idle(|_, _, _| true);
    }

    /// Brings the large blocks back under the limit, the one just freed last. The caller holds no lane.
    #[cold]
    pub(super) fn shed(&self, latest: (u8, u32)) {
        let is_over = || self.idle_large.0.load(Ordering::Relaxed) > self.limit;
        self.release_idle(|lane, number, class| !class.is_small() && (lane, number) != latest && is_over());
    }

    fn release_idle(&self, is_unwanted: impl Fn(u8, u32, SizeClass) -> bool) {
        for index in 0..LANES as u8 {
            let lane = &mut *self.lane(index);
            for number in lane.open.concat() {
                let chunk = &lane.chunks[number as usize];
                if chunk.is_idle() && chunk.class.is_some_and(|class| is_unwanted(index, number, class)) {
                    self.release(lane, number);
                }
            }
        }
    }

    /// Bytes of device memory in blocks that are not free. The caller holds no lane.
    pub fn in_use(&self) -> usize {
        let in_chunk = |chunk: &Chunk| match chunk.class {
            Some(class) => chunk.request.size - chunk.free.count_ones() as usize * class.size,
            None if chunk.request.kind == MemoryKind::Device => chunk.request.size,
            None => 0,
        };
        self.lanes
            .iter()
            .map(|lane| lane.0.lock().chunks.iter().map(|(_, chunk)| in_chunk(chunk)).sum::<usize>())
            .sum()
    }
}

impl Lane {
    /// Notes that a block of `chunk` has this many members, and gives the pack's number.
    pub fn add_pack(&mut self, chunk: u32, members: usize) -> u32 {
        self.packs.insert(Pack { chunk, members }) as u32
    }

    /// Gives the pack's chunk if that was its last member.
    #[inline(never)]
    pub fn leave_pack(&mut self, number: u32) -> Option<u32> {
        let pack = &mut self.packs[number as usize];
        pack.members -= 1;
        (pack.members == 0).then(|| self.packs.remove(number as usize).chunk)
    }

    /// Notes that the program holds this block.
    #[inline(always)]
    pub fn hand_out(&mut self, number: u32, address: usize) {
        let chunk = &mut self.chunks[number as usize];
        chunk.explicit |= chunk.bit_of(address);
    }

    /// Takes back the block that starts at `address`, and gives its chunk. `None` if the program does not hold it.
    #[inline(always)]
    pub fn take_back(&mut self, address: usize) -> Option<u32> {
        let (start, number) = self.by_address.floor(address)?;
        let chunk = &mut self.chunks[number as usize];
        let is_block =
            address - start < chunk.request.size && (address - start).trailing_zeros() >= chunk.shift;
        let bit = is_block.then(|| chunk.bit_of(address)).filter(|bit| chunk.explicit & bit != 0)?;
        chunk.explicit &= !bit;
        Some(number)
    }
}
