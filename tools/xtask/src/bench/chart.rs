//! Draws ratios as bars on a logarithmic scale.

use std::fmt::Write;
use std::fs;

use anyhow::Result;
use xtask::target_dir;

const LEFT: f64 = 160.0;
const DECADE: f64 = 200.0;
const TOP: usize = 40;
const ROW: usize = 22;

pub fn draw(ratios: &[(String, f64)]) -> Result<()> {
    let (x_of, bottom) = (|ratio: f64| LEFT + DECADE * ratio.log10(), TOP + ROW * ratios.len());
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='680' height='{}' font-family='sans-serif' font-size='13'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='{LEFT}' y='22' font-weight='bold'>Times faster than the fastest release of LLVM's runtime</text>\n",
        bottom + 28
    );
    for tick in [1.0, 3.0, 10.0, 30.0, 100.0] {
        let x = x_of(tick);
        writeln!(svg, "<path d='M{x:.0} {TOP}V{bottom}' stroke='#ccc'/>")?;
        writeln!(svg, "<text x='{x:.0}' y='{}' text-anchor='middle'>{tick}</text>", bottom + 16)?;
    }
    for (row, (case, ratio)) in ratios.iter().enumerate() {
        let (y, end) = (TOP + ROW * row + ROW / 2, x_of(*ratio));
        writeln!(svg, "<text x='{}' y='{}' text-anchor='end'>{case}</text>", LEFT - 8.0, y + 4)?;
        writeln!(svg, "<path d='M{LEFT} {y}H{end:.0}' stroke='#2b6cb0' stroke-width='14'/>")?;
        writeln!(svg, "<text x='{:.0}' y='{}'>{ratio:.1}</text>", end.max(LEFT) + 5.0, y + 4)?;
    }
    Ok(fs::write(target_dir().join("bench/overhead.svg"), svg + "</svg>\n")?)
}
