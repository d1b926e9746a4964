//! Sizes, for people.

use std::fmt;

/// A number of bytes in round figures.
pub struct RoundSize(pub u64);

impl fmt::Display for RoundSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.checked_ilog(1024).unwrap_or(0) {
            0 => write!(f, "{} B", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
                write!(f, "{:.1} {unit}", self.0 as f64 / 1024f64.powi(power as i32))
            }
        }
    }
}
