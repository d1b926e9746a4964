//! What the plots share: their size, their colours, and named rows over an axis of time.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use maud::{Markup, PreEscaped, html};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::output::printable;
use crate::report::model::Part;
use crate::report::show::words;

const WIDTH: u32 = 1120;
const AXIS_HEIGHT: u32 = 26;
const RIGHT_MARGIN: u32 = 60;
const MAX_LABEL: usize = 48;
/// About that of the font below, in pixels.
const LETTER_WIDTH: u32 = 7;
const INK: RGBColor = RGBColor(0x33, 0x41, 0x55);
const GRID: RGBColor = RGBColor(0xe8, 0xec, 0xf1);

/// `x` is in nanoseconds. Row `n` lies between `y = -n` at its top and `-n - 1`.
pub type Chart<'c, 's> = ChartContext<'c, SVGBackend<'s>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// Chosen from Okabe and Ito's palette, for readers who are colour-blind.
pub fn colour(part: Part) -> RGBColor {
    match part {
        Part::Kernels => RGBColor(0x00, 0x72, 0xb2),
        Part::Copies => RGBColor(0xe6, 0x9f, 0x00),
        Part::Runtime => RGBColor(0xcc, 0x79, 0xa7),
        Part::Undivided => RGBColor(0x56, 0xb4, 0xe9),
        Part::Unfinished => RGBColor(0xd5, 0x5e, 0x00),
        Part::Startup => RGBColor(0x00, 0x9e, 0x73),
        Part::Host => RGBColor(0xd9, 0xdf, 0xe7),
    }
}

pub fn css_colour(part: Part) -> String {
    let RGBColor(red, green, blue) = colour(part);
    format!("#{red:02x}{green:02x}{blue:02x}")
}

pub fn font(anchor: HPos) -> TextStyle<'static> {
    ("sans-serif", 15).into_font().color(&INK).pos(Pos::new(anchor, VPos::Center))
}

/// Draws the axis and the rows' names, and lets `fill` draw the rows.
pub fn rows(
    description: &str,
    labels: &[String],
    row_height: u32,
    time: Range<u64>,
    fill: impl FnOnce(&mut Chart) -> Result<()>,
) -> Result<Markup> {
    let labels: Vec<_> = labels.iter().map(|label| printable(&words::shorten(label, MAX_LABEL))).collect();
    let letters = labels.iter().map(|label| label.chars().count()).max().unwrap_or(0);
    let left = 16 + LETTER_WIDTH * letters as u32;
    // Plotters needs a range whose ends differ as floating-point numbers.
    let start = time.start as f64;
    let end = (time.end as f64).max(start * (1.0 + 1e-9) + 10.0);

    let mut svg = String::new();
    {
        let size = (WIDTH, labels.len() as u32 * row_height + AXIS_HEIGHT);
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        let mut chart = ChartBuilder::on(&area)
            .margin_left(left)
            .margin_right(RIGHT_MARGIN)
            .x_label_area_size(AXIS_HEIGHT)
            .build_cartesian_2d(start..end, -(labels.len() as f64)..0.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .max_light_lines(0)
            .bold_line_style(GRID)
            .axis_style(colour(Part::Host))
            .x_label_style(font(HPos::Center))
            .x_label_formatter(&|&time| format!("{:?}", Duration::from_nanos(time.round() as u64)))
            .draw()?;
        fill(&mut chart)?;
        for (row, label) in labels.iter().enumerate() {
            let (x, y) = chart.backend_coord(&(start, -(row as f64) - 0.5));
            area.draw_text(label, &font(HPos::Right), (x - 8, y))?;
        }
        area.present()?;
    }
    // Plotters has escaped the labels.
    Ok(html! { figure role="img" aria-label=(description) { (PreEscaped(svg)) } })
}
