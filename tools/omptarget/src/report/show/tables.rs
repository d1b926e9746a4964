//! The tables of a report, as cells of text.

use omptarget_reports::summary::Cost;
use omptarget_reports::units::{Share, Size, Time};

use super::{Limits, split, words};
use crate::report::job::{Change, Comparison, Extreme, Job, Spread};
use crate::report::model::{Breakdown, LineTotal, Part};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Align {
    Left,
    Right,
}

pub struct Column {
    pub heading: &'static str,
    pub align: Align,
    pub cells: Vec<String>,
}

#[derive(Default)]
pub struct Table {
    pub columns: Vec<Column>,
}

impl Table {
    pub fn rows(&self) -> impl Iterator<Item = impl Iterator<Item = (&Column, &str)>> {
        let count = self.columns.first().map_or(0, |column| column.cells.len());
        (0..count).map(|row| self.columns.iter().map(move |column| (column, column.cells[row].as_str())))
    }

    fn figures<R, C: ToString>(&mut self, heading: &'static str, rows: &[R], cell: impl Fn(&R) -> C) {
        self.add(heading, Align::Right, rows.iter().map(|row| cell(row).to_string()).collect());
    }

    fn names<R, C: ToString>(&mut self, heading: &'static str, rows: &[R], cell: impl Fn(&R) -> C) {
        self.add(heading, Align::Left, rows.iter().map(|row| cell(row).to_string()).collect());
    }

    /// A column with nothing in it is left out.
    fn add(&mut self, heading: &'static str, align: Align, cells: Vec<String>) {
        if cells.iter().any(|cell| !cell.is_empty()) {
            self.columns.push(Column { heading, align, cells });
        }
    }
}

fn time_or_blank(nanoseconds: u64) -> String {
    if nanoseconds == 0 { String::new() } else { Time(nanoseconds).to_string() }
}

fn bytes_copied(cost: &Cost) -> String {
    let copies = LineTotal::copies(cost);
    if copies.count == 0 { String::new() } else { Size(copies.bytes).to_string() }
}

/// Where the time went, and how that differs between the processes.
pub fn parts(job: &Job) -> Table {
    let parts = job.breakdown().parts().map(|(part, _)| (part.name(), job.spread(|time| time[part])));
    let rows: Vec<(_, Spread)> =
        parts.chain([("wall time", job.wall())]).filter_map(|(name, spread)| Some((name, spread?))).collect();
    let (mut table, whole) = (Table::default(), job.whole());
    table.names("", &rows, |(name, _)| *name);
    table.figures("share", &rows, |(_, spread)| Share(spread.mean, whole));
    if job.processes.len() == 1 {
        table.figures("time", &rows, |(_, spread)| Time(spread.mean));
        return table;
    }
    table.figures("mean", &rows, |(_, spread)| Time(spread.mean));
    table.figures("min", &rows, |(_, spread)| Time(spread.min.nanoseconds));
    table.names("", &rows, |(_, spread)| job.labels[spread.min.process].clone());
    table.figures("max", &rows, |(_, spread)| Time(spread.max.nanoseconds));
    table.names("", &rows, |(_, spread)| job.labels[spread.max.process].clone());
    table.figures("max/mean", &rows, |(_, spread)| words::ratio(spread.max.nanoseconds, spread.mean));
    table
}

#[derive(Default)]
struct LineRow {
    name: String,
    variables: String,
    time: Breakdown,
    cost: Cost,
    slowest: Option<Extreme>,
}

pub fn lines(job: &Job, limits: Limits) -> Table {
    let (shown, rest) = split(&job.lines, limits.lines);
    let mut rows = Vec::from_iter(shown.iter().map(|line| LineRow {
        name: line.site.to_string(),
        variables: words::variables(&line.total, limits.variables),
        time: line.time,
        cost: line.total.cost,
        slowest: (job.processes.len() > 1).then_some(line.slowest),
    }));
    if !rest.is_empty() {
        let name = format!("{}, which --all prints", words::counted(rest.len(), "more line"));
        let mut others = LineRow { name, ..LineRow::default() };
        for line in rest {
            others.time += line.time;
            others.cost += line.total.cost;
        }
        rows.push(others);
    }
    let (mut table, whole) = (Table::default(), job.whole());
    table.figures("share", &rows, |row| Share(row.time.total(), whole));
    table.figures("time", &rows, |row| Time(row.time.total()));
    for part in [Part::Kernels, Part::Copies, Part::Runtime] {
        table.figures(part.name(), &rows, |row| time_or_blank(row.time[part]));
    }
    table.figures("calls", &rows, |row| row.cost.calls);
    table.figures("copied", &rows, |row| bytes_copied(&row.cost));
    table.names("max/mean", &rows, |row| {
        let slowest = |max: Extreme| {
            format!("{} {}", words::ratio(max.nanoseconds, row.time.total()), job.labels[max.process])
        };
        row.slowest.map(slowest).unwrap_or_default()
    });
    table.names("where", &rows, |row| row.name.clone());
    table.names("variables", &rows, |row| row.variables.clone());
    table
}

fn difference<U: ToString>(Change { before, after }: Change<u64>, unit: fn(u64) -> U) -> String {
    let sign = if after < before { '-' } else { '+' };
    format!("{sign}{}", unit(after.abs_diff(before)).to_string())
}

fn percentage(Change { before, after }: Change<u64>) -> String {
    match (before, after) {
        (0, 0) => String::new(),
        (0, _) => "new".into(),
        (_, 0) => "gone".into(),
        _ => format!("{:+.1}%", (after as f64 / before as f64 - 1.0) * 100.0),
    }
}

pub fn changed_parts(comparison: &Comparison) -> Table {
    type Unit = fn(u64) -> String;
    let (time, size): (Unit, Unit) = (|time| Time(time).to_string(), |bytes| Size(bytes).to_string());
    let Comparison { processes, wall, time: times, bytes_copied, .. } = comparison;
    let mut rows = Vec::new();
    if processes.before != processes.after {
        rows.push(("processes", processes.map(|&count| count as u64), (|count| count.to_string()) as Unit));
    }
    let wall = wall.before.zip(wall.after).map(|(before, after)| Change { before, after });
    rows.extend(wall.map(|wall| ("wall time", wall, time)));
    rows.push(("in constructs", times.map(Breakdown::offloading), time));
    // An old summary has no parts, which does not mean that they took no time.
    if wall.is_some() {
        rows.extend(Part::ALL.map(|part| (part.name(), times.map(|times| times[part]), time)));
    }
    rows.push(("copied", *bytes_copied, size));
    rows.retain(|(_, change, _)| change.before > 0 || change.after > 0);

    let mut table = Table::default();
    table.names("", &rows, |(name, ..)| *name);
    table.figures("before", &rows, |(_, change, unit)| unit(change.before));
    table.figures("after", &rows, |(_, change, unit)| unit(change.after));
    table.figures("change", &rows, |&(_, change, unit)| difference(change, unit));
    table.figures("", &rows, |&(_, change, _)| percentage(change));
    table
}

pub fn changed_lines(comparison: &Comparison, limits: Limits) -> Table {
    let (lines, _) = split(&comparison.lines, limits.lines);
    let times = Vec::from_iter(
        lines.iter().map(|line| line.map(|run| run.as_ref().map_or(0, |run| run.nanoseconds))),
    );
    let costs = Vec::from_iter(
        lines.iter().map(|line| line.map(|run| run.as_ref().map(|run| run.cost).unwrap_or_default())),
    );
    let if_changed = |Change { before, after }: Change<String>| {
        if before == after { String::new() } else { format!("{before} -> {after}") }
    };
    let mut table = Table::default();
    table.figures("before", &times, |time| time_or_blank(time.before));
    table.figures("after", &times, |time| time_or_blank(time.after));
    table.figures("change", &times, |&time| difference(time, Time));
    table.figures("", &times, |&time| percentage(time));
    table.figures("calls", &costs, |cost| if_changed(cost.map(|cost| cost.calls.to_string())));
    table.figures("copied", &costs, |cost| {
        if_changed(cost.map(|cost| Size(LineTotal::copies(cost).bytes).to_string()))
    });
    table.names("where", lines, |Change { before, after }| {
        let name = after.as_ref().or(before.as_ref()).map(|line| line.site.to_string()).unwrap_or_default();
        let numbers = before.as_ref().and_then(|old| old.site.line.zip(after.as_ref()?.site.line));
        match numbers {
            Some((old, new)) if old != new => format!("{name} (was line {old})"),
            _ => name,
        }
    });
    table
}
