//! Writes the findings to standard error and to files. A repeated finding is counted, and not written again.

mod request;
mod sources;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::PathBuf;

use omptarget_notice::Origin;
use omptarget_reports::Process;
pub use omptarget_reports::findings::{Finding, SourceLine};
use omptarget_reports::findings::{Findings, Severity};
pub use omptarget_reports::kind::Kind;
use omptarget_reports::output::{self, Claimant, Output, Revision};
use omptarget_reports::sarif::Log;
use omptarget_reports::suppressions::Suppressions;

pub use self::request::REQUEST;
pub use self::sources::{Sources, parse_place};

/// What makes two findings the same: the kind, the directive and the variable.
pub type Key = (Kind, Origin, Origin);

/// What a process has to say at its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    NoErrors,
    Errors,
    /// Neither it nor any process that it has started has checked a directive.
    NothingChecked,
}

#[derive(Default)]
pub struct Report {
    all: Findings,
    /// Each one's index in `all`. `None` if it is suppressed.
    numbers: BTreeMap<Key, Option<usize>>,
    directives: usize,
    suppressions: Suppressions,
    json: Option<Output>,
    sarif: Option<Output>,
}

fn print(text: impl Display) {
    output::print(&format!("omptarget: {text}\n"));
}

fn warn_of(error: io::Error) {
    print(format_args!("warning: cannot write the findings to {error}"));
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Report {
    pub fn open(claimant: Claimant) -> Self {
        let process = Process::current(if REQUEST.json.is_some() { request::JSON } else { request::SARIF });
        let claim = |pattern: &Option<PathBuf>| {
            Output::claim(pattern.as_ref()?, &process, claimant).map_err(warn_of).ok()?
        };
        let (json, sarif) = (claim(&REQUEST.json), claim(&REQUEST.sarif));
        let read = |file: &PathBuf| {
            Suppressions::read(file)
                .map_err(|why| print(format_args!("warning: cannot read the suppressions: {why}")))
                .ok()
        };
        let suppressions = REQUEST.suppressions.as_ref().and_then(read).unwrap_or_default();
        let process = Process { job: process.job.clone().filter(|_| claimant != Claimant::Idle), ..process };
        let all = Findings { process, regions: Some(0), suppressed: Some(0), ..Findings::default() };
        let mut report = Self { all, numbers: BTreeMap::new(), directives: 0, suppressions, json, sarif };
        report.save(Revision::Interim);
        report
    }

    /// A forked child reports only its own findings, and to no file.
    pub fn reset_after_fork(&mut self) {
        self.all = Findings { process: self.all.process.clone(), ..Findings::default() };
        (self.numbers, self.directives, self.json, self.sarif) = Default::default();
    }

    pub fn count_directive(&mut self) {
        self.directives += 1;
        if self.directives == 1 {
            REQUEST.note_checked();
        }
    }

    pub fn count_region(&mut self) {
        *self.all.regions.get_or_insert(0) += 1;
    }

    /// If this finding exists already, counts it again and returns true.
    pub fn repeat(&mut self, key: Key) -> bool {
        let number = self.numbers.get(&key);
        number.copied().flatten().inspect(|&number| self.all.findings[number].count += 1);
        number.is_some()
    }

    pub fn add(&mut self, key: Key, finding: Finding) {
        if self.repeat(key) {
            return;
        }
        // Each instance of a template has directives of its own, on the same lines.
        let is_same = |other: &Finding| {
            (&other.kind, &other.variable) == (&finding.kind, &finding.variable)
                && finding.directive.is_some()
                && other.places().eq(finding.places())
        };
        let number = if self.suppressions.covers(&finding) {
            *self.all.suppressed.get_or_insert(0) += 1;
            None
        } else if let Some(number) = self.all.findings.iter().position(is_same) {
            let first = &mut self.all.findings[number];
            first.count += finding.count;
            first.bytes = first.bytes.zip(finding.bytes).map(|(first, more)| first + more);
            Some(number)
        } else {
            Some(self.add_new(finding))
        };
        self.numbers.insert(key, number);
    }

    fn add_new(&mut self, finding: Finding) -> usize {
        let rank = self.all.process.rank.map(|rank| format!("\n  rank:     {rank}"));
        print(format_args!("{finding}{}", rank.unwrap_or_default()));
        if let Some(file) = &REQUEST.new_suppressions
            && let Err(error) = Suppressions::append(file, &finding)
        {
            print(format_args!("warning: cannot write a suppression to {}: {error}", file.display()));
        }
        self.all.add(finding);
        // Save now, because the program may crash later.
        self.save(Revision::Interim);
        self.all.findings.len() - 1
    }

    /// Tells the user, once, about something that is not checked.
    pub fn note(&mut self, text: &str) {
        if !self.all.notes.iter().any(|note| note == text) {
            print(format_args!("note: {text}"));
            self.all.notes.push(text.into());
            self.save(Revision::Interim);
        }
    }

    pub fn has(&self, kind: Kind, site: Origin) -> bool {
        self.numbers.range((kind, site, Origin(0))..=(kind, site, Origin(u32::MAX))).next().is_some()
    }

    pub fn has_error_about(&self, variable: Origin) -> bool {
        self.numbers.keys().any(|&(kind, _, origin)| kind.is_error() && origin == variable)
    }

    /// Prints the last line. `why_none` is for when nothing was checked.
    pub fn finish(&mut self, why_none: &str) -> Verdict {
        let have_others_checked = REQUEST.have_others_checked();
        let is_idle = self.directives == 0 && self.all.regions == Some(0) && !have_others_checked;
        if is_idle {
            self.note(why_none);
        }
        if is_idle || self.directives > 0 || !self.all.findings.is_empty() {
            print(self.last_line());
        }
        self.save(Revision::Final);
        (self.json, self.sarif) = (None, None);
        match self.all.errors {
            0 if is_idle && REQUEST.is_first_process() => Verdict::NothingChecked,
            0 => Verdict::NoErrors,
            _ => Verdict::Errors,
        }
    }

    fn last_line(&self) -> String {
        let Findings { process, errors, advice, regions, suppressed, findings, .. } = &self.all;
        let is_error = |finding: &&Finding| finding.severity == Severity::Error;
        let repeats: u64 = findings.iter().filter(is_error).map(|finding| finding.count - 1).sum();
        let parts = [
            Some(counted(*errors, "error")),
            (repeats > 0).then(|| counted(repeats as usize, "repeat")),
            (*advice > 0).then(|| format!("{} of advice", counted(*advice, "piece"))),
            suppressed.filter(|&count| count > 0).map(|count| format!("{count} suppressed")),
        ];
        format!(
            "checked {} and {}{}: {}",
            counted(regions.unwrap_or(0), "region"),
            counted(self.directives.saturating_sub(regions.unwrap_or(0)), "data directive"),
            process.rank.map(|rank| format!(" on rank {rank}")).unwrap_or_default(),
            parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
        )
    }

    fn save(&mut self, revision: Revision) {
        let all = &self.all;
        self.json.take_if(|json| json.save(all, revision).map_err(warn_of).is_err());
        self.sarif
            .take_if(|sarif| sarif.save(&Log::new(all, &REQUEST.folder), revision).map_err(warn_of).is_err());
    }
}
