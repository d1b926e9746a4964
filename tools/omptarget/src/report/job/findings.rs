//! Groups the errors and advice that several processes share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use omptarget_reports::findings::{Finding, Findings};

use super::processes::Identity;

pub struct MergedFindings {
    /// Errors first, then the advice that saves most.
    pub groups: Vec<FindingGroup>,
    /// What was not checked.
    pub notes: BTreeSet<String>,
}

#[derive(Clone)]
pub struct FindingGroup {
    /// That of the process where it matters most. Messages hold counts, and so differ.
    pub worst: Finding,
    pub ranks: BTreeSet<u32>,
    /// The processes that have it, as indexes of their files.
    pub processes: BTreeSet<usize>,
    /// The sum of the time that they would save.
    saved: Option<u64>,
}

impl FindingGroup {
    /// The mean time that one of its processes would save.
    pub fn saving(&self) -> Option<u64> {
        self.saved?.checked_div(self.processes.len() as u64)
    }
}

impl MergedFindings {
    pub fn new(files: Vec<Findings>) -> Self {
        let (mut seen, mut groups, mut notes) = (HashSet::new(), BTreeMap::new(), BTreeSet::new());
        for (index, file) in files.into_iter().enumerate() {
            if Identity::named(&file.process).is_some_and(|identity| !seen.insert(identity)) {
                continue;
            }
            notes.extend(file.notes);
            for finding in file.findings {
                let Finding { kind, variable, directive, access, mapped, .. } = finding.clone();
                let group = groups.entry((kind, variable, directive, access, mapped)).or_insert_with(|| {
                    let (ranks, processes, saved) = Default::default();
                    FindingGroup { worst: finding.clone(), ranks, processes, saved }
                });
                group.ranks.extend(file.process.rank);
                group.processes.insert(index);
                if let Some(saved) = finding.nanoseconds {
                    group.saved = Some(group.saved.unwrap_or(0).saturating_add(saved));
                }
                if (finding.nanoseconds, finding.count) > (group.worst.nanoseconds, group.worst.count) {
                    group.worst = finding;
                }
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_key(|group| (group.worst.severity, Reverse((group.saved, group.worst.bytes))));
        Self { groups, notes }
    }
}
