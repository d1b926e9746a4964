//! A whole job: the figures of its processes, merged.

mod comparison;
mod findings;
mod lines;
mod processes;
mod spread;

use std::collections::HashMap;

use omptarget_reports::findings::Findings;

pub use self::comparison::{Change, Comparison};
pub use self::findings::{FindingGroup, MergedFindings};
pub use self::lines::JobLine;
pub use self::spread::{Extreme, Spread};
use super::model::{Breakdown, Profile, Timing};

pub struct Job {
    /// By rank. Their `lines` have been moved into the job's.
    pub processes: Vec<Timing>,
    /// A name for each process that no other has.
    pub labels: Vec<String>,
    /// The longest first.
    pub lines: Vec<JobLine>,
    /// `None` if no file held findings, which is not the same as a clean run.
    pub findings: Option<MergedFindings>,
}

impl Job {
    pub fn new(timings: Vec<Timing>, findings: Vec<Findings>) -> Self {
        let mut processes = processes::merge(timings);
        Self {
            lines: lines::merge(&mut processes),
            labels: processes::labels(&processes),
            processes,
            findings: (!findings.is_empty()).then(|| MergedFindings::new(findings)),
        }
    }

    /// The mean of the processes.
    pub fn breakdown(&self) -> Breakdown {
        let mut sum = Breakdown::default();
        self.processes.iter().for_each(|process| sum += process.breakdown());
        sum.mean(self.processes.len())
    }

    /// `None` unless it is known for every process.
    pub fn wall(&self) -> Option<Spread> {
        let walls: Option<Vec<_>> = self.processes.iter().map(|process| process.wall).collect();
        Spread::new(&walls?)
    }

    pub fn spread(&self, time: impl Fn(&Breakdown) -> u64) -> Option<Spread> {
        Spread::new(&self.processes.iter().map(|process| time(&process.breakdown())).collect::<Vec<_>>())
    }

    /// What shares are shares of: the mean wall time, or else all the time that is known.
    pub fn whole(&self) -> u64 {
        self.wall().map_or_else(|| self.breakdown().total(), |wall| wall.mean)
    }

    /// Each profile, with the index of its process and how long after the job's start its times start.
    /// An old profile has no clock, and starts with the job.
    pub fn profiles(&self) -> impl Iterator<Item = (usize, &Profile, u64)> {
        let all =
            self.processes.iter().enumerate().filter_map(|(index, one)| Some((index, one.profile.as_ref()?)));
        let start = all.clone().filter_map(|(_, profile)| profile.clock).min().unwrap_or(0);
        all.map(move |(index, profile)| (index, profile, profile.clock.map_or(0, |clock| clock - start)))
    }

    pub fn rank_in_several_runs(&self) -> Option<u32> {
        let mut jobs = HashMap::new();
        let mut ranks =
            self.processes.iter().filter_map(|one| one.process.rank.zip(one.process.job.as_ref()));
        ranks.find(|&(rank, job)| *jobs.entry(rank).or_insert(job) != job).map(|(rank, _)| rank)
    }
}
