//! Remembers the last transfer of each range of host memory, and so finds the needless ones.

use std::collections::BTreeMap;
use std::slice;

use omptarget_plugin::timing;
use omptarget_reports::advice::{Advice, LastTransfer, MIN_ALLOCATED};

use super::fingerprint::{self, Fingerprint, Likeness, SAMPLE};
use crate::observe::event::{Action, Kind, Work};
use crate::observe::rows::{Row, VariableRow};
use crate::support::sync::{Mutex, Rank};

/// With more ranges than this, all are forgotten.
const MAX_RANGES: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
struct History {
    bytes: Fingerprint,
    last_transfer: LastTransfer,
    copied_by: Option<&'static Row>,
    has_been_freed: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Range {
    /// 0 for a routine's allocation.
    host: usize,
    bytes: usize,
    device: u8,
    /// Where a routine copies to or from. Otherwise 0, since a mapping's device copy may be somewhere new each time.
    address: usize,
}

#[derive(Default)]
pub struct Transfers(BTreeMap<Range, History>);

pub static TRANSFERS: Mutex<Transfers> = Mutex::new(Rank::Transfers, Transfers(BTreeMap::new()));

impl Transfers {
    fn of(&mut self, row: &Row, work: &Work) -> &mut History {
        if self.0.len() >= MAX_RANGES {
            self.0.clear();
        }
        let is_explicit = matches!(row.construct.kind, Kind::Routine(_)) && work.action.is_copy();
        let address = if is_explicit { work.address } else { 0 };
        self.0
            .entry(Range { host: work.other, bytes: work.bytes, device: row.construct.device, address })
            .or_default()
    }
}

/// Why some work was needless.
#[derive(Clone, Copy)]
pub struct Needless {
    advice: Advice,
    is_certain: bool,
    since: Option<&'static Row>,
}

impl Needless {
    pub const SMALL_COPY: Self = Self::certain(Advice::FrequentSmallCopies);

    const fn certain(advice: Advice) -> Self {
        Self { advice, is_certain: true, since: None }
    }

    pub fn count(self, work: &Work, variable: &VariableRow) {
        let Some(waste) = variable.waste.get(self.advice as usize) else { return };
        waste.all.add(1, work.bytes);
        waste.resent.add(if work.action == Action::Upload { work.bytes as u64 } else { 0 });
        waste.certain.add(self.is_certain.into());
        self.since.inspect(|&since| _ = waste.since.get_or_init(|| since));
    }
}

/// `work` has just finished.
pub fn examine_copy(row: &'static Row, work: &Work) -> Option<Needless> {
    let note = match work.action {
        Action::Upload if work.is_contiguous && work.bytes > 0 => LastTransfer::upload,
        Action::Download if work.is_contiguous && work.bytes > 0 => LastTransfer::download,
        _ => return None,
    };
    // SAFETY: the device has just read or written these bytes, and the construct is not over.
    let bytes = unsafe { slice::from_raw_parts(work.other as *const u8, work.bytes) };
    let mut history = *TRANSFERS.lock().of(row, work);
    let start = (bytes.len() > SAMPLE).then(timing::now);
    let likeness = history.bytes.update(bytes, fingerprint::budget);
    start.inspect(|start| row.hashing_nanoseconds.add(timing::now() - start));
    let (advice, since) =
        (note(&mut history.last_transfer, likeness != Likeness::Different), history.copied_by.replace(row));
    *TRANSFERS.lock().of(row, work) = history;
    Some(Needless { advice: advice?, is_certain: likeness == Likeness::Same, since })
}

pub fn examine_allocation(row: &Row, work: &Work) -> Option<Needless> {
    if !matches!(work.action, Action::Allocate | Action::Free) || work.bytes < MIN_ALLOCATED {
        return None;
    }
    let is_free = work.action == Action::Free;
    let had_been_freed = std::mem::replace(&mut TRANSFERS.lock().of(row, work).has_been_freed, is_free);
    (had_been_freed && !is_free).then_some(Needless::certain(Advice::RepeatedAllocation))
}
