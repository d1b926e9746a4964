//! How much of each device's memory the program holds, and the most that it has held.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::listeners::Listeners;
use crate::support::sync::{Mutex, Rank};

const DEVICES: usize = 1 << u8::BITS;

static HELD: [AtomicUsize; DEVICES] = [const { AtomicUsize::new(0) }; DEVICES];
static PEAK: [AtomicUsize; DEVICES] = [const { AtomicUsize::new(0) }; DEVICES];

/// The blocks from `omp_target_alloc` by address, with their devices and sizes, which freeing does not repeat.
pub(super) type Blocks = BTreeMap<usize, (u8, usize)>;
pub(super) static BLOCKS: Mutex<Blocks> = Mutex::new(Rank::Blocks, BTreeMap::new());

/// Gives how much the device then holds.
#[inline]
pub(super) fn add(device: u8, bytes: usize) -> usize {
    let held = HELD[usize::from(device)].fetch_add(bytes, Ordering::Relaxed).wrapping_add(bytes);
    let peak = &PEAK[usize::from(device)];
    if held > peak.load(Ordering::Relaxed) {
        peak.fetch_max(held, Ordering::Relaxed);
    }
    held
}

/// Gives how much the device then holds.
#[inline]
pub(super) fn remove(device: u8, bytes: usize) -> usize {
    HELD[usize::from(device)].fetch_sub(bytes, Ordering::Relaxed).wrapping_sub(bytes)
}

/// For mappings that end outside any construct.
pub fn remove_untraced(device: u8, bytes: usize) {
    if Listeners::current().intersects(Listeners::WITH_ROWS) {
        remove(device, bytes);
    }
}

/// Each device that has held any.
pub(super) fn peaks() -> impl Iterator<Item = (usize, usize)> {
    PEAK.iter().map(|peak| peak.load(Ordering::Relaxed)).enumerate().filter(|&(_, peak)| peak > 0)
}

pub fn remember_block(address: usize, device: u8, size: usize) {
    BLOCKS.lock().insert(address, (device, size));
}

pub fn forget_block(address: usize) -> Option<(u8, usize)> {
    BLOCKS.lock().remove(&address)
}
