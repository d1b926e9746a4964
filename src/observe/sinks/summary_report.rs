//! The summary, as a screen of text and as JSON.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

use serde_json::{Value, json};

use super::summary::{Cost, Volume};
use crate::abi::{Phase, SourceLocation};
use crate::observe::event::{Construct, Kind};
use crate::observe::occupancy;
use crate::support::{RoundSize, job};

/// Changes only if a field changes its meaning.
const JSON_VERSION: u32 = 1;
/// The rest of the text's lines are folded into one.
const SHOWN_LINES: usize = 16;

/// What the summary lists on one line.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct SummaryLine {
    place: Option<(String, u32)>,
    construct: &'static str,
    /// Without `-g`, only this tells regions apart.
    kernel: Option<String>,
}

pub struct SummaryReport {
    /// Dearest first.
    lines: Vec<(SummaryLine, Cost)>,
    total: Cost,
}

fn line_of(construct: &Construct) -> SummaryLine {
    let place = construct.site.source().place.map(|SourceLocation { file, line, .. }| (file, line));
    let is_unnamed_region = place.is_none() && construct.kind == Kind::Directive(Phase::Region);
    SummaryLine {
        place,
        construct: construct.kind.name(),
        kernel: is_unnamed_region.then(|| construct.kernel.name()),
    }
}

impl SummaryReport {
    pub fn new(rows: &[(Construct, Cost)]) -> Self {
        let mut lines = BTreeMap::<SummaryLine, Cost>::new();
        rows.iter().for_each(|(construct, cost)| lines.entry(line_of(construct)).or_default().add(cost));

        // The two ends of a `target data` region have one line.
        let [enter, exit] = [Phase::Enter, Phase::Exit].map(|phase| Kind::Directive(phase).name());
        let starts: Vec<_> =
            lines.keys().filter(|line| line.construct == enter && line.place.is_some()).cloned().collect();
        for start in starts {
            if let Some(end) = lines.remove(&SummaryLine { construct: exit, ..start.clone() }) {
                let mut cost = lines.remove(&start).unwrap_or_default();
                cost.add(&Cost { calls: 0, ..end });
                lines.insert(SummaryLine { construct: "target data", ..start }, cost);
            }
        }
        let mut lines: Vec<_> = lines.into_iter().collect();
        lines.sort_by_key(|(_, cost)| std::cmp::Reverse(cost.nanoseconds));
        Self { total: sum(&lines), lines }
    }

    pub fn text(&self) -> String {
        let title = job::rank()
            .map_or_else(|| "omptarget: summary".into(), |rank| format!("omptarget: summary of rank {rank}"));
        if self.lines.is_empty() {
            return format!("{title}: nothing ran on a device");
        }
        let mut text = format!(
            "{title}\n{:>10} {:>9} {:>11} {:>11} {:>11}  where",
            "time", "calls", "to device", "from device", "allocations"
        );
        let mut row = |cost: &Cost, label: &str| {
            let (time, amounts) = (format!("{:.1?}", Duration::from_nanos(cost.nanoseconds)), cost.amounts);
            let [to, from] =
                [amounts.to_device, amounts.from_device].map(|volume| RoundSize(volume.bytes).to_string());
            // Writing to a string cannot fail.
            let _ = write!(
                text,
                "\n{time:>10} {:>9} {to:>11} {from:>11} {:>11}  {label}",
                cost.calls, amounts.allocations.count
            );
        };
        let (shown, rest) = self.lines.split_at(self.lines.len().min(SHOWN_LINES));
        for (SummaryLine { place, construct, kernel }, cost) in shown {
            let place = place.as_ref().map(|(file, line)| format!("{file}:{line} ")).unwrap_or_default();
            row(cost, format!("{place}{construct} {}", kernel.as_deref().unwrap_or_default()).trim_end());
        }
        if !rest.is_empty() {
            row(&sum(rest), &format!("{} more lines, which LIBOMPTARGET_SUMMARY_JSON lists", rest.len()));
        }
        row(&self.total, "total");

        let amounts = self.total.amounts;
        let mut notes = vec![format!(
            "kernels: {}; copies: {} to devices, {} from devices",
            amounts.kernels, amounts.to_device.count, amounts.from_device.count
        )];
        if let Volume { count: count @ 1.., bytes } = amounts.between_devices {
            notes[0] += &format!(", {count} between them ({})", RoundSize(bytes));
        }
        let peaks: Vec<_> = occupancy::peaks()
            .map(|(device, peak)| format!("{} on device {device}", RoundSize(peak as u64)))
            .collect();
        notes.push(format!(
            "peak device memory: {}",
            if peaks.is_empty() { "none".into() } else { peaks.join(", ") }
        ));
        if self.lines.iter().any(|(line, _)| line.kernel.is_some()) {
            notes.push("compile with -g to see source lines".into());
        }
        format!("{text}\n{}", notes.join("\n"))
    }

    pub fn json(&self) -> Value {
        let line = |(SummaryLine { place, construct, kernel }, cost): &(SummaryLine, Cost)| {
            let (mut value, (file, line)) = (cost_json(cost), place.clone().unzip());
            for (key, field) in [
                ("file", json!(file)),
                ("line", json!(line)),
                ("construct", json!(construct)),
                ("kernel", json!(kernel)),
            ] {
                value[key] = field;
            }
            value
        };
        let device = |(device, peak)| json!({"device": device, "peak_bytes": peak});
        json!({
            "version": JSON_VERSION,
            "rank": job::rank(),
            "lines": self.lines.iter().map(line).collect::<Value>(),
            "total": cost_json(&self.total),
            "devices": occupancy::peaks().map(device).collect::<Value>(),
        })
    }
}

fn sum(lines: &[(SummaryLine, Cost)]) -> Cost {
    let mut total = Cost::default();
    lines.iter().for_each(|(_, cost)| total.add(cost));
    total
}

fn cost_json(&Cost { calls, nanoseconds, amounts }: &Cost) -> Value {
    let volume = |Volume { count, bytes }| json!({"count": count, "bytes": bytes});
    json!({
        "calls": calls,
        "nanoseconds": nanoseconds,
        "kernels": amounts.kernels,
        "to_device": volume(amounts.to_device),
        "from_device": volume(amounts.from_device),
        "between_devices": volume(amounts.between_devices),
        "allocations": volume(amounts.allocations),
    })
}
