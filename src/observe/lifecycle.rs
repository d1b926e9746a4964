//! The life of the listeners that report on a whole run: their start, a `fork`, and the end.

use std::any::Any;
use std::process;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use omptarget_reports::output::Claimant;
use once_cell::race::OnceBox;

use super::event::DeviceEvent;
use super::listeners::Listeners;
use super::report_files::{FILES, ReportFiles, Reports};
use super::sinks::{advice, ompt, profile};
use super::startup::{self, STARTUP, Startup};
use super::thread_stats::{ALL_STATS, AllStats};
use super::writer::{self, Occasion, Task};
use super::{occupancy, origin, report};
use crate::support::exit_hook;
use crate::support::sync::Guard;

static REPORTS: OnceBox<Reports> = OnceBox::new();
/// The id of the process that is to report, or 0. A child of `vfork` shares this memory, and must do nothing.
static REPORTER: AtomicU32 = AtomicU32::new(0);
static IS_FORKED: AtomicBool = AtomicBool::new(false);
/// A construct has ended, and the files have been saved with it.
static HAS_SAVED: AtomicBool = AtomicBool::new(false);

/// Threads may race.
pub fn start(reports: &Reports) {
    REPORTS.get_or_init(|| {
        if !reports.listeners().is_empty() {
            writer::assign(Task { save, is_needed: || ALL_STATS.lock().is_in_use() });
            REPORTER.store(process::id(), Ordering::Release);
            reports.listeners().switch(true);
        }
        Box::new(reports.clone())
    });
}

/// A thread has begun its first construct.
#[cold]
pub(super) fn start_saving() {
    exit_hook::install(finish);
    writer::start();
}

/// A construct has ended. The first is saved at once, so that a bad name is reported before a long run, and so
/// that even the shortest process leaves its files.
#[inline]
pub(super) fn save_if_first() {
    if !HAS_SAVED.load(Ordering::Relaxed) && !HAS_SAVED.swap(true, Ordering::Relaxed) {
        save(Occasion::Periodic);
    }
}

#[cold]
fn save(occasion: Occasion) {
    let Some(reports) = REPORTS.get() else { return };
    let mut files = FILES.lock();
    let has_offloaded = !ALL_STATS.lock().rows.constructs.is_empty();
    let claimant = match (has_offloaded, IS_FORKED.load(Ordering::Relaxed)) {
        (true, false) => Claimant::Original,
        (true, true) => Claimant::Forked,
        (false, false) if occasion == Occasion::Final => Claimant::Idle,
        (false, _) => return,
    };
    files.get_or_insert_with(|| ReportFiles::open(reports, claimant)).save(occasion);
}

pub fn tell_of_device(device: u8, event: DeviceEvent) {
    if let DeviceEvent::Opened { name } = event {
        profile::name_device(device, name);
    }
    ompt::on_device_event(device, event);
}

/// Completes the reports, once. Other threads may still be offloading, and this one may be in a signal handler.
pub fn finish() {
    if REPORTER.load(Ordering::Acquire) == process::id() {
        writer::finish();
    }
}

/// In a child process whose locks are in an unknown state. It writes no report.
pub fn abandon() {
    REPORTER.store(0, Ordering::Release);
    Listeners::WITH_ROWS.switch(false);
}

/// This module's locks, held across a `fork`.
pub struct Frozen {
    files: Guard<'static, Option<ReportFiles>>,
    all_stats: Guard<'static, AllStats>,
    transfers: Guard<'static, advice::Transfers>,
    startup: Guard<'static, Startup>,
    _others: [Box<dyn Any>; 4],
}

pub fn freeze() -> Frozen {
    Frozen {
        files: FILES.lock(),
        all_stats: ALL_STATS.lock(),
        transfers: advice::TRANSFERS.lock(),
        startup: STARTUP.lock(),
        _others: [
            Box::new(occupancy::BLOCKS.lock()),
            Box::new(ompt::freeze()),
            Box::new(origin::ORIGINS.lock()),
            Box::new(report::WARNINGS.lock()),
        ],
    }
}

impl Frozen {
    /// A child process reports only its own work, to files of its own.
    pub fn start_afresh(&mut self) {
        (*self.files, *self.transfers, *self.startup) = Default::default();
        self.all_stats.forget();
        writer::forget();
        startup::begin();
        IS_FORKED.store(true, Ordering::Relaxed);
        HAS_SAVED.store(false, Ordering::Relaxed);
        if REPORTER.load(Ordering::Relaxed) != 0 {
            REPORTER.store(process::id(), Ordering::Release);
        }
    }
}
