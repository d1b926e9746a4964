//! The names and sentences of a report. They hold the program's text as it came, so each output escapes them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use omptarget_reports::findings::Severity;
use omptarget_reports::summary::{Cost, Site};
use omptarget_reports::units::{Size, Time};

use super::split;
use crate::report::job::{Comparison, FindingGroup, Job, MergedFindings};
use crate::report::model::{Breakdown, Ending, LineTotal};

/// How many programs, processes or ranges of ranks a sentence names.
const MAX_NAMED: usize = 6;

pub fn counted(count: usize, noun: &str) -> String {
    match count {
        1 => format!("1 {noun}"),
        _ => format!("{count} {noun}{}", if noun.ends_with('s') { "es" } else { "s" }),
    }
}

fn list(items: &[impl AsRef<str>], limit: usize) -> String {
    let (shown, rest) = split(items, limit);
    let text = shown.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if rest.is_empty() { text } else { format!("{text} and {} more", rest.len()) }
}

/// Keeps the start and the end, since a path or a C++ name differs at its end.
pub fn shorten(text: &str, limit: usize) -> String {
    let excess = text.chars().count().saturating_sub(limit);
    if excess == 0 {
        return text.into();
    }
    let head = limit / 3;
    text.chars().take(head).chain(['…']).chain(text.chars().skip(head + excess + 1)).collect()
}

/// Such as `ranks 0-3, 7`.
fn ranks(ranks: &BTreeSet<u32>) -> String {
    let all = Vec::from_iter(ranks.iter().copied());
    let range = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs: Vec<_> = all.chunk_by(|one, next| next - one == 1).map(range).collect();
    match all.len() {
        1 => format!("rank {}", runs[0]),
        _ if runs.len() <= MAX_NAMED => format!("ranks {}", runs.join(", ")),
        count => format!("{count} ranks: {}, …", runs[..MAX_NAMED].join(", ")),
    }
}

/// `rank`, if each process is one.
pub fn member(job: &Job) -> &'static str {
    let ranks: BTreeSet<_> = job.processes.iter().filter_map(|one| one.process.rank).collect();
    if ranks.len() == job.processes.len() { "rank" } else { "process" }
}

/// Names some of the job's processes, by their indexes.
fn members(job: &Job, indexes: &BTreeSet<usize>) -> String {
    match member(job) {
        "rank" => ranks(&indexes.iter().filter_map(|&index| job.processes[index].process.rank).collect()),
        _ => list(&Vec::from_iter(indexes.iter().map(|&index| &job.labels[index])), MAX_NAMED),
    }
}

pub fn title(job: &Job) -> String {
    let processes = || job.processes.iter().map(|one| &one.process);
    if job.processes.is_empty() {
        return if job.findings.is_some() { "Findings" } else { "The files show no work on a device" }.into();
    }
    let programs = Vec::from_iter(BTreeSet::from_iter(processes().filter_map(|one| one.program.as_ref())));
    let hosts = Vec::from_iter(BTreeSet::from_iter(processes().filter_map(|one| one.host.as_ref())));
    let programs = if programs.is_empty() { String::new() } else { list(&programs, MAX_NAMED) + ": " };
    let hosts = match hosts[..] {
        [] => String::new(),
        [host] => format!(" on {host}"),
        _ => format!(" on {} hosts", hosts.len()),
    };
    format!("{programs}{}{hosts}", counted(job.processes.len(), member(job)))
}

/// The most bytes first.
pub fn variables(line: &LineTotal, limit: usize) -> String {
    let mut names: Vec<_> = line.variables.keys().collect();
    names.sort_by_key(|&name| Reverse(line.variables[name]));
    list(&names, limit)
}

/// How to read the times.
pub fn caveats(job: &Job) -> Vec<String> {
    let mut caveats = Vec::new();
    if job.processes.len() > 1 {
        let member = member(job);
        caveats.push(format!("Times are the mean for one {member}. Calls and bytes are for the whole job."));
    }
    match job.wall() {
        None => {
            caveats.push("A summary lacks the wall time, so shares are of the time that is known.".into())
        }
        Some(wall) if job.breakdown().total() > wall.mean => {
            caveats.push("Constructs ran at the same time, so the shares add up to more than 100%.".into());
        }
        Some(_) => {}
    }
    if job.processes.iter().flat_map(|process| &process.running).any(|running| running.nanoseconds == 0) {
        caveats.push(
            "The times lack the construct that did not end. Only a summary says how long it ran.".into(),
        );
    }
    caveats
}

pub fn work(job: &Job) -> String {
    let mut total = Cost::default();
    job.processes.iter().for_each(|process| total += process.total);
    let mut text = format!(
        "Kernels: {}. Copied: {} to devices, {} back",
        total.kernels,
        Size(total.to_device.bytes),
        Size(total.from_device.bytes)
    );
    if total.between_devices.count > 0 {
        text += &format!(", {} between them", Size(total.between_devices.bytes));
    }
    let peak = job.processes.iter().filter_map(|process| process.peak_bytes).max();
    text + &peak.map(|peak| format!(". Peak on one device: {}", Size(peak))).unwrap_or_default() + "."
}

/// How many times the mean a time is.
pub fn ratio(time: u64, mean: u64) -> String {
    format!("{:.2}", time.max(1) as f64 / mean.max(1) as f64)
}

pub fn imbalance(job: &Job) -> Option<String> {
    let spread = job.spread(Breakdown::offloading).filter(|_| job.processes.len() > 1)?;
    let (max, mean) = (spread.max.nanoseconds, spread.mean);
    Some(format!(
        "Imbalance: {} spends {} in constructs, which is {} times the mean and {} more.",
        job.labels[spread.max.process],
        Time(max),
        ratio(max, mean),
        Time(max - mean)
    ))
}

/// A sentence for each place where processes were last seen. The longest wait is first.
pub fn unfinished(job: &Job) -> Vec<String> {
    let mut places = BTreeMap::<Option<&Site>, (BTreeSet<usize>, u64)>::new();
    for (index, process) in
        job.processes.iter().enumerate().filter(|(_, one)| one.ending == Ending::Unfinished)
    {
        let running = process.running.iter().map(|running| (Some(&running.site), running.nanoseconds));
        for (site, nanoseconds) in running.chain(process.running.is_empty().then_some((None, 0))) {
            let (indexes, longest) = places.entry(site).or_default();
            indexes.insert(index);
            *longest = nanoseconds.max(*longest);
        }
    }
    let mut places = Vec::from_iter(places);
    places.sort_by_key(|&(place, (_, longest))| Reverse((longest, place.is_some())));
    let sentence = |(place, (indexes, longest)): (Option<&Site>, _)| {
        let who = members(job, &indexes);
        match place {
            Some(place) if longest > 0 => format!("{who}: in {place} for {}", Time(longest)),
            Some(place) => format!("{who}: in {place}"),
            None => format!("{who}: not seen in a construct"),
        }
    };
    places.into_iter().map(sentence).collect()
}

pub fn severity(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Advice => "advice",
    }
}

pub fn findings_title(findings: &MergedFindings) -> String {
    let errors = findings.groups.iter().filter(|group| group.worst.severity == Severity::Error).count();
    format!(
        "Findings: {}, {} of advice",
        counted(errors, "error"),
        counted(findings.groups.len() - errors, "piece")
    )
}

/// Such as `round-trip on ranks 0-3, saves about 2.0s on each`.
pub fn finding_title(group: &FindingGroup) -> String {
    let mut text = group.worst.kind.clone();
    let count = group.processes();
    if !group.ranks.is_empty() {
        text += &format!(" on {}", ranks(&group.ranks));
    } else if count > 1 {
        text += &format!(" in {count} processes");
    }
    if let Some(saving) = group.saving() {
        text += &format!(", saves about {}{}", Time(saving), if count > 1 { " on each" } else { "" });
    }
    text
}

/// The findings that have come or gone.
pub fn changed_findings(comparison: &Comparison) -> Vec<String> {
    let describe = |change, group: &FindingGroup| {
        format!("{change} {}: {}", severity(group.worst.severity), group.worst.message)
    };
    let new = comparison.findings.after.iter().map(|group| describe("new", group));
    new.chain(comparison.findings.before.iter().map(|group| describe("fixed", group))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_given_as_ranges() {
        assert_eq!(ranks(&[7].into()), "rank 7");
        assert_eq!(ranks(&[0, 1, 2, 3, 7, u32::MAX].into()), "ranks 0-3, 7, 4294967295");
        assert_eq!(ranks(&(0..20).step_by(2).collect()), "10 ranks: 0, 2, 4, 6, 8, 10, …");
    }

    #[test]
    fn a_long_name_loses_its_middle() {
        assert_eq!(shorten("äbcdefghi", 9), "äbcdefghi");
        assert_eq!(shorten("äbcdefghij", 9), "äbc…fghij");
    }
}
