//! Where each thread records for the summary and the profile, so that threads share no lock.

use std::sync::atomic::{AtomicU32, Ordering};

use super::sinks::profile::Track;
use super::sinks::summary::LineCosts;
use crate::support::sync::{Guard, Mutex, Rank};

pub struct ThreadStats {
    pub costs: LineCosts,
    pub track: Track,
}

/// A thread that ends leaves its statistics to the next new one, so their number stays bounded.
pub(super) struct AllStats {
    all: Vec<&'static Mutex<ThreadStats>>,
    unused: Vec<&'static Mutex<ThreadStats>>,
}

pub(super) static ALL_STATS: Mutex<AllStats> =
    Mutex::new(Rank::AllStats, AllStats { all: Vec::new(), unused: Vec::new() });
/// Counts the forks that led to this process.
static EPOCH: AtomicU32 = AtomicU32::new(0);

/// A thread's own statistics, and the epoch in which it got them.
#[derive(Default)]
pub struct StatsHandle(Option<(&'static Mutex<ThreadStats>, u32)>);

impl StatsHandle {
    #[inline]
    pub fn lock(&mut self) -> Guard<'static, ThreadStats> {
        self.current().unwrap_or_else(|| self.open()).lock()
    }

    #[inline]
    fn current(&self) -> Option<&'static Mutex<ThreadStats>> {
        self.0.filter(|&(_, epoch)| epoch == EPOCH.load(Ordering::Relaxed)).map(|(stats, _)| stats)
    }

    #[cold]
    fn open(&mut self) -> &'static Mutex<ThreadStats> {
        let mut all_stats = ALL_STATS.lock();
        let stats = all_stats.unused.pop().unwrap_or_else(|| {
            let stats =
                ThreadStats { costs: LineCosts::default(), track: Track::new(all_stats.all.len() + 1) };
            let stats = &*Box::leak(Box::new(Mutex::new(Rank::ThreadStats, stats)));
            all_stats.all.push(stats);
            stats
        });
        self.0 = Some((stats, EPOCH.load(Ordering::Relaxed)));
        stats
    }
}

impl Drop for StatsHandle {
    fn drop(&mut self) {
        if let Some(stats) = self.current() {
            ALL_STATS.lock().unused.push(stats);
        }
    }
}

impl AllStats {
    /// In a child process, which reports only its own work. Other threads' statistics may be locked for ever.
    pub fn forget(&mut self) {
        (self.all, self.unused) = Default::default();
        EPOCH.fetch_add(1, Ordering::Relaxed);
    }
}

pub fn for_each_thread(mut visit: impl FnMut(&mut ThreadStats)) {
    ALL_STATS.lock().all.iter().for_each(|stats| visit(&mut stats.lock()));
}
