//! Where one process spent its time.

use std::path::PathBuf;

use omptarget_reports::Process;
use omptarget_reports::summary::{Cost, Running};

use super::{Activity, Breakdown, LineTotals, Part};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    Finished,
    /// It was killed, or still runs.
    Unfinished,
    /// The file is old or cut off.
    #[default]
    Unknown,
}

/// Times are in nanoseconds.
#[derive(Default)]
pub struct Timing {
    pub process: Process,
    pub ending: Ending,
    /// `None` for an old summary, which does not divide its times either.
    pub wall: Option<u64>,
    pub startup: u64,
    /// More than the sum of `lines` if a summary is cut off.
    pub total: Cost,
    pub lines: LineTotals,
    pub running: Vec<Running>,
    /// The most that any one device held.
    pub peak_bytes: Option<u64>,
    pub profile: Option<Profile>,
}

/// What only a profile tells.
pub struct Profile {
    pub path: PathBuf,
    /// When its times start, in nanoseconds since the epoch. Old profiles do not say.
    pub clock: Option<u64>,
    pub activity: Activity,
}

impl Timing {
    pub fn divide(&self, cost: &Cost) -> Breakdown {
        match self.wall {
            Some(_) => Breakdown::of(cost),
            None => Breakdown::only(Part::Undivided, cost.nanoseconds),
        }
    }

    /// This is more than the wall time if several threads were in constructs at once.
    pub fn breakdown(&self) -> Breakdown {
        let mut breakdown = self.divide(&self.total);
        self.running.iter().for_each(|one| breakdown += Breakdown::only(Part::Unfinished, one.nanoseconds));
        breakdown[Part::Startup] = self.startup;
        breakdown[Part::Host] = self.wall.unwrap_or(0).saturating_sub(breakdown.total());
        breakdown
    }
}
