//! `LIBOMPTARGET_SUMMARY`: what each source line has cost, counted as the program runs.

use super::clock::Interval;
use super::event::{Action, Construct, Work};
use crate::support::Memo;

/// How often, and how many bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Volume {
    pub count: u64,
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Amounts {
    pub kernels: u64,
    pub to_device: Volume,
    pub from_device: Volume,
    pub between_devices: Volume,
    pub allocations: Volume,
}

impl Amounts {
    #[inline(always)]
    pub fn count(&mut self, work: &Work) {
        let volume = match work.action {
            Action::Kernel { .. } => return self.kernels += 1,
            Action::Upload => &mut self.to_device,
            Action::Download => &mut self.from_device,
            Action::Peer(_) => &mut self.between_devices,
            Action::Allocate => &mut self.allocations,
            Action::Free | Action::Fill | Action::Associate | Action::Disassociate => return,
        };
        volume.count_one(work.bytes);
    }

    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.kernels += other.kernels;
        self.to_device.add(other.to_device);
        self.from_device.add(other.from_device);
        self.between_devices.add(other.between_devices);
        self.allocations.add(other.allocations);
    }
}

impl Volume {
    #[inline]
    pub(super) fn count_one(&mut self, bytes: usize) {
        self.add(Self { count: 1, bytes: bytes as u64 });
    }

    #[inline]
    fn add(&mut self, other: Self) {
        (self.count, self.bytes) = (self.count + other.count, self.bytes.wrapping_add(other.bytes));
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub calls: u64,
    pub nanoseconds: u64,
    pub amounts: Amounts,
}

impl Cost {
    #[inline]
    pub fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.nanoseconds += other.nanoseconds;
        self.amounts.add(&other.amounts);
    }
}

/// One thread's costs.
#[derive(Default)]
pub struct Tally {
    pub rows: Vec<(Construct, Cost)>,
    index: Memo<usize>,
}

impl Tally {
    #[inline]
    pub fn add(&mut self, construct: &Construct, time: Interval, amounts: &Amounts) {
        let row = self.index.get(construct.key()).unwrap_or_else(|| {
            self.index.insert(construct.key(), self.rows.len());
            self.rows.push((*construct, Cost::default()));
            self.rows.len() - 1
        });
        self.rows[row].1.add(&Cost { calls: 1, nanoseconds: time.end - time.start, amounts: *amounts });
    }
}
