//! Reads one file, whose contents say what kind it is.

mod document;
mod profile;
mod site;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use omptarget_reports::findings::Findings;
use omptarget_reports::summary::{self, Cost, Line, Running, Summary};
use serde_json::json;

pub use self::document::{Damage, Document, Flow};
use self::profile::ProfileReader;
use self::site::locate;
use super::model::{Ending, LineTotal, LineTotals, Timing};

/// The first field of a merged trace, which is no process's profile.
pub const MERGED: &str = "mergedBy";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Totals,
    /// Also the activity over time, which takes memory for each process.
    Timeline,
}

pub enum Contents {
    Timing(Box<Timing>),
    Findings(Findings),
}

enum Kind {
    Summary,
    Profile,
    Findings,
}

pub fn file(path: &Path, detail: Detail) -> Result<(Contents, Option<Damage>)> {
    let mut profile = ProfileReader::new(detail);
    let mut document = Document::read(path, |event| profile.add(event))?;
    let (kind, damage) = (kind(&document, &profile)?, document.damage.take());
    let contents = match kind {
        Kind::Summary => Contents::Timing(summary(document)?.into()),
        Kind::Profile => Contents::Timing(profile.finish(path, damage.as_ref()).into()),
        Kind::Findings => Contents::Findings(findings(document)?),
    };
    Ok((contents, damage))
}

/// Reads no more than the first event of a profile.
pub fn is_report(path: &Path) -> bool {
    let mut profile = ProfileReader::new(Detail::Totals);
    let first_only = |event| {
        let _ = profile.add(event);
        Flow::Break(())
    };
    Document::read(path, first_only).is_ok_and(|document| kind(&document, &profile).is_ok())
}

/// Decides by the fields that come first, since a cut-off file has no others.
fn kind(document: &Document, profile: &ProfileReader) -> Result<Kind> {
    let has = |field| document.fields.contains_key(field);
    ensure!(!has(MERGED), "it is a merged trace; name the ranks' own profiles instead");
    if profile.is_recognized() {
        Ok(Kind::Profile)
    } else if !document.lines.is_empty() || has("wall_nanoseconds") || has("devices") && has("lines") {
        Ok(Kind::Summary)
    } else if !document.findings.is_empty() || has("errors") && has("advice") {
        Ok(Kind::Findings)
    } else if let Some(Damage::CutOff) = document.damage {
        bail!("it is cut off before it shows whether it is a summary, a profile or findings")
    } else {
        bail!("it is not a summary, a profile or findings from omptarget")
    }
}

fn summary(Document { mut fields, lines, .. }: Document) -> Result<Timing> {
    if let Some(version) = fields.get("version").filter(|&version| version != summary::VERSION) {
        bail!("it is a summary of version {version}, and this release reads version {}", summary::VERSION);
    }
    let (mut sum, mut totals) = (Cost::default(), LineTotals::new());
    for Line { site, cost, variables } in lines {
        sum += cost;
        totals.entry(locate(site)).or_default().add(LineTotal::new(cost, variables));
    }
    // A cut-off file lacks some of these.
    for (field, default) in [
        ("version", json!(summary::VERSION)),
        ("total", json!(sum)),
        ("devices", json!([])),
        ("lines", json!([])),
    ] {
        fields.entry(field).or_insert(default);
    }
    let summary: Summary = serde_json::from_value(fields.into()).context("it is a damaged summary")?;
    Ok(Timing {
        process: summary.process,
        ending: match summary.finished {
            Some(true) => Ending::Finished,
            Some(false) => Ending::Unfinished,
            None => Ending::Unknown,
        },
        wall: summary.wall_nanoseconds,
        startup: summary.startup_nanoseconds.unwrap_or(0),
        total: summary.total,
        lines: totals,
        running: summary.running.into_iter().map(|one| Running { site: locate(one.site), ..one }).collect(),
        peak_bytes: summary.devices.iter().map(|device| device.peak_bytes).max(),
        profile: None,
    })
}

fn findings(Document { mut fields, findings, .. }: Document) -> Result<Findings> {
    for (field, default) in
        [("errors", json!(0)), ("advice", json!(0)), ("findings", json!([])), ("notes", json!([]))]
    {
        fields.entry(field).or_insert(default);
    }
    let rest = serde_json::from_value(fields.into()).context("its findings are damaged")?;
    Ok(Findings { findings, ..rest })
}
