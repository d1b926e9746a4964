//! Finds the files that are from one process, so that it counts once.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use omptarget_reports::Process;

use crate::report::model::{Ending, LineTotal, Timing};

#[derive(PartialEq, Eq, Hash)]
pub enum Identity {
    /// The program is part of it since a process keeps its id across `exec`.
    Named { job: String, host: Option<String>, id: u32, program: Option<String> },
    /// Old files do not name their process. But a summary and a profile of one agree to the nanosecond.
    Totals { nanoseconds: u64, operations: u64 },
}

impl Identity {
    pub fn named(Process { job, host, id, program, .. }: &Process) -> Option<Self> {
        Some(Self::Named { job: job.clone()?, host: host.clone(), id: (*id)?, program: program.clone() })
    }

    fn of(timing: &Timing) -> Self {
        let nanoseconds = timing.total.nanoseconds;
        Self::named(&timing.process).unwrap_or(Self::Totals { nanoseconds, operations: operations(timing) })
    }
}

/// The kernels and copies that its lines hold. Calls would not do: a profile has two for `target data`.
fn operations(timing: &Timing) -> u64 {
    let count = |line: &LineTotal| line.cost.kernels.saturating_add(LineTotal::copies(&line.cost).count);
    timing.lines.values().map(count).fold(0, u64::saturating_add)
}

/// Gives one for each process, by rank.
pub fn merge(timings: Vec<Timing>) -> Vec<Timing> {
    let (empty, timings): (Vec<_>, Vec<_>) = timings.into_iter().partition(is_empty);
    let (mut indexes, mut processes) = (HashMap::new(), Vec::<Timing>::new());
    for timing in timings {
        match indexes.entry(Identity::of(&timing)) {
            Entry::Occupied(index) if !are_different_ranks(&processes[*index.get()], &timing) => {
                let known = &mut processes[*index.get()];
                *known = combine(std::mem::take(known), timing);
            }
            entry => {
                entry.insert_entry(processes.len());
                processes.push(timing);
            }
        }
    }
    // A launcher's empty report would only lower the means. A rank that never offloaded is real imbalance.
    let mut ranks: HashSet<_> = processes.iter().filter_map(|one| one.process.rank).collect();
    processes.extend(empty.into_iter().filter(|one| one.process.rank.is_some_and(|rank| ranks.insert(rank))));
    processes.sort_by_cached_key(|Timing { process, .. }| {
        (process.rank.is_none(), process.rank, process.host.clone(), process.id)
    });
    processes
}

fn is_empty(timing: &Timing) -> bool {
    timing.process.job.is_none() && timing.total.calls == 0 && timing.running.is_empty()
}

fn are_different_ranks(one: &Timing, other: &Timing) -> bool {
    one.process.rank.zip(other.process.rank).is_some_and(|(one, other)| one != other)
}

/// The figures come from the file that knows more: one may be old, cut off, or written a second earlier.
fn combine(one: Timing, other: Timing) -> Timing {
    let worth = |timing: &Timing| {
        let (is_final, is_summary) = (timing.ending == Ending::Finished, timing.profile.is_none());
        (timing.wall.is_some(), operations(timing), is_final, is_summary, timing.wall)
    };
    let (mut best, rest) = if worth(&other) > worth(&one) { (other, one) } else { (one, other) };
    best.process.rank = best.process.rank.or(rest.process.rank);
    best.peak_bytes = best.peak_bytes.max(rest.peak_bytes);
    best.profile = best.profile.or(rest.profile);
    if best.ending == Ending::Unknown || rest.ending == Ending::Finished {
        best.ending = rest.ending;
    }
    best
}

pub fn labels(processes: &[Timing]) -> Vec<String> {
    let mut counts = HashMap::<_, usize>::new();
    processes.iter().for_each(|one| *counts.entry(one.process.rank).or_default() += 1);
    let label = |(index, Timing { process, .. }): (usize, &Timing)| {
        let name = process.id.map_or_else(|| format!("file {}", index + 1), |id| format!("process {id}"));
        match process.rank {
            Some(rank) if counts[&process.rank] == 1 => format!("rank {rank}"),
            Some(rank) => format!("rank {rank}, {name}"),
            None => name,
        }
    };
    processes.iter().enumerate().map(label).collect()
}
