//! A thread's way into a device's pool.

use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin::Fault;
use omptarget_plugin::abi::MemoryKind;

use super::lane::{Block, Freed, Holder, Lane};
use super::pool::{LANES, Pool, SpareChunks};
use super::size_class::{Layout, SizeClass, copy_alignment};
use crate::mapping::{Memory, NotCached, Receipt};
use crate::support::Span;
use crate::support::sync::{BriefGuard, Thread};

/// The thread that has each lane, or 0.
static TENANTS: [AtomicUsize; LANES] = [const { AtomicUsize::new(0) }; LANES];
/// A thread that finds this many lanes taken shares its first choice.
const CHOICES: usize = 4;

/// The thread, and the lane that it tries first.
#[inline(always)]
fn first_choice() -> (usize, usize) {
    // Threads' stacks, which hold what this points to, are an odd number of pages apart.
    let Thread(thread) = Thread::current();
    (thread, (thread >> 12) % LANES)
}

/// The thread's lane, if that takes no search.
#[inline(always)]
fn usual_home() -> Option<u8> {
    let (thread, first) = first_choice();
    (TENANTS[first].load(Ordering::Relaxed) == thread).then_some(first as u8)
}

/// The lane in which this thread allocates.
#[inline(always)]
fn home() -> u8 {
    #[cold]
    fn search() -> u8 {
        let (thread, first) = first_choice();
        let is_had = |&lane: &usize| match TENANTS[lane].load(Ordering::Relaxed) {
            0 => TENANTS[lane].compare_exchange(0, thread, Ordering::Relaxed, Ordering::Relaxed).is_ok(),
            tenant => tenant == thread,
        };
        (first..first + CHOICES).map(|lane| lane % LANES).find(is_had).unwrap_or(first) as u8
    }
    usual_home().unwrap_or_else(search)
}

/// Keeps the last lane that it used locked, so that a run of calls locks once. It never calls the plugin.
pub struct Allocator<'p> {
    pool: &'p Pool,
    spare: &'p SpareChunks,
    held: Option<(u8, BriefGuard<'p, Lane>)>,
}

impl<'p> Allocator<'p> {
    #[inline(always)]
    pub fn new(pool: &'p Pool, spare: &'p SpareChunks) -> Self {
        Self { pool, spare, held: None }
    }

    #[inline(always)]
    fn lane(&mut self, number: u8) -> &mut Lane {
        if self.held.as_ref().is_some_and(|(held, _)| *held != number) {
            self.held = None;
        }
        &mut self.held.get_or_insert_with(|| (number, self.pool.lane(number))).1
    }

    /// A block of device memory, aligned to its size up to a page.
    #[inline(always)]
    fn block(&mut self, size: usize) -> Result<(usize, Receipt), NotCached> {
        let (lane, held) = self.held.get_or_insert_with(
            #[inline(always)]
            || {
                let number = home();
                (number, self.pool.lane(number))
            },
        );
        let lane = *lane;
        let Block { address, chunk } = match self.pool.reuse(held, size, Holder::Runtime) {
            Some(block) => block,
            None => self
                .pool
                .adopt(held, self.spare, MemoryKind::Device, size, Holder::Runtime)
                .ok_or(NotCached { size })?,
        };
        Ok((address, Receipt { lane, chunk }))
    }

    #[cold]
    fn settle(&mut self, chunk: u32, freed: Freed) {
        let (number, lane) = self.held.take().expect("it has just freed in a lane");
        self.pool.settle(lane, number, chunk, freed, self.spare);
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
    ) -> Result<(usize, Receipt), Box<Fault>> {
        let lane = home();
        let cached = (kind == MemoryKind::Device).then(|| self.reuse(&mut self.lane(lane), size, holder));
        let Block { address, chunk } =
            cached.flatten().map_or_else(|| self.new_block(lane, kind, size, holder), Ok)?;
        Ok((address, Receipt { lane, chunk }))
    }

    #[cold]
    fn new_block(
        &self,
        lane: u8,
        kind: MemoryKind,
        size: usize,
        holder: Holder,
    ) -> Result<Block, Box<Fault>> {
        let spare = &SpareChunks::default();
        self.grow(kind, [size].into_iter(), spare).map_err(|(_, fault)| fault)?;
        Ok(self.adopt(&mut self.lane(lane), spare, kind, size, holder).expect("it has just grown"))
    }

    /// Device memory for a region's private copies, which an `Allocator` frees.
    #[inline(always)]
    pub fn allocate_private(&self, size: usize) -> Result<(usize, Receipt), Box<Fault>> {
        self.allocate(MemoryKind::Device, size, Holder::Runtime)
    }

    /// Device memory, if it can be had with no call and no wait.
    #[inline(always)]
    pub fn allocate_at_once(&self, size: usize) -> Option<usize> {
        self.reuse(&mut *self.try_lane(usual_home()?)?, size, Holder::Program).map(|block| block.address)
    }

    pub fn allocate_explicit(&self, kind: MemoryKind, size: usize) -> Result<usize, Box<Fault>> {
        self.allocate(kind, size, Holder::Program).map(|(address, _)| address)
    }

    /// As `free_explicit`, but false also if it takes a call or a wait.
    #[inline(always)]
    pub fn free_at_once(&self, address: usize) -> bool {
        usual_home()
            .and_then(|number| self.try_lane(number))
            .is_some_and(|mut lane| lane.take_back_at_once(address))
    }

    /// False, with nothing done, unless the program was given this address and has not yet freed it.
    pub fn free_explicit(&self, address: usize) -> bool {
        [home()].into_iter().chain(self.lanes()).any(|number| {
            let mut lane = self.lane(number);
            let Some((chunk, freed)) = lane.take_back(address) else { return false };
            if freed != Freed::Done {
                let spare = SpareChunks::default();
                self.settle(lane, number, chunk, freed, &spare);
                spare.release(self);
            }
            true
        })
    }
}

impl Memory for Allocator<'_> {
    #[inline(always)]
    fn allocate(&mut self, host: Span) -> Result<(usize, Receipt), NotCached> {
        let offset = host.start & (copy_alignment(host) - 1);
        let (block, receipt) = self.block(offset + host.size())?;
        Ok((block + offset, receipt))
    }

    fn block_size(&self, host: Span) -> usize {
        let size = (host.start & (copy_alignment(host) - 1)).saturating_add(host.size());
        SizeClass::of(size.min(isize::MAX as usize)).size
    }

    fn block_at(&mut self, address: usize, Receipt { lane, chunk }: Receipt) -> Span {
        self.lane(lane).span_of(Block { address, chunk })
    }

    fn allocate_pack(
        &mut self,
        hosts: &[Span],
        addresses: &mut Vec<usize>,
    ) -> Result<(Span, Receipt), NotCached> {
        let mut layout = Layout::default();
        addresses.extend(hosts.iter().map(|&host| layout.place(host)));
        let (start, Receipt { lane, chunk, .. }) = self.block(layout.size)?;
        addresses.iter_mut().for_each(|address| *address += start);
        let pack = self.lane(lane).add_pack(chunk, hosts.len());
        Ok((Span { start, end: start + layout.size }, Receipt { lane, chunk: pack }))
    }

    #[inline(always)]
    fn free(&mut self, address: usize, Receipt { lane, chunk }: Receipt) {
        match self.lane(lane).free(Block { address, chunk }) {
            Freed::Done => {}
            freed => self.settle(chunk, freed),
        }
    }

    #[inline(never)]
    fn free_member(&mut self, address: usize, Receipt { lane, chunk: pack }: Receipt) {
        if let Some(chunk) = self.lane(lane).leave_pack(pack) {
            self.free(address, Receipt { lane, chunk });
        }
    }
}
