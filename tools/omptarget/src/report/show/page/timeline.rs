//! What each process was doing when, on the clock that they share.

use std::ops::Range;

use anyhow::Result;
use maud::Markup;
use plotters::prelude::*;

use super::canvas::{self, Chart};
use crate::report::job::Job;
use crate::report::model::{Part, Profile, Timing};
use crate::report::show::words;

/// Beyond this, neighbours share a row. With `COLUMNS`, it bounds the size of the plot.
const MAX_ROWS: usize = 32;
const COLUMNS: usize = 900;
/// Above and below each row, as a part of it.
const GAP: f64 = 0.08;
/// From the bottom of a row to its top.
const STACK: [Part; 6] =
    [Part::Kernels, Part::Copies, Part::Runtime, Part::Unfinished, Part::Startup, Part::Host];

/// For each of `STACK`, the part of a column's time that it took.
type Column = [f64; STACK.len()];

/// One process. Times are in nanoseconds from the start of the job.
struct Track<'j> {
    index: usize,
    profile: &'j Profile,
    life: Range<u64>,
    /// The end of its life, if it spent that in a construct. A summary knows this better than a profile.
    unfinished: Option<Range<u64>>,
}

impl<'j> Track<'j> {
    fn new(job: &Job, (index, profile, start): (usize, &'j Profile, u64)) -> Self {
        let Timing { wall, running, .. } = &job.processes[index];
        let end = start.saturating_add(wall.unwrap_or(0));
        let longest = running.iter().map(|running| running.nanoseconds).max();
        Self {
            index,
            profile,
            life: start..end,
            unfinished: longest.map(|time| end.saturating_sub(time)..end),
        }
    }

    fn busy(&self) -> impl Iterator<Item = Range<u64>> {
        self.profile.activity.span().map(|span| self.in_job(span)).into_iter().chain(self.unfinished.clone())
    }

    fn in_job(&self, time: Range<u64>) -> Range<u64> {
        time.start.saturating_add(self.life.start)..time.end.saturating_add(self.life.start)
    }
}

/// Gives the plot and its caption, if there are any events.
pub fn draw(job: &Job) -> Result<Option<(Markup, String)>> {
    let tracks: Vec<_> = job.profiles().map(|profile| Track::new(job, profile)).collect();
    let spans = tracks.iter().flat_map(Track::busy);
    let Some(span) = spans.reduce(|one, other| one.start.min(other.start)..one.end.max(other.end)) else {
        return Ok(None);
    };
    let per_row = tracks.len().div_ceil(MAX_ROWS);
    let rows: Vec<_> = tracks.chunks(per_row).collect();
    let labels: Vec<_> = rows.iter().map(|row| label(job, row)).collect();
    let height = (240 / rows.len() as u32).clamp(18, 64);
    let plot = canvas::rows("Timeline", &labels, height, span.clone(), |chart| {
        rows.iter()
            .enumerate()
            .try_for_each(|(row, tracks)| draw_row(chart, row, &span, &columns(tracks, &span)))
    })?;

    let mut caption = format!(
        "From the first event to the last. A colour's height is its share of a {}'s time at that moment.",
        words::member(job)
    );
    if per_row > 1 {
        caption += &format!(" A row is the mean of up to {per_row}.");
    }
    if tracks.len() > 1 && tracks.iter().any(|track| track.profile.clock.is_none()) {
        caption += " Some profiles have no shared clock, so they are not aligned.";
    }
    Ok(Some((plot, caption)))
}

fn label(job: &Job, row: &[Track]) -> String {
    match row {
        [first, .., last] => {
            let last = &job.labels[last.index];
            format!(
                "{} to {}",
                job.labels[first.index],
                last.split_once(' ').map_or("", |(_, number)| number)
            )
        }
        _ => job.labels[row[0].index].clone(),
    }
}

fn columns(tracks: &[Track], span: &Range<u64>) -> Vec<Column> {
    let mut columns = vec![Column::default(); COLUMNS];
    let position = |time: u64| {
        time.saturating_sub(span.start) as f64 * COLUMNS as f64 / (span.end - span.start).max(1) as f64
    };
    let mut spread = |time: Range<u64>, shares: Column| {
        let (start, end) = (position(time.start), position(time.end));
        for (column, index) in columns.iter_mut().zip(0..end.ceil() as usize).skip(start as usize) {
            let overlap = end.min(index as f64 + 1.0) - start.max(index as f64);
            column
                .iter_mut()
                .zip(shares)
                .for_each(|(sum, share)| *sum += share * overlap / tracks.len() as f64);
        }
    };
    for track in tracks {
        // The host's code gets all of the life here, and `draw_row` covers it with the other parts.
        spread(track.life.clone(), STACK.map(|part| f64::from(part == Part::Host)));
        if let Some(time) = track.unfinished.clone() {
            spread(time, STACK.map(|part| f64::from(part == Part::Unfinished)));
        }
        for (bin, times) in track.profile.activity.bins() {
            // Threads that offload at once can fill a moment more than once.
            let whole = times.total().max(bin.end - bin.start).max(1) as f64;
            spread(track.in_job(bin), STACK.map(|part| times[part] as f64 / whole));
        }
    }
    columns
}

/// Each part is one outline, from the bottom of the row to the top of that part. The lower ones are drawn last.
fn draw_row(chart: &mut Chart, row: usize, span: &Range<u64>, columns: &[Column]) -> Result<()> {
    let time_of =
        |column: usize| span.start as f64 + (span.end - span.start) as f64 * column as f64 / COLUMNS as f64;
    let y_of = |share: f64| -(row as f64) - 1.0 + GAP + share.min(1.0) * (1.0 - 2.0 * GAP);
    for (level, &part) in STACK.iter().enumerate().rev() {
        let top = |column: &Column| {
            y_of(if part == Part::Host { column[level] } else { column[..=level].iter().sum() })
        };
        let pixel = |column: &Column| chart.backend_coord(&(time_of(0), top(column))).1;
        let is_filled = |column: &Column| column[level] > 0.0;
        let (Some(first), Some(last)) =
            (columns.iter().position(is_filled), columns.iter().rposition(is_filled))
        else {
            continue;
        };
        let (mut outline, mut next) = (vec![(time_of(first), y_of(0.0))], first);
        for step in columns[first..=last].chunk_by(|one, other| pixel(one) == pixel(other)) {
            outline.extend([next, next + step.len()].map(|column| (time_of(column), top(&step[0]))));
            next += step.len();
        }
        outline.push((time_of(next), y_of(0.0)));
        chart.draw_series([Polygon::new(outline, canvas::colour(part).filled())])?;
    }
    Ok(())
}
