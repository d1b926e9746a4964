//! Where each thread records for the summary, the profile and the advice, so that threads share no lock.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};

use super::Origin;
use super::event::{Construct, Kind};
use super::listeners::Listeners;
use super::rows::{Row, VariableRow};
use super::sinks::profile::{self, Track};
use super::site::Caller;
use crate::support::sync::{Mutex, Rank};
use crate::support::{PointerCache, stack};

pub struct ThreadStats {
    number: usize,
    /// How many forks had led to the process that made it.
    epoch: u32,
    rows: PointerCache<&'static Row>,
    variables: PointerCache<&'static VariableRow>,
    pub track: Option<Track>,
}

/// The rows of all threads. They are never freed.
#[derive(Clone, Default)]
pub struct Rows {
    pub constructs: Vec<&'static Row>,
    pub variables: Vec<&'static VariableRow>,
}

pub(super) struct AllStats {
    pub rows: Rows,
    /// Those that the profile does not read yet.
    pub new_tracks: Vec<profile::Reader>,
    threads: usize,
    /// A thread that ends leaves its statistics to the next new one, so their number stays bounded.
    unused: Vec<ThreadStats>,
}

pub(super) static ALL_STATS: Mutex<AllStats> = Mutex::new(Rank::AllStats, AllStats::new());
static EPOCH: AtomicU32 = AtomicU32::new(0);

impl AllStats {
    const fn new() -> Self {
        let rows = Rows { constructs: Vec::new(), variables: Vec::new() };
        Self { rows, new_tracks: Vec::new(), threads: 0, unused: Vec::new() }
    }

    /// In a child process, which reports only its own work.
    pub fn forget(&mut self) {
        *self = Self::new();
        EPOCH.fetch_add(1, Ordering::Relaxed);
    }

    /// Whether any thread that has offloaded is still there.
    pub fn is_in_use(&self) -> bool {
        self.unused.len() < self.threads
    }
}

/// A thread's own statistics, once it has any.
#[derive(Default)]
pub struct StatsHandle(Option<ThreadStats>);

impl StatsHandle {
    #[inline]
    pub fn get(&mut self) -> Option<&mut ThreadStats> {
        self.0.as_mut().filter(|stats| stats.epoch == EPOCH.load(Ordering::Relaxed))
    }

    #[cold]
    pub fn open(&mut self) -> &mut ThreadStats {
        let mut all = ALL_STATS.lock();
        self.0.insert(all.unused.pop().unwrap_or_else(|| {
            let (track, reader) = Listeners::current().contains(Listeners::PROFILE).then(Track::new).unzip();
            all.new_tracks.extend(reader);
            all.threads += 1;
            let (rows, variables) = Default::default();
            ThreadStats { number: all.threads, epoch: EPOCH.load(Ordering::Relaxed), rows, variables, track }
        }))
    }
}

impl Drop for StatsHandle {
    fn drop(&mut self) {
        if self.get().is_some() {
            ALL_STATS.lock().unused.extend(self.0.take());
        }
    }
}

impl ThreadStats {
    /// The row of a construct that this thread has begun.
    #[inline]
    pub fn row(&mut self, construct: &Construct, listeners: Listeners) -> &'static Row {
        // Only a walk of the stack tells a routine's calls apart. Advice is of no use without a line.
        let has_own_row = listeners.contains(Listeners::ADVICE) && matches!(construct.kind, Kind::Routine(_));
        let (call, (place, kind)) = (if has_own_row { stack::outside_caller() } else { 0 }, construct.key());
        let key = (place | call, kind);
        self.rows.get(key).unwrap_or_else(|| self.add_row(key, construct, call))
    }

    #[cold]
    fn add_row(&mut self, key: (usize, usize), construct: &Construct, call: usize) -> &'static Row {
        let caller = match construct.kind {
            Kind::Directive(_) => Caller::if_needed(construct),
            Kind::Routine(_) => Caller::returning_to(call),
        };
        let row = &*Box::leak(Box::new(Row::new(*construct, self.number, caller)));
        ALL_STATS.lock().rows.constructs.push(row);
        self.rows.insert(key, row);
        row
    }

    #[inline]
    pub fn variable_row(&mut self, row: &'static Row, variable: Origin) -> &'static VariableRow {
        let key = (ptr::from_ref(row).addr(), variable.number());
        self.variables.get(key).unwrap_or_else(|| self.add_variable_row(key, row, variable))
    }

    #[cold]
    fn add_variable_row(
        &mut self,
        key: (usize, usize),
        row: &'static Row,
        variable: Origin,
    ) -> &'static VariableRow {
        let wants_advice = Listeners::current().contains(Listeners::ADVICE);
        let added = &*Box::leak(Box::new(VariableRow::new(row, variable, wants_advice)));
        ALL_STATS.lock().rows.variables.push(added);
        self.variables.insert(key, added);
        added
    }
}
