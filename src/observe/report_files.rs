//! Makes the reports from what the threads have recorded, and sends each where the user has asked.

use std::path::{Path, PathBuf};
use std::{io, mem};

use omptarget_plugin::timing;
use omptarget_reports::Process;
use omptarget_reports::dwarf::DebugInfo;
use omptarget_reports::output::{Claimant, Output, Revision};
use serde::Serialize;

use super::listeners::Listeners;
use super::report;
use super::sinks::profile::{self, Profile};
use super::sinks::{advice, summary};
use super::thread_stats::{ALL_STATS, Rows};
use super::writer::Occasion;
use crate::support::sync::{Mutex, Rank};

/// While nothing runs on a device, only the wall time changes. The files are then saved this many nanoseconds apart.
const IDLE_PAUSE: u64 = 10_000_000_000;

/// What the user has asked for.
#[derive(Clone, Debug)]
pub struct Reports {
    pub profile: Option<PathBuf>,
    pub summary: bool,
    pub summary_json: Option<PathBuf>,
    pub advice: bool,
    pub advice_json: Option<PathBuf>,
}

impl Reports {
    pub(super) fn listeners(&self) -> Listeners {
        let mut listeners = Listeners::empty();
        listeners.set(Listeners::PROFILE, self.profile.is_some());
        listeners.set(Listeners::SUMMARY, self.summary || self.summary_json.is_some());
        listeners.set(Listeners::ADVICE, self.advice || self.advice_json.is_some());
        listeners
    }

    /// The name of a variable that has asked for a file.
    fn variable(&self) -> &'static str {
        match (&self.summary_json, &self.profile) {
            (Some(_), _) => "LIBOMPTARGET_SUMMARY_JSON",
            (None, Some(_)) => "LIBOMPTARGET_PROFILE",
            (None, None) => "LIBOMPTARGET_ADVISE_JSON",
        }
    }
}

pub(super) struct ReportFiles {
    reports: &'static Reports,
    process: Process,
    debug_info: DebugInfo,
    /// Each is dropped at its first error.
    profile: Option<Profile>,
    summary: Option<Output>,
    advice: Option<Output>,
    /// Those of all threads, which must be emptied even if the profile has failed.
    tracks: Vec<profile::Reader>,
    /// When the summary and the advice were last saved, and after how many calls.
    saved: Option<(u64, u64)>,
    is_complete: bool,
}

/// `None` until the process offloads or ends.
pub(super) static FILES: Mutex<Option<ReportFiles>> = Mutex::new(Rank::ReportFiles, None);

fn or_warn<T>(what: &str, result: io::Result<T>) -> Option<T> {
    result.inspect_err(|error| report::warn(&format!("cannot write the {what} to {error}"))).ok()
}

fn save_json(what: &str, file: &mut Option<Output>, document: &impl Serialize, revision: Revision) {
    file.take_if(|file| or_warn(what, file.save(document, revision)).is_none());
}

impl ReportFiles {
    pub fn open(reports: &'static Reports, claimant: Claimant) -> Self {
        let mut process = Process::current(reports.variable());
        let claim = |what, name: Option<&Path>| or_warn(what, Output::claim(name?, &process, claimant))?;
        let profile = claim("profile", reports.profile.as_deref());
        let summary = claim("summary", reports.summary_json.as_deref());
        let advice = claim("advice", reports.advice_json.as_deref());
        // So that a later process of the job replaces an empty report.
        process.job.take_if(|_| claimant == Claimant::Idle);
        let profile = profile.and_then(|output| or_warn("profile", Profile::begin(output, &process)));
        let (debug_info, tracks) = Default::default();
        Self {
            reports,
            process,
            debug_info,
            profile,
            summary,
            advice,
            tracks,
            saved: None,
            is_complete: false,
        }
    }

    pub fn save(&mut self, occasion: Occasion) {
        if self.is_complete {
            return;
        }
        self.is_complete = occasion == Occasion::Final;
        let rows = {
            let mut all = ALL_STATS.lock();
            self.tracks.extend(mem::take(&mut all.new_tracks));
            if occasion == Occasion::Woken { Rows::default() } else { all.rows.clone() }
        };
        self.save_profile(&rows, occasion);
        match occasion {
            Occasion::Woken => {}
            Occasion::Periodic if !self.is_outdated(&rows) => {}
            Occasion::Periodic => self.save_totals(&rows, Revision::Interim),
            Occasion::Final => self.save_totals(&rows, Revision::Final),
        }
    }

    fn save_profile(&mut self, rows: &Rows, occasion: Occasion) {
        let (tracks, debug_info) = (&mut self.tracks, &mut self.debug_info);
        self.profile.take_if(|profile| {
            or_warn("profile", profile.save(tracks, rows, debug_info, occasion)).is_none()
        });
        if self.profile.is_none() {
            Listeners::PROFILE.switch(false);
            tracks.iter_mut().for_each(profile::Reader::discard);
        }
    }

    fn is_outdated(&mut self, rows: &Rows) -> bool {
        let (now, calls) = (timing::now(), rows.constructs.iter().map(|row| row.cost().calls).sum());
        let is_running = rows.constructs.iter().any(|row| row.running_since.get() != 0);
        let is_outdated =
            is_running || self.saved.is_none_or(|(time, count)| count != calls || now - time > IDLE_PAUSE);
        if is_outdated {
            self.saved = Some((now, calls));
        }
        is_outdated
    }

    fn save_totals(&mut self, rows: &Rows, revision: Revision) {
        let is_final = revision == Revision::Final;
        if self.summary.is_some() || self.reports.summary && is_final {
            let summary = summary::make(&self.process, rows, &mut self.debug_info, revision);
            save_json("summary", &mut self.summary, &summary, revision);
            if self.reports.summary && is_final {
                report::line(summary::Text(&summary));
            }
        }
        if self.advice.is_some() || self.reports.advice && is_final {
            let findings = advice::make(&self.process, rows, &mut self.debug_info);
            save_json("advice", &mut self.advice, &findings, revision);
            if self.reports.advice && is_final {
                report::line(advice::Text(&findings));
            }
        }
    }
}
