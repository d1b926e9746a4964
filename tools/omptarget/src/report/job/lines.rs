//! Merges the processes' source lines.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use omptarget_reports::summary::Site;

use super::Extreme;
use crate::report::model::{Breakdown, LineTotal, LineTotals, Timing};

const ENTER: &str = "enter data";
const EXIT: &str = "exit data";
const REGION: &str = "target data";

#[derive(Default)]
pub struct JobLine {
    pub site: Site,
    /// The sum over the processes.
    pub total: LineTotal,
    /// The mean over all processes, those that never ran the line included.
    pub time: Breakdown,
    pub slowest: Extreme,
}

/// Takes the lines out of the processes.
pub fn merge(processes: &mut [Timing]) -> Vec<JobLine> {
    let regions = data_regions(processes);
    let mut merged = BTreeMap::<Site, JobLine>::new();
    for (index, process) in processes.iter_mut().enumerate() {
        for (site, total) in join_ends(std::mem::take(&mut process.lines), &regions) {
            let line = merged.entry(site).or_default();
            if total.cost.nanoseconds > line.slowest.nanoseconds {
                line.slowest = Extreme { nanoseconds: total.cost.nanoseconds, process: index };
            }
            line.time += process.divide(&total.cost);
            line.total.add(total);
        }
    }
    let count = processes.len();
    let mut lines: Vec<_> = merged
        .into_iter()
        .map(|(site, line)| JobLine { site, time: line.time.mean(count), ..line })
        .collect();
    lines.sort_by_key(|line| Reverse(line.total.cost.nanoseconds));
    lines
}

fn with_construct(site: &Site, construct: &str) -> Site {
    Site { construct: construct.into(), ..site.clone() }
}

/// The `target data` regions. A profile has their two ends, and a process that was killed only the first.
fn data_regions(processes: &[Timing]) -> HashSet<Site> {
    let mut regions = HashSet::new();
    for Timing { lines, .. } in processes {
        let is_region = |site: &&Site| match site.construct.as_str() {
            REGION => true,
            ENTER => site.line.is_some() && lines.contains_key(&with_construct(site, EXIT)),
            _ => false,
        };
        regions.extend(lines.keys().filter(is_region).map(|site| with_construct(site, REGION)));
    }
    regions
}

fn join_ends(lines: LineTotals, regions: &HashSet<Site>) -> LineTotals {
    let mut joined = LineTotals::new();
    for (mut site, mut total) in lines {
        if matches!(site.construct.as_str(), ENTER | EXIT) && regions.contains(&with_construct(&site, REGION))
        {
            if site.construct == EXIT {
                total.cost.calls = 0;
            }
            site.construct = REGION.into();
        }
        joined.entry(site).or_default().add(total);
    }
    joined
}
