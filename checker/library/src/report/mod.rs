//! The findings, on standard error and as JSON. Each place gets one, however often it happens.

mod finding;
mod source_line;
mod sources;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{Seek, Write};

use omptarget_notice::Origin;
use serde_json::json;

pub use self::finding::{Finding, Kind};
pub use self::source_line::SourceLine;
pub use self::sources::Sources;

/// What makes two findings the same: the kind, the directive and the variable.
pub type Key = (Kind, Origin, Origin);

#[derive(Default)]
pub struct Report {
    findings: Vec<Finding>,
    numbers: BTreeMap<Key, usize>,
    notes: Vec<String>,
    json: Option<File>,
    /// The JSON goes to something that cannot be rewritten, and so only at the end.
    is_streamed: bool,
}

/// Writes in one piece, and takes no lock.
fn print(text: impl Display) {
    let text = format!("omptarget: {text}\n");
    // SAFETY: there are that many bytes. With standard error gone there is nobody to tell.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
}

impl Report {
    pub fn write_to(&mut self, mut json: File) {
        self.is_streamed =
            !json.metadata().is_ok_and(|file| file.is_file()) || json.stream_position().is_err();
        self.json = Some(json);
        self.save();
    }

    /// Counts one more of a finding, if there is one already.
    pub fn repeat(&mut self, key: Key) -> bool {
        let Some(&number) = self.numbers.get(&key) else { return false };
        self.findings[number].count += 1;
        true
    }

    pub fn add(&mut self, key: Key, finding: Finding) {
        if !self.repeat(key) {
            print(&finding);
            self.numbers.insert(key, self.findings.len());
            self.findings.push(finding);
            // The program may not live to its end.
            self.save();
        }
    }

    /// Says once what is not checked.
    pub fn note(&mut self, text: &str) {
        if !self.notes.iter().any(|note| note == text) {
            print(format_args!("note: {text}"));
            self.notes.push(text.into());
            self.save();
        }
    }

    pub fn has_error_about(&self, variable: Origin) -> bool {
        self.numbers.keys().any(|&(kind, _, origin)| kind.is_error() && origin == variable)
    }

    pub fn errors(&self) -> usize {
        self.findings.iter().filter(|finding| finding.kind.is_error()).count()
    }

    pub fn finish(&mut self) {
        self.is_streamed = false;
        self.save();
        self.json = None;
    }

    fn save(&mut self) {
        let (findings, errors) = (self.findings.iter().map(Finding::json), self.errors());
        let Some(file) = self.json.as_mut().filter(|_| !self.is_streamed) else { return };
        let all = json!({
            "errors": errors,
            "advice": self.findings.len() - errors,
            "findings": findings.collect::<Vec<_>>(),
            "notes": self.notes,
        });
        // A stream gets here once, and needs neither.
        let _ = file.set_len(0).and_then(|()| file.rewind());
        if let Err(error) = file.write_all(format!("{all:#}\n").as_bytes()) {
            print(format_args!("warning: cannot write the findings: {error}"));
            self.json = None;
        }
    }
}
