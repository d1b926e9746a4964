//! The life of the listeners that report on a whole run: their start, a `fork`, and the end.

use std::any::Any;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use once_cell::race::OnceBox;

use super::event::DeviceEvent;
use super::listeners::Listeners;
use super::sinks::summary_report::SummaryReport;
use super::sinks::{ompt, profile};
use super::{occupancy, origin, output, report, thread_stats};
use crate::support::sync::Guard;

/// What the user has asked for.
#[derive(Clone, Debug)]
pub struct Reports {
    pub profile: Option<PathBuf>,
    pub summary: bool,
    pub summary_json: Option<PathBuf>,
}

static REPORTS: OnceBox<Reports> = OnceBox::new();
static IS_FORKED: AtomicBool = AtomicBool::new(false);
static IS_FINISHED: AtomicBool = AtomicBool::new(false);

impl Reports {
    /// Threads may race.
    pub fn start(&self) {
        REPORTS.get_or_init(|| {
            self.profile.clone().into_iter().for_each(profile::start);
            Listeners::SUMMARY.switch(self.summary || self.summary_json.is_some());
            Box::new(self.clone())
        });
    }
}

pub fn tell_of_device(device: u8, event: DeviceEvent) {
    if let DeviceEvent::Opened { name } = event {
        profile::name_device(device, name);
    }
    ompt::on_device_event(device, event);
}

/// Writes the reports, once. Other threads may still be offloading.
pub fn finish() {
    let Some(reports) = REPORTS.get().filter(|_| !IS_FINISHED.swap(true, Ordering::AcqRel)) else { return };
    let mut rows = Vec::new();
    thread_stats::for_each_thread(|stats| {
        stats.track.flush();
        rows.extend(&stats.costs.rows);
    });
    profile::finish();
    let is_forked = IS_FORKED.load(Ordering::Relaxed);
    if is_forked && rows.is_empty() {
        return;
    }
    let summary = SummaryReport::new(&rows);
    if reports.summary {
        report::line(summary.text());
    }
    if let Some(mut file) =
        reports.summary_json.as_ref().and_then(|path| output::create("summary", path, is_forked))
        && let Err(error) = file.write_all(format!("{:#}\n", summary.json()).as_bytes())
    {
        report::warn(&format!("cannot write the summary: {error}"));
    }
}

/// In a child process whose locks are in an unknown state. It writes no report.
pub fn abandon() {
    IS_FINISHED.store(true, Ordering::Release);
    (Listeners::SUMMARY | Listeners::PROFILE).switch(false);
}

/// This module's locks, held across a `fork`.
pub struct Frozen {
    all_stats: Guard<'static, thread_stats::AllStats>,
    profile: Guard<'static, profile::Sink>,
    _others: [Box<dyn Any>; 4],
}

pub fn freeze() -> Frozen {
    Frozen {
        all_stats: thread_stats::ALL_STATS.lock(),
        profile: profile::SINK.lock(),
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
        self.all_stats.forget();
        self.profile.forget_file();
        IS_FORKED.store(true, Ordering::Relaxed);
    }
}
