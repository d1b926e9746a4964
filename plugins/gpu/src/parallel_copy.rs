//! Splits a very large copy of ordinary host memory among a few threads.
//!
//! A GPU reaches only pinned memory, so the CPU has to copy each byte too. A driver does that on one core, which is
//! several times slower than the bus.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::{iter, mem};

use omptarget_plugin::abi::MemoryKind;
use omptarget_plugin::{nontemporal_copy, threads};

use crate::device::{Buffer, Device};
use crate::vendor::{Context, Direction, Expected, Queue};
use crate::{Block, Result, lock};

/// A helper on a busy core can delay the end by several milliseconds. Only a copy this long makes up for that.
const MIN_SIZE: usize = 64 << 20;
const MAX_THREADS: usize = 4;
/// Threads take pieces on demand, so a thread that starts late delays nobody.
const PIECE: usize = 1 << 20;

/// What one thread copies through. The CPU uses one half of the pinned memory while the GPU uses the other.
struct Channel<C: Context> {
    queue: C::Queue,
    pinned: Buffer<C>,
}

/// A GPU has one, which makes one copy at a time. Meanwhile other threads leave theirs to the driver.
pub struct ParallelCopier<C: Context> {
    /// Made for the first copy, and kept.
    channels: Mutex<Vec<Channel<C>>>,
}

/// The right to make one copy.
pub struct ParallelCopy<'c, C: Context> {
    device: &'static Device<C>,
    channels: MutexGuard<'c, Vec<Channel<C>>>,
    threads: usize,
}

impl<C: Context> ParallelCopier<C> {
    pub fn new() -> Self {
        Self { channels: Mutex::default() }
    }

    /// `None` leaves the copy to the driver.
    pub fn prepare(
        &self,
        device: &'static Device<C>,
        host: usize,
        size: usize,
    ) -> Option<ParallelCopy<'_, C>> {
        if size < MIN_SIZE || !device.context.stages_on_one_core(host) {
            return None;
        }
        let threads = Some(threads::cores().min(MAX_THREADS)).filter(|&count| count > 1)?;
        let mut channels = self.channels.try_lock().ok()?;
        while channels.len() < threads {
            channels.push(Channel::new(device).ok()?);
        }
        Some(ParallelCopy { device, channels, threads })
    }
}

impl<C: Context> ParallelCopy<'_, C> {
    /// Makes a contiguous upload or download, and waits for it.
    ///
    /// # Safety
    /// Both sides are valid, and no queued work uses them.
    pub unsafe fn run(mut self, way: Direction, block: Block) -> Result<()> {
        let Block { destination, source, run: size, .. } = block;
        let (channels, taken) = (Mutex::new(self.channels.iter_mut()), AtomicUsize::new(0));
        let next_piece = || {
            let start = Some(taken.fetch_add(PIECE, Ordering::Relaxed)).filter(|&start| start < size)?;
            Some(Block::contiguous(destination + start, source + start, PIECE.min(size - start)))
        };
        let copy_pieces = || {
            let channel = lock(&channels).next().expect("`prepare` has made one for each thread");
            self.device.enter()?;
            // SAFETY: the caller's promise, and each piece goes to one thread.
            unsafe {
                match way {
                    Direction::Upload => channel.upload(iter::from_fn(next_piece)),
                    _ => channel.download(iter::from_fn(next_piece)),
                }
            }
        };
        let failure = Mutex::new(None);
        threads::run_with_helpers(self.threads - 1, &|| {
            if let Err(fault) = copy_pieces() {
                *lock(&failure) = Some(fault);
            }
        });
        let Some(fault) = lock(&failure).take() else { return Ok(()) };
        // Never reused or freed, because the GPU may still use their memory.
        mem::forget(mem::take(&mut *self.channels));
        Err(fault)
    }
}

impl<C: Context> Channel<C> {
    fn new(device: &'static Device<C>) -> Result<Self> {
        Ok(Self {
            pinned: Buffer::new(device, MemoryKind::Pinned, 2 * PIECE)?,
            queue: device.context.queue()?,
        })
    }

    fn halves(&self) -> impl Iterator<Item = usize> + use<C> {
        [self.pinned.address, self.pinned.address + PIECE].into_iter().cycle()
    }

    /// # Safety
    /// Both sides of each piece are valid.
    unsafe fn upload(&mut self, pieces: impl Iterator<Item = Block>) -> Result<()> {
        for (Block { destination, source, run, .. }, half) in pieces.zip(self.halves()) {
            // SAFETY: the caller's promise. The queue holds at most the previous piece, which is in the other half.
            unsafe {
                Block::contiguous(half, source, run).copy_on_host();
                self.queue.wait(Expected::Short)?;
                self.queue.copy(Direction::Upload, destination, half, run)?;
            }
        }
        self.queue.wait(Expected::Short)
    }

    /// # Safety
    /// Both sides of each piece are valid.
    unsafe fn download(&mut self, pieces: impl Iterator<Item = Block>) -> Result<()> {
        // SAFETY: the caller's promise, and the piece has arrived.
        let hand_over =
            |piece: Block| unsafe { nontemporal_copy::copy(piece.destination, piece.source, piece.run) };
        let mut arrived = None;
        for (piece, half) in pieces.zip(self.halves()) {
            // SAFETY: the caller's promise. What was in this half has been handed over.
            unsafe { self.queue.copy(Direction::Download, half, piece.source, piece.run)? };
            arrived.into_iter().for_each(hand_over);
            self.queue.wait(Expected::Short)?;
            arrived = Some(Block { source: half, ..piece });
        }
        arrived.into_iter().for_each(hand_over);
        Ok(())
    }
}
