//! Pinned memory through which short copies go, and the device ranges that it stands in for.

use std::ops::Range;

use omptarget_plugin::abi::MemoryKind;

use crate::Result;
use crate::device::{Buffer, Device};
use crate::vendor::Context;

/// The most that one copy takes. A stream starts with room for two.
pub const PIECE: usize = 1 << 20;
/// A stream grows up to this for a batch with many packs.
const LARGEST: usize = 32 << 20;
const ALIGNMENT: usize = 64;

/// Handed out from the start, and taken back all at once when the queue is idle.
pub struct Staging<C: Context> {
    buffer: Option<Buffer<C>>,
    used: usize,
}

impl<C: Context> Staging<C> {
    pub fn new() -> Self {
        Self { buffer: None, used: 0 }
    }

    /// Makes room for two pieces besides `packed` bytes. Nothing of it is in use.
    pub fn reserve(&mut self, device: &'static Device<C>, packed: usize) -> Result<()> {
        let size = (packed / PIECE * PIECE).saturating_add(2 * PIECE).min(LARGEST);
        if self.buffer.as_ref().is_none_or(|buffer| buffer.size < size) {
            self.buffer = None;
            self.buffer = Some(Buffer::new(device, MemoryKind::Pinned, size)?);
        }
        Ok(())
    }

    /// `None` if it is full.
    pub fn take(&mut self, size: usize) -> Option<usize> {
        let (buffer, start) = (self.buffer.as_ref()?, self.used.next_multiple_of(ALIGNMENT));
        (start + size <= buffer.size).then(|| {
            self.used = start + size;
            buffer.address + start
        })
    }

    /// Adds to the latest piece, which ends at `end`. False if it cannot.
    pub fn extend(&mut self, end: usize, size: usize) -> bool {
        let fits = |buffer: &Buffer<C>| buffer.address + self.used == end && self.used + size <= buffer.size;
        let fits = self.buffer.as_ref().is_some_and(fits);
        self.used += if fits { size } else { 0 };
        fits
    }

    pub fn reset(&mut self) {
        self.used = 0;
    }
}

/// Staging memory that collects writes to a range of device memory, to be uploaded in one copy.
#[derive(Debug)]
pub struct Window {
    pub device: Range<usize>,
    staged: usize,
    /// The hull of what has been written.
    pub written: Option<Range<usize>>,
}

impl Window {
    pub fn new(device: Range<usize>, staged: usize) -> Self {
        Self { device, staged, written: None }
    }

    pub fn covers(&self, range: &Range<usize>) -> bool {
        self.device.start <= range.start && range.end <= self.device.end
    }

    pub fn meets(&self, range: &Range<usize>) -> bool {
        self.device.start < range.end && range.start < self.device.end
    }

    /// Where a device address is staged.
    pub fn staged(&self, address: usize) -> usize {
        self.staged + (address - self.device.start)
    }

    /// Notes a write to a range that it covers, and gives the place for the bytes.
    pub fn write(&mut self, range: Range<usize>) -> usize {
        let earlier = self.written.take().unwrap_or(range.clone());
        self.written = Some(earlier.start.min(range.start)..earlier.end.max(range.end));
        self.staged(range.start)
    }
}
