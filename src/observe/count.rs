//! What a running construct has cost, for the summary.

use super::summary::Amounts;
use super::{clock, occupancy};

pub struct Count {
    pub amounts: Amounts,
    pub(super) start: u64,
    device: u8,
    /// Bytes that the device's occupancy does not show yet. That is shared, so it is told seldom.
    allocated: usize,
    freed: usize,
}

impl Count {
    #[inline]
    pub fn begin(device: u8) -> Self {
        Self { amounts: Amounts::default(), start: clock::now(), device, allocated: 0, freed: 0 }
    }

    #[inline]
    pub fn allocate(&mut self, bytes: usize) {
        self.amounts.allocations.count_one(bytes);
        self.allocated += bytes;
    }

    #[inline]
    pub fn free(&mut self, bytes: usize) {
        self.freed += bytes;
    }

    /// Called where the construct holds the most, and at its end.
    #[inline]
    pub fn publish_memory(&mut self) {
        if self.allocated > 0 {
            occupancy::add(self.device, std::mem::take(&mut self.allocated));
        }
        if self.freed > 0 {
            occupancy::remove(self.device, std::mem::take(&mut self.freed));
        }
    }
}
