//! Writes the findings to standard error and as JSON. A repeated finding is counted, and not written again.

mod kind;
mod sources;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;

use omptarget_notice::Origin;
use omptarget_reports::Process;
use omptarget_reports::findings::Findings;
pub use omptarget_reports::findings::{Finding, SourceLine};
use omptarget_reports::output::{self, Claimant, Output, Revision};

pub use self::kind::Kind;
pub use self::sources::Sources;

/// What makes two findings the same: the kind, the directive and the variable.
pub type Key = (Kind, Origin, Origin);

#[derive(Default)]
pub struct Report {
    all: Findings,
    numbers: BTreeMap<Key, usize>,
    json: Option<Output>,
}

fn print(text: impl Display) {
    output::print(&format!("omptarget: {text}\n"));
}

impl Report {
    pub fn write_to(&mut self, pattern: &Path, claimant: Claimant) {
        self.all.process = Process::current("LIBOMPTARGET_CHECK_JSON");
        self.json = Output::claim(pattern, &self.all.process, claimant).unwrap_or_else(|error| {
            print(format_args!("warning: cannot write the findings to {error}"));
            None
        });
        if claimant == Claimant::Idle {
            self.all.process.job = None;
        }
        self.save(Revision::Interim);
    }

    /// If this finding exists already, counts it again and returns true.
    pub fn repeat(&mut self, key: Key) -> bool {
        let Some(&number) = self.numbers.get(&key) else { return false };
        self.all.findings[number].count += 1;
        true
    }

    pub fn add(&mut self, key: Key, finding: Finding) {
        if !self.repeat(key) {
            print(&finding);
            self.numbers.insert(key, self.all.findings.len());
            self.all.add(finding);
            // Save now, because the program may crash later.
            self.save(Revision::Interim);
        }
    }

    /// Tells the user, once, about something that is not checked.
    pub fn note(&mut self, text: &str) {
        if !self.all.notes.iter().any(|note| note == text) {
            print(format_args!("note: {text}"));
            self.all.notes.push(text.into());
            self.save(Revision::Interim);
        }
    }

    pub fn has_error_about(&self, variable: Origin) -> bool {
        self.numbers.keys().any(|&(kind, _, origin)| kind.is_error() && origin == variable)
    }

    pub fn errors(&self) -> usize {
        self.all.errors
    }

    pub fn finish(&mut self) {
        self.save(Revision::Final);
        self.json = None;
    }

    fn save(&mut self, revision: Revision) {
        if let Some(Err(error)) = self.json.as_mut().map(|json| json.save(&self.all, revision)) {
            print(format_args!("warning: cannot write the findings to {error}"));
            self.json = None;
        }
    }
}
