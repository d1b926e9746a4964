//! Writes the findings to standard error and as JSON. A repeated finding is counted, and not written again.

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
    /// The JSON file cannot be rewritten, as with a pipe, so it is written only at the end.
    is_streamed: bool,
}

/// Uses a single `write`, and takes no lock.
fn print(text: impl Display) {
    let text = format!("omptarget: {text}\n");
    // SAFETY: the pointer and the length come from one string. A failure is ignored, because there is nowhere
    // to report it.
    unsafe { libc::write(libc::STDERR_FILENO, text.as_ptr().cast(), text.len()) };
}

impl Report {
    pub fn write_to(&mut self, mut json: File) {
        self.is_streamed =
            !json.metadata().is_ok_and(|file| file.is_file()) || json.stream_position().is_err();
        self.json = Some(json);
        self.save();
    }

    /// If this finding exists already, counts it again and returns true.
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
            // Save now, because the program may crash later.
            self.save();
        }
    }

    /// Tells the user, once, about something that is not checked.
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
        // This fails on a stream, which is written only once and so does not need it.
        let _ = file.set_len(0).and_then(|()| file.rewind());
        if let Err(error) = file.write_all(format!("{all:#}\n").as_bytes()) {
            print(format_args!("warning: cannot write the findings: {error}"));
            self.json = None;
        }
    }
}
