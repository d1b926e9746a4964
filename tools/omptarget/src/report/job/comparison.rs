//! What has changed between two runs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use omptarget_reports::findings::Finding;
use omptarget_reports::summary::{Cost, Site};

use super::{FindingGroup, Job, JobLine};
use crate::report::model::{Breakdown, LineTotal};

/// How far a directive may move, in a function that has gained or lost some, and still be the same one.
const MAX_MOVE: u32 = 20;

#[derive(Clone, Copy)]
pub struct Change<T> {
    pub before: T,
    pub after: T,
}

/// A line in one run. The time is a mean over the processes, and the cost a sum.
pub struct LineFigures {
    pub site: Site,
    pub nanoseconds: u64,
    pub cost: Cost,
}

pub struct Comparison {
    pub processes: Change<usize>,
    pub wall: Change<Option<u64>>,
    pub time: Change<Breakdown>,
    pub bytes_copied: Change<u64>,
    /// The greatest change first. A line is `None` in a run that lacks it.
    pub lines: Vec<Change<Option<LineFigures>>>,
    /// The findings that only that run has. Empty unless both have files of findings.
    pub findings: Change<Vec<FindingGroup>>,
}

impl<T> Change<T> {
    pub fn map<U>(&self, of: impl Fn(&T) -> U) -> Change<U> {
        Change { before: of(&self.before), after: of(&self.after) }
    }
}

impl Comparison {
    pub fn new(before: &Job, after: &Job) -> Self {
        let jobs = Change { before, after };
        let mut lines = match_lines(before, after);
        lines.sort_by_key(|line| {
            let time = line.map(|line| line.as_ref().map_or(0, |line| line.nanoseconds));
            Reverse(time.before.abs_diff(time.after))
        });
        Self {
            processes: jobs.map(|job| job.processes.len()),
            wall: jobs.map(|job| job.wall().map(|wall| wall.mean)),
            time: jobs.map(|job| job.breakdown()),
            bytes_copied: jobs.map(|job| {
                job.processes
                    .iter()
                    .map(|one| LineTotal::copies(&one.total).bytes)
                    .fold(0, u64::saturating_add)
            }),
            lines,
            findings: Change { before: only_in(before, after), after: only_in(after, before) },
        }
    }
}

/// Two runs are often built in different folders.
fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn match_lines(before: &Job, after: &Job) -> Vec<Change<Option<LineFigures>>> {
    // Old files do not name functions.
    let has_functions =
        [before, after].iter().all(|job| job.lines.iter().any(|line| line.site.function.is_some()));
    let mut groups = BTreeMap::<_, [Vec<&JobLine>; 2]>::new();
    for (run, job) in [before, after].into_iter().enumerate() {
        for line in &job.lines {
            let Site { file, function, construct, kernel, .. } = &line.site;
            let key = (
                file.as_deref().map(file_name),
                function.as_ref().filter(|_| has_functions),
                construct,
                kernel,
            );
            groups.entry(key).or_default()[run].push(line);
        }
    }
    let figures = |line: &Option<&JobLine>| {
        line.map(|line| LineFigures {
            site: line.site.clone(),
            nanoseconds: line.time.total(),
            cost: line.total.cost,
        })
    };
    let mut changes = Vec::new();
    for mut group in groups.into_values() {
        group.iter_mut().for_each(|lines| lines.sort_by_key(|line| (line.site.line, &line.site.file)));
        let numbers = group
            .each_ref()
            .map(|lines| Vec::from_iter(lines.iter().map(|line| line.site.line.unwrap_or(0))));
        for (before, after) in pair(&numbers[0], &numbers[1]) {
            let (before, after) = (before.map(|index| group[0][index]), after.map(|index| group[1][index]));
            changes.push(Change { before, after }.map(figures));
        }
    }
    changes
}

/// Pairs the indexes of two sorted lists of line numbers. An edit moves directives, but seldom reorders them.
fn pair(old: &[u32], new: &[u32]) -> Vec<(Option<usize>, Option<usize>)> {
    if old.len() == new.len() {
        return (0..old.len()).map(|index| (Some(index), Some(index))).collect();
    }
    let (mut pairs, mut i, mut j) = (Vec::new(), 0, 0);
    while let (Some(&before), Some(&after)) = (old.get(i), new.get(j)) {
        let distance = before.abs_diff(after);
        // Only the list with more lines left can spare one.
        let (old_left, new_left) = (old.len() - i, new.len() - j);
        let skips_old = old_left > new_left && old[i + 1].abs_diff(after) < distance;
        let skips_new = new_left > old_left && new[j + 1].abs_diff(before) < distance;
        let step = match distance > MAX_MOVE {
            true if before < after => (Some(i), None),
            true => (None, Some(j)),
            false if skips_old => (Some(i), None),
            false if skips_new => (None, Some(j)),
            false => (Some(i), Some(j)),
        };
        (i, j) = (i + usize::from(step.0.is_some()), j + usize::from(step.1.is_some()));
        pairs.push(step);
    }
    pairs.extend((i..old.len()).map(|i| (Some(i), None)));
    pairs.extend((j..new.len()).map(|j| (None, Some(j))));
    pairs
}

/// Lines are left out of the comparison, since they move.
fn only_in(job: &Job, other: &Job) -> Vec<FindingGroup> {
    fn key(finding: &Finding) -> (&str, Option<&str>, Option<&str>) {
        let file = finding.directive.as_ref().and_then(|line| line.file.as_deref());
        (&finding.kind, finding.variable.as_deref(), file.map(file_name))
    }
    let (Some(own), Some(other)) = (&job.findings, &other.findings) else { return Vec::new() };
    let others: HashSet<_> = other.groups.iter().map(|group| key(&group.worst)).collect();
    own.groups.iter().filter(|group| !others.contains(&key(&group.worst))).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::pair;

    #[test]
    fn lines_that_all_moved_keep_their_order() {
        assert_eq!(pair(&[19, 23], &[23, 27]), [(Some(0), Some(0)), (Some(1), Some(1))]);
    }

    #[test]
    fn added_and_removed_lines_have_no_partner() {
        assert_eq!(pair(&[10, 30], &[10, 20, 33]), [(Some(0), Some(0)), (None, Some(1)), (Some(1), Some(2))]);
        assert_eq!(pair(&[10, 14, 30], &[14, 28]), [(Some(0), None), (Some(1), Some(0)), (Some(2), Some(1))]);
        assert_eq!(pair(&[10], &[100, 200]), [(Some(0), None), (None, Some(0)), (None, Some(1))]);
    }
}
