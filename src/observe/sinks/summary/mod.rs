//! `LIBOMPTARGET_SUMMARY`: what each source line has cost, over all threads.

mod text;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use omptarget_plugin::timing;
use omptarget_reports::Process;
use omptarget_reports::dwarf::DebugInfo;
use omptarget_reports::output::Revision;
use omptarget_reports::summary::{Cost, Device, Line, Running, Site, Summary, VERSION, Variable};

pub use self::text::Text;
use crate::abi::Phase;
use crate::observe::event::Kind;
use crate::observe::occupancy;
use crate::observe::startup::{self, STARTUP};
use crate::observe::thread_stats::Rows;

pub fn make(process: &Process, rows: &Rows, debug_info: &mut DebugInfo, revision: Revision) -> Summary {
    let lines = lines(rows, debug_info);
    let mut total = Cost::default();
    lines.iter().for_each(|line| total += line.cost);
    let running = rows.constructs.iter().filter_map(|row| {
        let since = Some(row.running_since.get()).filter(|&since| since != 0)?;
        Some(Running { nanoseconds: timing::now().saturating_sub(since), site: row.site(debug_info).clone() })
    });
    let running = running.collect();
    let devices =
        occupancy::peaks().map(|(device, peak)| Device { device: device as u32, peak_bytes: peak as u64 });
    Summary {
        version: VERSION,
        process: process.clone(),
        finished: Some(revision == Revision::Final),
        wall_nanoseconds: Some(timing::now() - startup::beginning()),
        startup_nanoseconds: Some(STARTUP.lock().nanoseconds),
        total,
        devices: devices.collect(),
        running,
        lines,
    }
}

/// The longest first.
fn lines(rows: &Rows, debug_info: &mut DebugInfo) -> Vec<Line> {
    let mut lines = BTreeMap::<Site, Line>::new();
    for row in &rows.constructs {
        lines.entry(row.site(debug_info).clone()).or_default().cost += row.cost();
    }
    for row in &rows.variables {
        let (to_device, from_device) = (row.to_device.get(), row.from_device.get());
        let line = lines.entry(row.row.site(debug_info).clone()).or_default();
        line.cost += Cost { to_device, from_device, ..Cost::default() };
        line.variables.push(Variable { name: row.name(), to_device, from_device });
    }
    lines.retain(|_, line| line.cost.calls > 0);
    join_data_regions(&mut lines);
    let complete = |(site, line): (Site, Line)| Line { site, variables: by_name(line.variables), ..line };
    let mut lines: Vec<_> = lines.into_iter().map(complete).collect();
    lines.sort_by_key(|line| Reverse(line.cost.nanoseconds));
    lines
}

/// The two ends of a `target data` region have one source line, and become one line of the summary.
fn join_data_regions(lines: &mut BTreeMap<Site, Line>) {
    let [enter, exit] = [Phase::Enter, Phase::Exit].map(|phase| Kind::Directive(phase).name());
    let starts: Vec<_> =
        lines.keys().filter(|site| site.construct == enter && site.line.is_some()).cloned().collect();
    for start in starts {
        if let Some(end) = lines.remove(&Site { construct: exit.into(), ..start.clone() }) {
            let mut line = lines.remove(&start).unwrap_or_default();
            line.cost += Cost { calls: 0, ..end.cost };
            line.variables.extend(end.variables);
            lines.insert(Site { construct: "target data".into(), ..start }, line);
        }
    }
}

/// One for each name that has been copied, the most bytes first.
fn by_name(mut variables: Vec<Variable>) -> Vec<Variable> {
    variables.retain(|variable| variable.to_device.count + variable.from_device.count > 0);
    variables.sort_by(|one, other| one.name.cmp(&other.name));
    variables.dedup_by(|next, kept| {
        let is_same = next.name == kept.name;
        if is_same {
            kept.to_device += next.to_device;
            kept.from_device += next.from_device;
        }
        is_same
    });
    variables
        .sort_by_key(|variable| Reverse(variable.to_device.bytes.saturating_add(variable.from_device.bytes)));
    variables
}
