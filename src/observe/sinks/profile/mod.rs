//! `LIBOMPTARGET_PROFILE`: every construct and all its work, in Chrome's trace format.
//!
//! Each thread puts short records in a ring buffer. The writer's thread turns them into text.

mod events;
mod file;
mod track;

use std::{io, mem};

use omptarget_plugin::timing;
use omptarget_reports::Process;
use omptarget_reports::dwarf::DebugInfo;
use omptarget_reports::output::Output;

pub use self::events::name_device;
use self::events::{Events, Header};
use self::file::ProfileFile;
pub use self::track::{Reader, Track};
use crate::observe::startup::STARTUP;
use crate::observe::thread_stats::Rows;
use crate::observe::writer::Occasion;

/// A construct gets a mark once it has run for this many nanoseconds, so that a killed job shows where it was.
const LONG_RUNNING: u64 = 100_000_000;

pub struct Profile {
    file: ProfileFile,
    events: Events,
    /// The constructs that began before this time have had their marks.
    marked_until: u64,
}

impl Profile {
    pub fn begin(output: Output, process: &Process) -> io::Result<Self> {
        let Header { text, trailer } = events::header(process);
        Ok(Self {
            file: ProfileFile::begin(output, &text, trailer)?,
            events: Events::default(),
            marked_until: 0,
        })
    }

    pub fn save(
        &mut self,
        tracks: &mut [Reader],
        rows: &Rows,
        debug_info: &mut DebugInfo,
        occasion: Occasion,
    ) -> io::Result<()> {
        let steps = mem::take(&mut STARTUP.lock().steps);
        steps
            .into_iter()
            .try_for_each(|(name, time)| self.file.add(events::startup(name, time).as_bytes()))?;
        for track in tracks {
            track.read(|record| self.events.write(record, debug_info, &mut self.file))?;
        }
        if occasion != Occasion::Woken {
            let age = if occasion == Occasion::Final { 0 } else { LONG_RUNNING };
            self.mark_running(rows, timing::now().saturating_sub(age), debug_info)?;
        }
        if occasion != Occasion::Final {
            return self.file.flush();
        }
        self.file.add(events::of_process("exit").as_bytes())?;
        self.file.finish()
    }

    /// Marks the constructs that began before `until` and still run, each once, and then the present time.
    fn mark_running(&mut self, rows: &Rows, until: u64, debug_info: &mut DebugInfo) -> io::Result<()> {
        let starts = rows.constructs.iter().map(|&row| (row, row.running_since.get()));
        let running: Vec<_> = starts.filter(|(_, since)| (1..until).contains(since)).collect();
        let marked_until = mem::replace(&mut self.marked_until, until);
        for &(row, since) in running.iter().filter(|(_, since)| *since >= marked_until) {
            self.events.write_running(row, since, debug_info, &mut self.file)?;
        }
        if running.is_empty() { Ok(()) } else { self.file.add(events::of_process("alive").as_bytes()) }
    }
}
