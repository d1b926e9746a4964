//! Quantities in round figures.

use std::fmt::{self, Display};

/// A number of bytes.
pub struct Size(pub u64);

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.checked_ilog(1024).unwrap_or(0);
        let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
        let decimals = usize::from(power > 0);
        f.pad(&format!("{:.decimals$} {unit}", self.0 as f64 / 1024f64.powi(power as i32)))
    }
}

/// A number of nanoseconds.
pub struct Time(pub u64);

impl Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.1?}", std::time::Duration::from_nanos(self.0)))
    }
}

/// A part and its whole, as a percentage.
pub struct Share(pub u64, pub u64);

impl Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:.1}%", 100.0 * self.0 as f64 / self.1.max(1) as f64))
    }
}
