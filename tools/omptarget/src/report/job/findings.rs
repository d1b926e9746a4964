//! Groups the errors and advice that several processes share.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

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
    /// The time that each process would save, by the index of its first file.
    savings: BTreeMap<usize, Option<u64>>,
}

impl FindingGroup {
    pub fn processes(&self) -> usize {
        self.savings.len()
    }

    /// The mean time that one of its processes would save.
    pub fn saving(&self) -> Option<u64> {
        Some(self.total_saving()? / self.processes() as u64)
    }

    fn total_saving(&self) -> Option<u64> {
        self.savings.values().flatten().copied().reduce(u64::saturating_add)
    }
}

impl MergedFindings {
    pub fn new(files: Vec<Findings>) -> Self {
        let (mut seen, mut groups, mut notes) = (HashMap::new(), BTreeMap::new(), BTreeSet::new());
        for (index, file) in files.into_iter().enumerate() {
            let process =
                Identity::named(&file.process).map_or(index, |name| *seen.entry(name).or_insert(index));
            notes.extend(file.notes);
            for finding in file.findings {
                let Finding { kind, variable, directive, access, mapped, .. } = finding.clone();
                let group = groups.entry((kind, variable, directive, access, mapped)).or_insert_with(|| {
                    FindingGroup { worst: finding.clone(), ranks: BTreeSet::new(), savings: BTreeMap::new() }
                });
                group.ranks.extend(file.process.rank);
                let saving = group.savings.entry(process).or_default();
                *saving = finding.nanoseconds.max(*saving);
                if (finding.nanoseconds, finding.count) > (group.worst.nanoseconds, group.worst.count) {
                    group.worst = finding;
                }
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_by_cached_key(|group| {
            (group.worst.severity, Reverse((group.total_saving(), group.worst.bytes)))
        });
        Self { groups, notes }
    }
}
