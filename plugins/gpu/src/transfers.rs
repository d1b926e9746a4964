//! Turns a batch's copies into few driver calls.
//!
//! Short uploads collect in windows until something else must follow them. Short downloads are listed,
//! joined where they lie close together, and handed to their destinations once the queue is idle.

use std::ops::Range;
use std::{mem, ptr};

use omptarget_plugin::abi::MemoryKind;

use crate::allocations::{Allocation, LastFound};
use crate::device::Device;
use crate::parallel_copy::ParallelCopier;
use crate::staging::{PIECE, Staging, Window};
use crate::vendor::{Context, Direction, Expected, Marker, OPERATIONS_AFTER_MARKER, PeerAddress, Queue};
use crate::{Block, Result};

/// Downloading this much in vain is cheaper than another call.
const GAP: usize = 4096;
const WORD: usize = size_of::<u32>();

/// Each unsafe function needs its addresses to stay valid until `settle` has returned.
pub struct Transfers<C: Context> {
    pub device: &'static Device<C>,
    pub queue: C::Queue,
    staging: Staging<C>,
    parallel: &'static ParallelCopier<C>,
    last_found: LastFound,
    /// Blocks that hold nothing yet, so that their gaps may be written too. In order of address, and apart.
    fresh: Vec<Window>,
    /// The latest upload elsewhere. It has no gaps, and meets none of `fresh`.
    latest: Option<Window>,
    /// Short downloads that are not yet queued.
    short_downloads: Vec<Block>,
    /// Long downloads that wait for `finish_held_downloads`.
    long_downloads: Vec<Block>,
    /// From staging memory to the host, once the queue is idle.
    staged_downloads: Vec<Block>,
    /// How long the queue's work will take. `None` if it is idle.
    pub busy: Option<Expected>,
    /// The bytes of the batch's packs.
    pub packed: usize,
}

impl<C: Context> Transfers<C> {
    pub fn new(device: &'static Device<C>, parallel: &'static ParallelCopier<C>) -> Result<Self> {
        Ok(Self {
            device,
            queue: device.context.queue()?,
            staging: Staging::new(),
            parallel,
            last_found: LastFound::default(),
            fresh: Vec::new(),
            latest: None,
            short_downloads: Vec::new(),
            long_downloads: Vec::new(),
            staged_downloads: Vec::new(),
            busy: None,
            packed: 0,
        })
    }

    #[inline]
    fn allocation_of(&self, start: usize, end: usize) -> Option<Allocation> {
        self.device.allocations.holding(start, end, &self.last_found)
    }

    /// The queue, for work that follows every upload so far.
    #[inline(always)]
    pub fn after_uploads(&mut self) -> Result<&mut C::Queue> {
        self.flush_uploads()?;
        self.busy.get_or_insert(Expected::Short);
        Ok(&mut self.queue)
    }

    #[inline(always)]
    pub fn flush_uploads(&mut self) -> Result<()> {
        while let Some(window) = self.fresh.pop() {
            self.flush(window)?;
        }
        self.latest.take().map_or(Ok(()), |window| self.flush(window))
    }

    #[inline(always)]
    fn flush(&mut self, window: Window) -> Result<()> {
        let Some(written) = window.written.clone() else { return Ok(()) };
        self.busy.get_or_insert(Expected::Short);
        // SAFETY: the promise made for each write; the staging memory stays until the queue is idle.
        unsafe {
            self.queue.copy(Direction::Upload, written.start, window.staged(written.start), written.len())
        }
    }

    /// Queues all that is pending.
    #[inline(always)]
    pub fn flush_all(&mut self) -> Result<()> {
        self.flush_uploads().and_then(|()| self.flush_downloads())
    }

    /// Queues all that is pending, and waits for it.
    #[inline(always)]
    pub fn settle(&mut self) -> Result<()> {
        self.flush_all().and_then(|()| self.drain())
    }

    /// Whether the queue is idle.
    pub fn poll(&mut self) -> Result<bool> {
        let is_idle = self.busy.is_none() || self.queue.poll()?;
        self.busy.take_if(|_| is_idle);
        Ok(is_idle)
    }

    /// Waits for what is queued, and leaves downloads in the staging memory.
    #[inline]
    pub fn wait(&mut self) -> Result<()> {
        if let Some(expected) = self.busy {
            self.queue.wait(expected)?;
            self.busy = None;
        }
        Ok(())
    }

    /// Waits for what is queued, and hands over its downloads. No window is open.
    #[inline(always)]
    fn drain(&mut self) -> Result<()> {
        self.wait()?;
        // SAFETY: the promise made for each download, which has now reached the staging memory.
        self.staged_downloads.iter().for_each(|arrival| unsafe { arrival.copy_on_host() });
        self.staged_downloads.clear();
        self.staging.reset();
        self.queue.unlock_host_memory()
    }

    /// The point after every upload so far. `None` if they are done.
    pub fn marker(&mut self) -> Result<Option<Marker>> {
        self.flush_uploads()?;
        if self.busy.is_some() {
            return self.queue.marker();
        }
        // Staging memory can be allocated only while the queue is idle, and the downloads will need some.
        self.staging.reserve(self.device, 0).map(|()| None)
    }

    /// Drops what is pending, and waits until no queued work uses anybody's memory.
    #[inline]
    pub fn abandon(&mut self) -> Result<()> {
        self.fresh.clear();
        self.latest = None;
        self.short_downloads.clear();
        self.long_downloads.clear();
        self.staged_downloads.clear();
        if self.busy.is_some() {
            // The failure may have been to make the context current, or have left a peer's.
            self.device.enter()?;
        }
        self.drain()
    }

    /// `size` is at most a piece. Any window may have been closed afterwards.
    #[inline]
    fn stage(&mut self, size: usize) -> Result<usize> {
        self.staging.take(size).map_or_else(|| self.empty_and_stage(size), Ok)
    }

    #[cold]
    fn empty_and_stage(&mut self, size: usize) -> Result<usize> {
        self.flush_uploads()?;
        self.drain()?;
        self.staging.reserve(self.device, self.packed)?;
        Ok(self.staging.take(size).expect("an empty buffer holds a piece"))
    }

    pub fn note_fresh(&mut self, block: Range<usize>) -> Result<()> {
        self.close_windows_on(&block)?;
        if block.len() <= PIECE {
            let staged = self.stage(block.len())?;
            let index = self.fresh.partition_point(|window| window.device.start < block.start);
            self.fresh.insert(index, Window::new(block, staged));
        }
        Ok(())
    }

    /// The index of the first fresh window that ends after `address`.
    fn fresh_from(&self, address: usize) -> usize {
        self.fresh.partition_point(|window| window.device.end <= address)
    }

    #[inline(always)]
    fn close_windows_on(&mut self, range: &Range<usize>) -> Result<()> {
        let fresh = self.fresh.get(self.fresh_from(range.start));
        let is_met = fresh.into_iter().chain(&self.latest).any(|window| window.meets(range));
        if is_met { self.flush_uploads() } else { Ok(()) }
    }

    /// # Safety
    /// The device range is valid.
    pub unsafe fn write<T: ?Sized>(&mut self, destination: usize, value: &T) -> Result<()> {
        // SAFETY: the caller's promise, and a staged upload reads its source at once.
        unsafe {
            self.upload_staged(destination, ptr::from_ref(value).cast::<u8>() as usize, size_of_val(value))
        }
    }

    /// # Safety
    /// See the type.
    #[inline(always)]
    pub unsafe fn upload(&mut self, destination: usize, source: usize, size: usize) -> Result<()> {
        let range = destination..destination + size;
        let is_short = size < self.device.context.limits().staged_copy;
        let is_fresh =
            || self.fresh.get(self.fresh_from(destination)).is_some_and(|window| window.covers(&range));
        // SAFETY: the caller's promise.
        unsafe {
            if !(is_short || is_fresh()) {
                self.close_windows_on(&range)?;
                if self.copy_directly(Direction::Upload, destination, source, size)? {
                    return Ok(());
                }
            }
            self.upload_staged(destination, source, size)
        }
    }

    /// # Safety
    /// See the type.
    #[inline(always)]
    unsafe fn upload_staged(&mut self, destination: usize, source: usize, size: usize) -> Result<()> {
        if !(1..=PIECE).contains(&size) {
            // SAFETY: the caller's promise.
            return unsafe { self.upload_pieces(destination, source, size) };
        }
        let staged = self.place_for(destination..destination + size)?;
        // SAFETY: the caller's promise, and the place has that many bytes.
        unsafe { ptr::copy_nonoverlapping(source as *const u8, staged as *mut u8, size) };
        Ok(())
    }

    /// An empty range has no pieces, and so makes no copy.
    ///
    /// # Safety
    /// See the type.
    #[inline(never)]
    unsafe fn upload_pieces(&mut self, destination: usize, source: usize, size: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        pieces(size).try_for_each(|(done, size)| unsafe {
            self.upload_staged(destination + done, source + done, size)
        })
    }

    /// Where to put the bytes for a range of at most a piece.
    #[inline(always)]
    fn place_for(&mut self, range: Range<usize>) -> Result<usize> {
        let index = self.fresh_from(range.start);
        let mut candidates = self.fresh.get_mut(index).into_iter().chain(&mut self.latest);
        if let Some(window) = candidates.find(|window| window.covers(&range)) {
            return Ok(window.write(range));
        }
        self.close_windows_on(&range)?;
        if let Some(mut window) = self.latest.take() {
            if window.device.end == range.start
                && self.allocation_of(window.device.start, range.end).is_some()
                && self.staging.extend(window.staged(range.start), range.len())
            {
                window.device.end = range.end;
                return Ok(self.latest.insert(window).write(range));
            }
            self.flush(window)?;
        }
        let staged = self.stage(range.len())?;
        Ok(self.latest.insert(Window::new(range.clone(), staged)).write(range))
    }

    /// False, with nothing done, if the driver cannot reach the host's side.
    ///
    /// # Safety
    /// See the type.
    unsafe fn copy_directly(
        &mut self,
        way: Direction,
        destination: usize,
        source: usize,
        size: usize,
    ) -> Result<bool> {
        let host = if way == Direction::Upload { source } else { destination };
        if let Some(copy) = self.parallel.prepare(self.device, host, size) {
            self.wait()?;
            // SAFETY: the caller's promise, and the queue is idle.
            return unsafe { copy.run(way, Block::contiguous(destination, source, size)) }.map(|()| true);
        }
        let holder = self.allocation_of(host, host + size);
        self.busy.get_or_insert(Expected::Short);
        // SAFETY: the caller's promise.
        unsafe {
            match holder.map(|allocation| allocation.kind) {
                Some(MemoryKind::Pinned | MemoryKind::Managed) => {
                    self.queue.copy(way, destination, source, size).map(|()| true)
                }
                _ => self.queue.copy_pageable(way, destination, source, size),
            }
        }
    }

    /// # Safety
    /// See the type. Only downloads follow until `settle`.
    pub unsafe fn download(&mut self, destination: usize, source: usize, size: usize) -> Result<()> {
        self.flush_uploads()?;
        let is_short = size < self.device.context.limits().staged_copy;
        // SAFETY: the caller's promise.
        if is_short || !unsafe { self.copy_directly(Direction::Download, destination, source, size)? } {
            self.short_downloads.extend(
                pieces(size).map(|(done, size)| Block::contiguous(destination + done, source + done, size)),
            );
        }
        Ok(())
    }

    /// Notes a download that is not to reach the host before `finish_held_downloads`.
    pub fn hold_download(&mut self, download: Block) {
        let is_short = download.run < self.device.context.limits().staged_copy.min(PIECE);
        if is_short { &mut self.short_downloads } else { &mut self.long_downloads }.push(download);
    }

    /// Queues as many short downloads as it can without waiting, and without holding up other queues.
    ///
    /// # Safety
    /// See the type. It follows a marker and one launch.
    pub unsafe fn prefetch_downloads(&mut self) -> Result<()> {
        if C::QUEUES_SHARE_COPY_ORDER {
            return Ok(());
        }
        let mut copies = 1..OPERATIONS_AFTER_MARKER;
        self.queue_downloads(|transfers, size| Ok(copies.next().and_then(|_| transfers.staging.take(size))))
    }

    /// # Safety
    /// See the type.
    pub unsafe fn finish_held_downloads(&mut self) -> Result<()> {
        while let Some(Block { destination, source, run, .. }) = self.long_downloads.pop() {
            // SAFETY: the caller's promise.
            unsafe { self.download(destination, source, run)? };
        }
        self.settle()
    }

    #[inline]
    fn flush_downloads(&mut self) -> Result<()> {
        if self.short_downloads.is_empty() {
            return Ok(());
        }
        self.queue_downloads(|transfers, size| transfers.stage(size).map(Some))
    }

    /// Queues short downloads for as long as `stage` gives staging memory.
    fn queue_downloads(
        &mut self,
        mut stage: impl FnMut(&mut Self, usize) -> Result<Option<usize>>,
    ) -> Result<()> {
        let mut wanted = mem::take(&mut self.short_downloads);
        wanted.sort_unstable_by_key(|download| download.source);
        let mut rest = &wanted[..];
        while !rest.is_empty() {
            let (count, range) = self.neighbours(rest);
            let Some(staged) = stage(self, range.len())? else { break };
            // SAFETY: the promise made for each download; what lies between them is of the same allocation.
            unsafe { self.after_uploads()?.copy(Direction::Download, staged, range.start, range.len())? };
            let arrival =
                |download: &Block| Block { source: staged + (download.source - range.start), ..*download };
            self.staged_downloads.extend(rest[..count].iter().map(arrival));
            rest = &rest[count..];
        }
        wanted.drain(..wanted.len() - rest.len());
        self.short_downloads = wanted;
        Ok(())
    }

    /// How many of these downloads, from the first on, one copy can serve, and its range.
    fn neighbours(&self, sorted: &[Block]) -> (usize, Range<usize>) {
        let mut range = sorted[0].source..sorted[0].source + sorted[0].run;
        let allocation = (sorted.len() > 1).then(|| self.allocation_of(range.start, range.end)).flatten();
        let limit = allocation.map_or(range.end, |allocation| allocation.end.min(range.start + PIECE));
        let joins = |next: &&Block| {
            let joins = next.source <= range.end + GAP && next.source + next.run <= limit;
            range.end = if joins { range.end.max(next.source + next.run) } else { range.end };
            joins
        };
        (1 + sorted[1..].iter().take_while(joins).count(), range)
    }

    /// Any part of a section that the driver cannot take in one call is halved until it can.
    ///
    /// # Safety
    /// As for `upload` and `download`.
    pub unsafe fn copy_block(&mut self, way: Direction, block: Block) -> Result<()> {
        let Block { destination, source, run, .. } = block;
        let (is_dense_enough, [inward, outward]) =
            (block.dense_size() <= PIECE && run < PIECE / 16, block.through(0));
        // SAFETY: the caller's promise; staging memory stays until the queue is idle.
        unsafe {
            match way {
                Direction::Upload if block.row_count() == 1 => self.upload(destination, source, run),
                Direction::Download if block.row_count() == 1 => self.download(destination, source, run),
                Direction::Within if block.row_count() == 1 => {
                    self.after_uploads()?.copy(way, destination, source, run)
                }
                Direction::Within if C::Queue::takes(&block) => self.queue_block(way, block),
                Direction::Upload if is_dense_enough && C::Queue::takes(&outward) => {
                    let [gather, send] = block.through(self.stage(block.dense_size())?);
                    gather.copy_on_host();
                    self.queue_block(way, send)
                }
                Direction::Download if is_dense_enough && C::Queue::takes(&inward) => {
                    let [fetch, scatter] = block.through(self.stage(block.dense_size())?);
                    self.staged_downloads.push(scatter);
                    self.queue_block(way, fetch)
                }
                _ => block.halves().into_iter().try_for_each(|half| self.copy_block(way, half)),
            }
        }
    }

    /// One call if the driver accepts the block, and else one for each row.
    ///
    /// # Safety
    /// See the type. The host's side is staging memory.
    unsafe fn queue_block(&mut self, way: Direction, block: Block) -> Result<()> {
        let queue = self.after_uploads()?;
        // SAFETY: the caller's promise.
        unsafe {
            if queue.copy_block(way, &block)? {
                return Ok(());
            }
            block
                .each_row()
                .try_for_each(|(destination, source)| queue.copy(way, destination, source, block.run))
        }
    }

    /// False, with nothing done, if the two GPUs cannot reach each other.
    ///
    /// # Safety
    /// See the type.
    pub unsafe fn copy_from(
        &mut self,
        destination: usize,
        peer: &Device<C>,
        source: usize,
        size: usize,
    ) -> Result<bool> {
        let place = |device: &Device<C>, address: usize| {
            let holder = device.allocations.holding(address, address + size, &LastFound::default());
            PeerAddress { address, allocation: holder.map(|allocation| allocation.base) }
        };
        let (destination, source) = (place(self.device, destination), place(peer, source));
        // SAFETY: the caller's promise.
        unsafe { self.after_uploads()?.copy_from_peer(destination, &peer.context, source, size) }
    }

    /// # Safety
    /// See the type.
    pub unsafe fn fill(&mut self, address: usize, size: usize, byte: u8) -> Result<()> {
        let head = size.min(address.next_multiple_of(WORD) - address);
        let words = (size - head) / WORD * WORD;
        // SAFETY: the caller's promise.
        unsafe {
            if words > 0 {
                self.after_uploads()?.fill(address + head, words, byte)?;
            }
            self.write(address, &[byte; WORD][..head])?;
            self.write(address + head + words, &[byte; WORD][..size - head - words])
        }
    }
}

/// The offset and size of each piece of a copy.
pub fn pieces(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).step_by(PIECE).map(move |done| (done, PIECE.min(size - done)))
}
