//! The report as a screen of text.

use anstyle::Style;
use omptarget_reports::findings::Severity;

use super::tables::{self, Align, Column, Table};
use super::{Limits, split, words};
use crate::output::{BAD, CAUTION, HEADING, printable};
use crate::report::job::{Comparison, Job, MergedFindings};

/// One long name must not widen every row.
const MAX_CELL: usize = 120;

pub fn render(job: &Job, comparison: Option<&Comparison>, limits: Limits) -> String {
    let mut screen = Screen { text: String::new(), limits };
    if !job.processes.is_empty() || job.findings.is_none() {
        screen.heading(HEADING, &words::title(job));
    }
    if !job.processes.is_empty() {
        screen.line(&words::work(job));
        words::caveats(job).iter().for_each(|caveat| screen.line(caveat));
        let unfinished = words::unfinished(job);
        if !unfinished.is_empty() {
            screen.heading(BAD, "Did not finish");
            screen.list(&unfinished);
        }
    }
    match comparison {
        // The changes take the place of the two tables, so that it is still one screen.
        Some(comparison) => screen.changes(comparison),
        None if job.processes.is_empty() => {}
        None => {
            screen.section("Where the time went", &tables::parts(job));
            screen.section("By line", &tables::lines(job, limits));
        }
    }
    if let Some(imbalance) = words::imbalance(job) {
        screen.text.push('\n');
        screen.line(&imbalance);
    }
    job.findings.iter().for_each(|findings| screen.findings(findings));
    screen.text
}

/// Everything that is added goes through `printable`.
struct Screen {
    text: String,
    limits: Limits,
}

impl Screen {
    fn line(&mut self, line: &str) {
        self.text += printable(line).trim_end();
        self.text.push('\n');
    }

    fn heading(&mut self, style: Style, heading: &str) {
        let gap = if self.text.is_empty() { "" } else { "\n" };
        self.text += &format!("{gap}{style}{}{style:#}\n", printable(heading));
    }

    fn list(&mut self, items: &[String]) {
        let (shown, rest) = split(items, self.limits.items);
        shown.iter().for_each(|item| self.line(&format!("  {item}")));
        self.count_rest(rest.len());
    }

    fn count_rest(&mut self, count: usize) {
        if count > 0 {
            self.line(&format!("  {count} more, which --all prints"));
        }
    }

    fn section(&mut self, heading: &str, table: &Table) {
        if table.columns.is_empty() {
            return;
        }
        self.heading(HEADING, heading);
        let width = |column: &Column| {
            let widest = column.cells.iter().map(|cell| cell.chars().count()).max();
            widest.unwrap_or(0).clamp(column.heading.len(), MAX_CELL)
        };
        let widths: Vec<_> = table.columns.iter().map(width).collect();
        let pad = |((column, cell), &width): ((&Column, &str), &usize)| match column.align {
            Align::Left => format!("  {cell:<width$}"),
            Align::Right => format!("  {cell:>width$}"),
        };
        let headings = table.columns.iter().map(|column| (column, column.heading));
        self.line(&headings.zip(&widths).map(pad).collect::<String>());
        table.rows().for_each(|row| self.line(&row.zip(&widths).map(pad).collect::<String>()));
    }

    fn changes(&mut self, comparison: &Comparison) {
        self.section("Since the baseline", &tables::changed_parts(comparison));
        self.section("Lines that changed most", &tables::changed_lines(comparison, self.limits));
        let findings = words::changed_findings(comparison);
        if !findings.is_empty() {
            self.heading(HEADING, "Findings since the baseline");
            self.list(&findings);
        }
    }

    fn findings(&mut self, findings: &MergedFindings) {
        self.heading(HEADING, &words::findings_title(findings));
        let (shown, rest) = split(&findings.groups, self.limits.items);
        for group in shown {
            let style = if group.worst.severity == Severity::Error { BAD } else { CAUTION };
            self.text += &format!("  {style}{}:{style:#} ", words::severity(group.worst.severity));
            self.line(&words::finding_title(group));
            self.line(&format!("    {}", group.worst.message));
            self.line(&format!("    fix: {}", group.worst.fix));
        }
        self.count_rest(rest.len());
        self.list(&Vec::from_iter(findings.notes.iter().map(|note| format!("note: {note}"))));
    }
}
