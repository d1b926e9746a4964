//! Decides whether the host reads something wrong from its copy, and words the finding.

use omptarget_notice::Origin;
use omptarget_trap::{PAGE, Span, Usage, callers};

use super::Checker;
use crate::model::{Overwrite, PageState, Pair};
use crate::report::{Finding, Kind, SourceLine};

#[derive(Clone, Copy)]
pub enum Mistake {
    /// The device has newer bytes, or had them when they were unmapped.
    Stale,
    Overwritten(Overwrite),
    /// This directive has copied poison.
    Unwritten(Origin),
}

#[derive(Clone, Copy)]
pub enum Reader {
    Instruction(usize),
    SystemCall,
    /// A routine of MPI, by name.
    Message(&'static str),
}

/// Only those of `bytes` count that are on readable pages in this state.
pub fn classify_read(pair: &Pair, bytes: Span, usage: Usage, state: PageState) -> Option<Mistake> {
    if usage.uses_any(bytes, |part| pair.is_newer_on_device(part, state)) {
        return Some(Mistake::Stale);
    }
    let is_within = Span::around(bytes.start, PAGE).clip(pair.watch.bytes).covers(bytes);
    let unwritten = pair
        .poison_copied_at
        .filter(|_| is_within && usage == Usage::Computed && pair.is_copied_poison(bytes));
    let overwrite =
        pair.overwrite.filter(|overwrite| usage.uses_any(bytes, |part| part.meets(overwrite.bytes)));
    unwritten.map(Mistake::Unwritten).or(overwrite.map(Mistake::Overwritten))
}

impl Checker {
    /// Reports the read, and makes the whole variable readable so that the host can continue.
    pub(super) fn report_host_read(&mut self, mistake: Mistake, address: usize, reader: Reader) {
        let Some(pair) = self.pairs.overlapping(Span::sized(address, 1)).next() else { return };
        let (all, origin, users, unmapped_at) =
            (pair.watch.bytes, pair.origin, pair.users.clone(), pair.unmapped_at);
        pair.watch.transition(all, &[PageState::NoAccess], PageState::ReadOnly);
        pair.overwrite = None;
        let (kind, site) = match mistake {
            Mistake::Stale => (Kind::StaleHostRead, users.last().copied().unwrap_or(origin)),
            Mistake::Overwritten(overwrite) => (Kind::StaleHostRead, overwrite.site),
            Mistake::Unwritten(site) => (Kind::UninitializedDeviceRead, site),
        };
        // A read after the unmapping needs another fix than one before it.
        let key = (kind, unmapped_at.filter(|_| matches!(mistake, Mistake::Stale)).unwrap_or(site), origin);
        if self.report.repeat(key) {
            return;
        }
        let instruction =
            if let Reader::Instruction(instruction) = reader { Some(instruction) } else { None };
        let access = self.sources.innermost_line(&callers(instruction));
        let (name, item, at) =
            (self.sources.name(origin), self.sources.item(origin), SourceLine::at(access.as_ref()));
        let read = match reader {
            Reader::Message(routine) => format!("{routine}{at} sends the host's copy of {name}"),
            _ => format!("the host{at} reads {name} at byte {}", address - all.start),
        };
        let regions: Vec<_> =
            users.iter().rev().map(|&user| format!("the region{}", self.sources.at(user))).collect();
        let writer = if regions.is_empty() { "the device".into() } else { regions.join(" or ") };
        let (what, fix) = match mistake {
            Mistake::Unwritten(_) => (
                format!(
                    "which the directive{} has copied from device memory that was never written",
                    self.sources.at(site)
                ),
                format!("use `map(tofrom: {item})` where the device writes only a part"),
            ),
            Mistake::Overwritten(Overwrite { writer, .. }) => (
                format!(
                    "after the update{} has sent its old values over what the region{} wrote",
                    self.sources.at(site),
                    self.sources.at(writer)
                ),
                format!(
                    "to get the results, use `target update from({item})`; if the update is to reset the device, suppress this"
                ),
            ),
            Mistake::Stale if unmapped_at.is_some() => (
                format!("but what {writer} wrote there was dropped"),
                format!(
                    "copy it back when it is unmapped, with `map(tofrom: {item})` or `map(from: {item})`; \
                     if the old value is meant, suppress this"
                ),
            ),
            Mistake::Stale => (
                format!("but what {writer} wrote there has not been copied back"),
                format!(
                    "add `target update from({item})` before the host reads it; if the old value is meant, suppress this"
                ),
            ),
        };
        let unmapped = unmapped_at.and_then(|site| self.sources.line(site));
        let finding = self.finding((kind, site, origin), format!("{read}, {what}"), fix);
        self.report.add(key, Finding { access, unmapped, ..finding });
    }
}
