//! A thread's way into a device's pool.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin::abi::MemoryKind;
use omptarget_plugin::{Fault, FaultKind};

use super::list;
use super::pool::{Freed, LANES, Lane, Pool};
use super::size_class::{Layout, PAGE, copy_alignment};
use crate::mapping::{Extent, Memory, Receipt};
use crate::support::Span;
use crate::support::sync::Guard;

/// The lane in which this thread allocates.
#[inline(always)]
fn home() -> u8 {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    // Having no destructor, it can be used at any point of the thread's life.
    thread_local!(static HOME: Cell<Option<u8>> = const { Cell::new(None) });
    HOME.with(|home| {
        let lane = home.get().unwrap_or_else(|| (THREADS.fetch_add(1, Ordering::Relaxed) % LANES) as u8);
        home.set(Some(lane));
        lane
    })
}

/// Keeps the last lane that it used locked, so that a run of calls locks once.
pub struct Allocator<'p> {
    pool: &'p Pool,
    home: u8,
    held: Option<(u8, Guard<'p, Lane>)>,
}

impl<'p> Allocator<'p> {
    #[inline(always)]
    pub fn new(pool: &'p Pool) -> Self {
        Self { pool, home: home(), held: None }
    }

    #[inline(always)]
    fn lane(&mut self, number: u8) -> &mut Lane {
        if self.held.as_ref().is_some_and(|(held, _)| *held != number) {
            self.held = None;
        }
        &mut self.held.get_or_insert_with(|| (number, self.pool.lane(number))).1
    }

    /// A block aligned to its size, up to a page.
    #[inline(always)]
    pub fn block(&mut self, kind: MemoryKind, size: usize) -> Result<(usize, Receipt), Box<Fault>> {
        if isize::try_from(size).is_err() {
            return Err(Fault::new(FaultKind::OUT_OF_MEMORY, "no object can be that large"));
        }
        let (pool, lane) = (self.pool, self.home);
        let block = match kind {
            MemoryKind::Device => pool.allocate(self.lane(lane), size),
            _ => pool.allocate_exactly(self.lane(lane), kind, size),
        };
        let (address, chunk) = block.or_else(|fault| self.try_harder(fault, kind, size))?;
        Ok((address, Receipt { lane, extent: Extent::Whole, chunk }))
    }

    #[inline(never)]
    fn allocate_explicit(mut self, kind: MemoryKind, size: usize) -> Result<usize, Box<Fault>> {
        let (address, Receipt { lane, chunk, .. }) = self.block(kind, size)?;
        self.lane(lane).hand_out(chunk, address);
        Ok(address)
    }

    /// Caching must never be why an allocation fails. Devices can share their memory, so all give theirs back.
    #[cold]
    fn try_harder(
        &mut self,
        fault: Box<Fault>,
        kind: MemoryKind,
        size: usize,
    ) -> Result<(usize, u32), Box<Fault>> {
        if fault.kind != FaultKind::OUT_OF_MEMORY {
            return Err(fault);
        }
        self.held = None;
        list::trim();
        self.pool.allocate_exactly(self.lane(self.home), kind, size)
    }
}

/// The blocks that the program allocates and frees itself.
impl Pool {
    #[inline(always)]
    pub fn allocate_explicit(&self, kind: MemoryKind, size: usize) -> Result<usize, Box<Fault>> {
        if kind == MemoryKind::Device && size <= PAGE {
            let lane = &mut *self.lane(home());
            match self.allocate(lane, size) {
                Ok((address, chunk)) => {
                    lane.hand_out(chunk, address);
                    return Ok(address);
                }
                Err(fault) if fault.kind != FaultKind::OUT_OF_MEMORY => return Err(fault),
                Err(_) => {}
            }
        }
        Allocator::new(self).allocate_explicit(kind, size)
    }

    /// False, with nothing done, unless `allocate_explicit` gave this address and it is not yet freed.
    #[inline(always)]
    pub fn free_explicit(&self, address: usize) -> bool {
        self.free_in(home(), address) || self.free_anywhere(address)
    }

    #[cold]
    fn free_anywhere(&self, address: usize) -> bool {
        (0..LANES as u8).any(|lane| self.free_in(lane, address))
    }

    #[inline(always)]
    fn free_in(&self, number: u8, address: usize) -> bool {
        let mut lane = self.lane(number);
        let Some(chunk) = lane.take_back(address) else { return false };
        if self.free(&mut lane, chunk, address) == Freed::Overflowed {
            drop(lane);
            self.shed((number, chunk));
        }
        true
    }
}

impl Memory for Allocator<'_> {
    #[inline(always)]
    fn allocate(&mut self, host: Span) -> Result<(usize, Receipt), Box<Fault>> {
        let offset = host.start & (copy_alignment(host) - 1);
        let (block, receipt) = self.block(MemoryKind::Device, offset + host.size())?;
        Ok((block + offset, receipt))
    }

    fn allocate_pack(
        &mut self,
        hosts: &[Span],
        addresses: &mut Vec<usize>,
    ) -> Result<(Span, Receipt), Box<Fault>> {
        let mut layout = Layout::default();
        addresses.extend(hosts.iter().map(|&host| layout.place(host)));
        let (start, Receipt { lane, chunk, .. }) = self.block(MemoryKind::Device, layout.size)?;
        addresses.iter_mut().for_each(|address| *address += start);
        let pack = self.lane(lane).add_pack(chunk, hosts.len());
        Ok((Span { start, end: start + layout.size }, Receipt { lane, extent: Extent::Member, chunk: pack }))
    }

    #[inline(always)]
    fn free(&mut self, address: usize, Receipt { lane, extent, mut chunk }: Receipt) {
        if extent == Extent::Member {
            let Some(emptied) = self.lane(lane).leave_pack(chunk) else { return };
            chunk = emptied;
        }
        if self.pool.free(self.lane(lane), chunk, address) == Freed::Overflowed {
            self.held = None;
            self.pool.shed((lane, chunk));
        }
    }
}
