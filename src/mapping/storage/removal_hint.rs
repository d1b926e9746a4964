//! The memory that an entry's removal will touch. It is kept apart from the entry, in an eighth of the space, so that
//! a large shard can fetch that memory while it still waits for the entry.

use crate::support::LeafHint;

/// A wrong one costs only time.
#[derive(Clone, Copy)]
pub struct RemovalHint {
    /// The device copy's address, as far as 48 bits hold it.
    device_low: u32,
    device_high: u16,
    /// Where the index is likely to list the entry. That saves a search.
    pub leaf: LeafHint,
}

impl RemovalHint {
    #[inline(always)]
    pub fn new(device_address: usize, leaf: LeafHint) -> Self {
        Self { device_low: device_address as u32, device_high: (device_address >> u32::BITS) as u16, leaf }
    }

    #[inline(always)]
    pub fn device_address(self) -> usize {
        usize::from(self.device_high) << u32::BITS | self.device_low as usize
    }
}
