//! `LIBOMPTARGET_ADVISE`: which transfers are needless, and the time that they take.

mod fingerprint;
mod transfers;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};

use omptarget_reports::Process;
use omptarget_reports::advice::{Advice, Subject, Waste};
use omptarget_reports::dwarf::DebugInfo;
use omptarget_reports::findings::{Finding, Findings, SourceLine};
use omptarget_reports::summary::{Site, Volume};

pub use self::transfers::{Needless, TRANSFERS, Transfers, examine_allocation, examine_copy};
use crate::observe::event::Kind;
use crate::observe::rows::{Row, VariableRow, scaled};
use crate::observe::thread_stats::Rows;

/// A line's time for copies is divided among them by their bytes. Each also counts this many for its latency.
const LATENCY_IN_BYTES: u64 = 4096;

/// One kind of waste of one variable at one line, over all threads.
#[derive(Clone, Copy, Default)]
struct Tally {
    waste: Waste,
    nanoseconds: u64,
    is_certain: bool,
    since: Option<&'static Row>,
}

#[derive(Default)]
struct Tallies {
    by_kind: [Tally; Advice::ALL.len()],
    uploads: u64,
    downloads: u64,
    is_call: bool,
}

fn weight(Volume { count, bytes }: Volume) -> u64 {
    bytes.saturating_add(count * LATENCY_IN_BYTES)
}

impl Tallies {
    /// `copied` is the weight of all copies of the variable's row.
    fn add(&mut self, variable: &VariableRow, copied: u64) {
        let (row, cost) = (variable.row, variable.row.cost());
        self.uploads += variable.to_device.get().count;
        self.downloads += variable.from_device.get().count;
        self.is_call = matches!(row.construct.kind, Kind::Routine(_));
        for ((advice, tally), counter) in Advice::ALL.into_iter().zip(&mut self.by_kind).zip(&variable.waste)
        {
            let all = counter.all.get();
            tally.nanoseconds += if advice == Advice::RepeatedAllocation {
                let runtime = cost.runtime_nanoseconds().saturating_sub(row.hashing_nanoseconds.get());
                scaled(runtime, all.count, cost.allocations.count)
            } else {
                scaled(cost.copy_nanoseconds, weight(all), copied)
            };
            tally.waste.count += all.count;
            tally.waste.bytes += all.bytes;
            tally.waste.resent += counter.resent.get();
            tally.is_certain |= counter.certain.get() > 0;
            tally.since = tally.since.or(counter.since.get().copied());
        }
    }

    fn is_worth_reporting(&self, advice: Advice) -> bool {
        let waste_of = |advice| match self.by_kind[advice as usize] {
            Tally { waste, is_certain: true, .. } => waste,
            _ => Waste::default(),
        };
        advice.is_worth_reporting(&waste_of, self.uploads.max(self.downloads))
    }
}

fn line_of(site: &Site) -> Option<SourceLine> {
    Some(SourceLine { file: site.file.clone(), line: site.line.or_else(|| line_in_symbol(site))? })
}

fn line_in_symbol(site: &Site) -> Option<u32> {
    Some(omptarget_plugin::KernelSymbol::parse(site.kernel.as_ref()?)?.line)
}

/// The advice that saves the most comes first.
pub fn make(process: &Process, rows: &Rows, debug_info: &mut DebugInfo) -> Findings {
    let mut copied = BTreeMap::<*const Row, u64>::new();
    for variable in &rows.variables {
        *copied.entry(variable.row).or_default() +=
            weight(variable.to_device.get()) + weight(variable.from_device.get());
    }
    let mut tallies = BTreeMap::<_, Tallies>::new();
    for variable in &rows.variables {
        let key = (line_of(variable.row.site(debug_info)), variable.name());
        tallies.entry(key).or_default().add(variable, copied[&std::ptr::from_ref(variable.row)]);
    }
    let mut all = Vec::new();
    for ((line, variable), tallies) in tallies {
        for advice in Advice::ALL.into_iter().filter(|&advice| tallies.is_worth_reporting(advice)) {
            let Tally { waste, nanoseconds, since, .. } = tallies.by_kind[advice as usize];
            let since = since
                .and_then(|row| line_of(row.site(debug_info)))
                .filter(|since| line.as_ref() != Some(since));
            let subject =
                Subject { variable: variable.clone(), line: line.clone(), since, is_call: tallies.is_call };
            let mut finding = Finding { nanoseconds: Some(nanoseconds), ..advice.finding(subject, waste) };
            if advice == Advice::DuplicateTransfer {
                // Unlike the checker, this sees only the host's copy.
                finding.fix += ". The copies are needed if they reset what a region has changed";
            }
            all.push(finding);
        }
    }
    all.sort_by_key(|finding| Reverse(finding.nanoseconds));
    Findings { process: process.clone(), advice: all.len(), findings: all, ..Findings::default() }
}

pub struct Text<'f>(pub &'f Findings);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.findings.iter().try_for_each(|finding| writeln!(f, "omptarget: {finding}"))?;
        f.write_str("omptarget: advice")?;
        self.0.process.rank.map_or(Ok(()), |rank| write!(f, " for rank {rank}"))?;
        match self.0.advice {
            0 => f.write_str(": no needless transfer was found"),
            1 => f.write_str(": 1 change would save time"),
            count => write!(f, ": {count} changes would save time"),
        }
    }
}
