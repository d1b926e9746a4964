//! A thread's way into a device's pool.

use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin::abi::MemoryKind;
use omptarget_plugin::{Fault, FaultKind};

use super::list;
use super::pool::{Freed, LANES, Lane, Pool};
use super::size_class::copy_alignment;
use crate::mapping::{Memory, Receipt};
use crate::support::sync::Guard;
use crate::support::{PerThread, Span};

/// The lane in which a thread allocates.
struct Home(u8);

impl Default for Home {
    fn default() -> Self {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        Self((THREADS.fetch_add(1, Ordering::Relaxed) % LANES) as u8)
    }
}

static HOME: PerThread<Home> = PerThread::new();

/// Keeps the last lane that it used locked, so that a run of calls locks once.
pub struct Allocator<'p> {
    pool: &'p Pool,
    home: u8,
    held: Option<(u8, Guard<'p, Lane>)>,
}

impl<'p> Allocator<'p> {
    #[inline]
    pub fn new(pool: &'p Pool) -> Self {
        Self { pool, home: HOME.with(|home| home.0), held: None }
    }

    #[inline]
    fn lane(&mut self, number: u8) -> &mut Lane {
        if self.held.as_ref().is_some_and(|(held, _)| *held != number) {
            self.held = None;
        }
        &mut self.held.get_or_insert_with(|| (number, self.pool.lane(number))).1
    }

    /// A block aligned to its size, up to a page.
    #[inline]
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
        Ok((address, Receipt { lane, chunk }))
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
        list::open().for_each(|device| device.pool.trim());
        self.pool.allocate_exactly(self.lane(self.home), kind, size)
    }

    /// A block that the program will free.
    #[inline]
    pub fn allocate_explicit(&mut self, kind: MemoryKind, size: usize) -> Result<usize, Box<Fault>> {
        let (address, Receipt { lane, chunk }) = self.block(kind, size)?;
        self.lane(lane).hand_out(chunk, address);
        Ok(address)
    }

    /// False, with nothing done, unless `allocate_explicit` gave this address and it is not yet freed.
    #[inline]
    pub fn free_explicit(&mut self, address: usize) -> bool {
        let home = usize::from(self.home);
        let mut lanes = (home..home + LANES).map(|lane| (lane % LANES) as u8);
        let receipt =
            lanes.find_map(|lane| Some(Receipt { lane, chunk: self.lane(lane).take_back(address)? }));
        receipt.map(|receipt| self.free(address, receipt)).is_some()
    }
}

impl Memory for Allocator<'_> {
    #[inline]
    fn allocate(&mut self, host: Span) -> Result<(usize, Receipt), Box<Fault>> {
        let offset = host.start & (copy_alignment(host) - 1);
        let (block, receipt) = self.block(MemoryKind::Device, offset + host.size())?;
        Ok((block + offset, receipt))
    }

    #[inline]
    fn free(&mut self, address: usize, Receipt { lane, chunk }: Receipt) {
        if self.pool.free(self.lane(lane), chunk, address) == Freed::Overflowed {
            self.held = None;
            self.pool.shed((lane, chunk));
        }
    }
}
