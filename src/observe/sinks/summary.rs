//! `LIBOMPTARGET_SUMMARY`: what each source line has cost, counted as the program runs.

use crate::observe::event::{Action, Construct, Work};
use crate::support::PointerCache;
use omptarget_plugin::timing::Interval;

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
    #[inline]
    fn count(&mut self, work: &Work) {
        let volume = match work.action {
            Action::Kernel { .. } => return self.kernels += 1,
            Action::Upload => &mut self.to_device,
            Action::Download => &mut self.from_device,
            Action::Peer(_) => &mut self.between_devices,
            Action::Allocate => &mut self.allocations,
            Action::Free | Action::Fill | Action::Associate | Action::Disassociate => return,
        };
        volume.add(Volume { count: 1, bytes: work.bytes as u64 });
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
pub struct LineCosts {
    pub rows: Vec<(Construct, Cost)>,
    index: PointerCache<usize>,
}

impl LineCosts {
    #[inline]
    pub fn add(&mut self, construct: &Construct, time: Interval, works: &[Work]) {
        let row = self.index.get(construct.key()).unwrap_or_else(|| {
            self.index.insert(construct.key(), self.rows.len());
            self.rows.push((*construct, Cost::default()));
            self.rows.len() - 1
        });
        let cost = &mut self.rows[row].1;
        (cost.calls, cost.nanoseconds) = (cost.calls + 1, cost.nanoseconds + (time.end - time.start));
        works.iter().for_each(|work| cost.amounts.count(work));
    }
}
