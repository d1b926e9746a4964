//! Findings as SARIF 2.1.0, which tools for code review show beside the source.

use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Process;
use crate::findings::{Finding, Findings, Severity, SourceLine};
use crate::kind::Kind;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

#[derive(Serialize)]
pub struct Log<'f> {
    version: &'static str,
    /// Comes early, because another process looks for the job's name at the start of the file.
    properties: &'f Process,
    runs: [Value; 1],
}

impl<'f> Log<'f> {
    /// A file below `root` gets a relative path, which tools resolve in their own copy of the repository.
    pub fn new(all: &'f Findings, root: &Path) -> Self {
        let kinds = Kind::all().filter(|kind| all.findings.iter().any(|finding| finding.kind == kind.name()));
        let rules: Vec<_> = kinds
            .map(|kind| json!({"id": kind.name(), "shortDescription": {"text": kind.description()}}))
            .collect();
        let notes: Vec<_> =
            all.notes.iter().map(|note| json!({"level": "note", "message": text(note)})).collect();
        let run = json!({
            "tool": {"driver": {"name": "omptarget", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{"executionSuccessful": all.regions != Some(0), "toolExecutionNotifications": notes}],
            "results": all.findings.iter().map(|finding| result(finding, root)).collect::<Vec<_>>(),
        });
        Self { version: "2.1.0", properties: &all.process, runs: [run] }
    }
}

/// Viewers would take `[text](target)` for a link.
fn text(message: &str) -> Value {
    json!({"text": message.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")})
}

fn result(finding: &Finding, root: &Path) -> Value {
    let places = finding.places().filter_map(|(role, place)| location(role, place, root));
    let mut first: Vec<_> = places.collect();
    let others = first.split_off(first.len().min(1));
    json!({
        "ruleId": finding.kind,
        "level": if finding.severity == Severity::Error { "error" } else { "note" },
        "message": text(&format!("{}. Fix: {}.", finding.message, finding.fix)),
        "locations": first,
        "relatedLocations": others,
        "occurrenceCount": finding.count,
    })
}

fn location(role: &str, SourceLine { file, line }: &SourceLine, root: &Path) -> Option<Value> {
    let path = Path::new(file.as_ref()?);
    let path = path.strip_prefix(root).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
    let scheme = if path.is_absolute() { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(path.to_str()?, ESCAPED));
    let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
    Some(json!({"physicalLocation": place, "message": text(role)}))
}
