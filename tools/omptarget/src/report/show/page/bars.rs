//! Bars that are divided into the parts of their time.

use std::cmp::Reverse;

use anyhow::Result;
use maud::{Markup, html};
use omptarget_reports::units::Time;
use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas;
use crate::report::job::{Comparison, Job};
use crate::report::model::Breakdown;

const MAX_LINES: usize = 12;
const MAX_PROCESSES: usize = 24;
const ROW_HEIGHT: u32 = 26;
/// Above and below a bar, as a part of its row.
const GAP: f64 = 0.16;

pub fn by_line(job: &Job) -> Result<Markup> {
    let lines = job.lines.iter().take(MAX_LINES);
    draw("Time by source line", lines.map(|line| (line.site.to_string(), line.time)).collect())
}

/// Of a large job this shows the two ends, since a mean of many would hide the one that is slow.
pub fn by_process(job: &Job) -> Result<Markup> {
    let mut rows: Vec<_> =
        job.labels.iter().cloned().zip(job.processes.iter().map(|one| one.breakdown())).collect();
    let hidden = rows.len().saturating_sub(MAX_PROCESSES);
    if hidden > 0 {
        rows.sort_by_key(|(_, time)| Reverse(time.offloading()));
        let (mut others, middle) = (Breakdown::default(), MAX_PROCESSES / 2);
        rows.drain(middle..middle + hidden).for_each(|(_, time)| others += time);
        rows.insert(middle, (format!("mean of {hidden} more"), others.mean(hidden)));
    }
    Ok(html! {
        (draw("Time by process", rows)?)
        @if hidden > 0 { p.note { "Those with the most and the least time in constructs." } }
    })
}

pub fn by_run(comparison: &Comparison) -> Result<Markup> {
    let time = comparison.time;
    draw("Time before and after", vec![("before".into(), time.before), ("after".into(), time.after)])
}

fn draw(description: &str, rows: Vec<(String, Breakdown)>) -> Result<Markup> {
    let (labels, times): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let longest = times.iter().map(Breakdown::total).max().unwrap_or(0);
    canvas::rows(description, &labels, ROW_HEIGHT, 0..longest, |chart| {
        for (row, time) in times.iter().enumerate() {
            let (top, mut end) = (-(row as f64), 0.0);
            chart.draw_series(time.parts().map(|(part, nanoseconds)| {
                let start = end;
                end += nanoseconds as f64;
                Rectangle::new([(start, top - GAP), (end, top - 1.0 + GAP)], canvas::colour(part).filled())
            }))?;
            let total = Text::new(Time(time.total()).to_string(), (6, 0), canvas::font(HPos::Left));
            chart.draw_series([EmptyElement::at((end, top - 0.5)) + total])?;
        }
        Ok(())
    })
}
