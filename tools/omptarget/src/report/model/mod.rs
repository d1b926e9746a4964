//! What is known of one process, whichever kind of file it came from.

mod activity;
mod breakdown;
mod lines;
mod timing;

pub use activity::Activity;
pub use breakdown::{Breakdown, Part};
pub use lines::{LineTotal, LineTotals};
pub use timing::{Ending, Profile, Timing};
