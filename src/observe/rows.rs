//! What each directive has cost one thread.
//!
//! Only that thread counts in a row, and the writer reads it without a lock. So a signal handler that ends the
//! program can never wait for the code that it has interrupted.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use omptarget_reports::advice::Advice;
use omptarget_reports::dwarf::DebugInfo;
use omptarget_reports::summary::{Cost, Site, Volume};

use super::Origin;
use super::event::{Action, Construct, Work};
use super::site::{self, Caller};

/// Timing each batch would double the cost of a short construct. So that is done for a row's first calls, for all
/// calls if they are long, and else for a sample. The period is prime, so that it is out of step with the program.
const FIRST_CALLS: u64 = 16;
const LONG_NANOSECONDS: u64 = 50_000;
const SAMPLE_PERIOD: u64 = 61;

/// A number that only one thread changes.
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Ordering::Relaxed);
    }

    #[inline]
    pub fn add(&self, amount: u64) {
        self.set(self.get().wrapping_add(amount));
    }
}

#[derive(Default)]
pub struct VolumeCounter {
    count: Counter,
    bytes: Counter,
}

impl VolumeCounter {
    #[inline]
    pub fn add(&self, count: usize, bytes: usize) {
        self.count.add(count as u64);
        self.bytes.add(bytes as u64);
    }

    pub fn get(&self) -> Volume {
        Volume { count: self.count.get(), bytes: self.bytes.get() }
    }
}

/// Whether a call's kernels and copies are timed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Timing {
    #[default]
    Untimed,
    /// The times stand for the untimed calls too.
    Sample,
    Exact,
}

/// The nanoseconds of some calls.
#[derive(Default)]
struct Times {
    whole: Counter,
    kernels: Counter,
    copies: Counter,
}

#[derive(Default)]
pub struct Row {
    pub construct: Construct,
    /// The thread's number in the profile.
    pub thread: usize,
    caller: Option<Caller>,
    site: OnceLock<Site>,
    /// When the running call began, or 0.
    pub running_since: Counter,
    calls: Counter,
    nanoseconds: Counter,
    exact: Times,
    sampled: Times,
    /// The part of `nanoseconds` in which the advice has read large data.
    pub hashing_nanoseconds: Counter,
    pub kernels: Counter,
    pub between_devices: VolumeCounter,
    pub allocations: VolumeCounter,
}

/// What a row has done with one variable.
pub struct VariableRow {
    pub row: &'static Row,
    pub variable: Origin,
    pub to_device: VolumeCounter,
    pub from_device: VolumeCounter,
    /// Indexed by [`Advice`]. Empty unless advice is wanted.
    pub waste: Box<[WasteCounter]>,
}

#[derive(Default)]
pub struct WasteCounter {
    pub all: VolumeCounter,
    pub resent: Counter,
    /// In how many of them all bytes were compared, and not only a sample.
    pub certain: Counter,
    /// The row whose copy has made the first of them needless.
    pub since: OnceLock<&'static Row>,
}

impl Row {
    pub fn new(construct: Construct, thread: usize, caller: Option<Caller>) -> Self {
        Self { construct, thread, caller, ..Self::default() }
    }

    pub fn site(&self, debug_info: &mut DebugInfo) -> &Site {
        self.site.get_or_init(|| site::describe(&self.construct, self.caller.as_ref(), debug_info))
    }

    #[inline]
    pub fn next_timing(&self) -> Timing {
        match self.calls.get() {
            calls if calls < FIRST_CALLS || self.nanoseconds.get() >= calls * LONG_NANOSECONDS => {
                Timing::Exact
            }
            calls if calls % SAMPLE_PERIOD == FIRST_CALLS => Timing::Sample,
            _ => Timing::Untimed,
        }
    }

    #[inline]
    pub fn add_call(&self, nanoseconds: u64, timing: Timing, works: &[Work]) {
        self.running_since.set(0);
        self.calls.add(1);
        self.nanoseconds.add(nanoseconds);
        let times = match timing {
            Timing::Untimed => return,
            Timing::Sample => &self.sampled,
            Timing::Exact => &self.exact,
        };
        times.whole.add(nanoseconds);
        for work in works {
            match work.action {
                Action::Kernel { .. } => times.kernels.add(work.time.end - work.time.start),
                action if action.is_copy() => times.copies.add(work.time.end - work.time.start),
                _ => {}
            }
        }
    }

    /// Without the copies to and from the device, which the variables' rows have.
    pub fn cost(&self) -> Cost {
        let nanoseconds = self.nanoseconds.get();
        let rest = nanoseconds.saturating_sub(self.exact.whole.get());
        let estimate = |exact: &Counter, sampled: &Counter| {
            exact.get() + scaled(rest, sampled.get(), self.sampled.whole.get())
        };
        Cost {
            calls: self.calls.get(),
            nanoseconds,
            kernel_nanoseconds: estimate(&self.exact.kernels, &self.sampled.kernels),
            copy_nanoseconds: estimate(&self.exact.copies, &self.sampled.copies),
            kernels: self.kernels.get(),
            between_devices: self.between_devices.get(),
            allocations: self.allocations.get(),
            ..Cost::default()
        }
    }
}

impl VariableRow {
    pub fn new(row: &'static Row, variable: Origin, wants_advice: bool) -> Self {
        let waste = Advice::ALL.iter().filter(|_| wants_advice).map(|_| WasteCounter::default()).collect();
        Self {
            row,
            variable,
            to_device: VolumeCounter::default(),
            from_device: VolumeCounter::default(),
            waste,
        }
    }

    pub fn name(&self) -> Option<String> {
        site::variable_name(self.variable)
    }
}

/// The share of `amount` that `part` is of `whole`.
pub fn scaled(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part.min(whole)) / u128::from(whole.max(1))) as u64
}
