//! Counts a construct in its thread's rows, and adds it to its thread's track of the profile.

use omptarget_plugin::timing::{self, Interval};
use omptarget_reports::advice::MAX_SMALL_COPY;

use super::event::{Action, Construct, Work};
use super::listeners::Listeners;
use super::rows::{Row, Timing};
use super::sinks::advice::{self, Needless};
use super::thread_stats::{StatsHandle, ThreadStats};
use super::{lifecycle, occupancy};

#[derive(Default)]
pub struct Recorder {
    stats: StatsHandle,
    /// `None` if no report is wanted.
    row: Option<&'static Row>,
    listeners: Listeners,
    start: u64,
    timing: Timing,
    /// For the profile: when the construct has changed the device's memory, and to how many bytes.
    held: Vec<(u64, usize)>,
    /// For the advice: the needless copies, by their indices among the construct's works.
    needless: Vec<(usize, Needless)>,
}

impl Recorder {
    #[inline]
    pub fn begin(&mut self, construct: &Construct, listeners: Listeners) {
        (self.row, self.timing, self.listeners) = (None, Timing::Untimed, listeners);
        if !listeners.intersects(Listeners::WITH_ROWS) {
            return;
        }
        let row = match self.stats.get() {
            Some(stats) => stats.row(construct, listeners),
            None => {
                let row = self.stats.open().row(construct, listeners);
                lifecycle::start_saving();
                row
            }
        };
        self.timing =
            if listeners.intersects(Listeners::WITH_TIMES) { Timing::Exact } else { row.next_timing() };
        self.held.clear();
        self.needless.clear();
        (self.row, self.start) = (Some(row), timing::now());
        row.running_since.set(self.start);
    }

    #[inline]
    pub fn is_timed(&self) -> bool {
        self.timing != Timing::Untimed
    }

    /// The construct has allocated or freed `count` blocks.
    #[inline]
    pub fn add_memory(&mut self, action: Action, count: usize, bytes: usize, time: u64) {
        let Some(row) = self.row else { return };
        let held = if action == Action::Allocate {
            row.allocations.add(count, bytes);
            occupancy::add(row.construct.device, bytes)
        } else {
            occupancy::remove(row.construct.device, bytes)
        };
        if self.listeners.contains(Listeners::PROFILE) {
            self.held.push((time, held));
        }
    }

    /// The works from `first` on have just finished.
    pub fn examine_copies(&mut self, works: &[Work], first: usize) {
        let Some(row) = self.row else { return };
        let examine = |index| Some((index, advice::examine_copy(row, &works[index])?));
        self.needless.extend((first..works.len()).filter_map(examine));
    }

    #[inline]
    pub fn end(&mut self, end: u64, works: &[Work]) {
        // After a `fork` within the construct, the child has no statistics.
        let (Some(row), Some(stats)) = (self.row, self.stats.get()) else { return };
        for work in works {
            match work.action {
                Action::Kernel { .. } => row.kernels.add(1),
                Action::Upload => stats.variable_row(row, work.variable).to_device.add(1, work.bytes),
                Action::Download => stats.variable_row(row, work.variable).from_device.add(1, work.bytes),
                Action::Peer(_) => row.between_devices.add(1, work.bytes),
                _ => {}
            }
        }
        if self.listeners.contains(Listeners::ADVICE) {
            count_waste(stats, row, works, &self.needless);
        }
        row.add_call(end - self.start, self.timing, works);
        if let Some(track) = stats.track.as_mut().filter(|_| self.listeners.contains(Listeners::PROFILE)) {
            track.add(row, Interval { start: self.start, end }, works, &self.held);
        }
        lifecycle::save_if_first();
    }
}

fn count_waste(stats: &mut ThreadStats, row: &'static Row, works: &[Work], copies: &[(usize, Needless)]) {
    let mut count =
        |work: &Work, needless: Needless| needless.count(work, stats.variable_row(row, work.variable));
    copies.iter().for_each(|&(index, needless)| count(&works[index], needless));
    for work in works {
        if work.is_contiguous && work.bytes <= MAX_SMALL_COPY {
            count(work, Needless::SMALL_COPY);
        }
        advice::examine_allocation(row, work).into_iter().for_each(|needless| count(work, needless));
    }
}
