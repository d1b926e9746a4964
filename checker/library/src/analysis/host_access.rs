//! Checks the host's accesses to its own copies, which show up as faults or as system calls.

use std::collections::BTreeMap;

use omptarget_notice::Origin;
use omptarget_trap::{Access, PAGE, Paged, Span, Usage, callers};
use omptarget_wire::ARENA;

use super::{Checker, Thread, this_thread};
use crate::model::{PageState, Pair, Watch};
use crate::report::{Finding, Kind, SourceLine};

/// The number of pages that one fault unprotects doubles after this many faults.
const DOUBLING: u32 = 4;

/// What the signal handler is to do.
pub enum Handling {
    Retry,
    /// Retry, and call `Checker::after_step` after that one instruction.
    Step,
    /// The fault is the program's own.
    Forward,
}

/// What a system call does with a buffer. A buffer is checked only if the call reads all of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Reads,
    Writes,
}

#[derive(Default)]
pub struct Threads {
    /// The pages that are unprotected for one instruction.
    stepping: BTreeMap<Thread, Vec<Span>>,
    /// The address of the latest fault that no watch explained, and `Watch::unprotect_count` at that time.
    unexplained: BTreeMap<Thread, (usize, usize)>,
    /// The buffers of the system calls in progress.
    busy: Vec<Span>,
}

impl Threads {
    pub fn is_busy(&self, span: Span) -> bool {
        self.busy.iter().any(|busy| busy.outer_pages().meets(span))
    }
}

/// The mistake, if any, in reading `bytes`. `page` must be readable.
fn classify_read(pair: &Pair, bytes: Span, page: Span, usage: Usage) -> Option<Kind> {
    if usage.uses_any(bytes, |part| pair.is_newer_on_device(part.clip(page), PageState::ReadOnly)) {
        return Some(Kind::StaleHostRead);
    }
    let is_within = page.clip(pair.watch.bytes).covers(bytes);
    (is_within && usage == Usage::Computed && pair.is_copied_poison(bytes))
        .then_some(Kind::UninitializedDeviceRead)
}

impl Checker {
    pub fn on_host_fault(&mut self, access: Access) -> Handling {
        if self.expose_to_host(access.address, Some(access.instruction)) {
            return Handling::Retry;
        }
        let page = Span::around(access.address, PAGE);
        let is_cause =
            |state| state == PageState::NoAccess || state == PageState::ReadOnly && access.writes();
        let Some(pair) = self.pairs.overlapping(page).find(|pair| is_cause(pair.watch.page(page.start)))
        else {
            return self.unexplained(access);
        };
        let was_inaccessible = pair.watch.page(page.start) == PageState::NoAccess;
        pair.watch.transition(page, &[PageState::NoAccess], PageState::ReadOnly);
        let read = access.read().filter(|_| was_inaccessible);
        if let Some((kind, bytes)) =
            read.and_then(|(bytes, usage)| Some((classify_read(pair, bytes, page, usage)?, bytes)))
        {
            self.report_host_read(kind, bytes.clip(page), Some(access.instruction));
            return Handling::Retry;
        }

        // libc may be scanning a string before a system call, for which the page must stay accessible.
        let is_scan = access.is_in_libc;
        let has_bad_bytes = !access.writes() && pair.has_bad_bytes(page);
        if has_bad_bytes
            && !access.repeats
            && !is_scan
            && self.step_budget.take_step((Origin::default(), pair.origin))
        {
            self.host.stepping.entry(this_thread()).or_default().push(page);
            return Handling::Step;
        }
        let run = Span::around(page.start, PAGE << (pair.faults / DOUBLING).min(u32::BITS));
        pair.faults += 1;
        if access.writes() {
            pair.watch.transition(run, PageState::PROTECTED, PageState::Written);
            return Handling::Retry;
        }
        for closed in pair.watch.runs(run, &[PageState::NoAccess]) {
            pair.watch.transition(closed, &[PageState::NoAccess], PageState::ReadOnly);
            // If the faulting page is clean, protect again from the next bad page on, so that the host faults
            // there.
            let ahead = closed.clip(Span { start: page.end, end: usize::MAX });
            if let Some(first) = ahead.pieces(PAGE).find(|&page| !has_bad_bytes && pair.has_bad_bytes(page)) {
                pair.watch.transition(
                    Span { end: closed.end, ..first },
                    &[PageState::ReadOnly],
                    PageState::NoAccess,
                );
            }
        }
        Handling::Retry
    }

    pub fn after_step(&mut self) {
        for page in self.host.stepping.remove(&this_thread()).unwrap_or_default() {
            self.pairs
                .overlapping(page)
                .for_each(|pair| pair.watch.transition(page, &[PageState::ReadOnly], PageState::NoAccess));
        }
    }

    /// Another thread may just have unprotected the page. So the fault is the program's own only if it
    /// repeats.
    fn unexplained(&mut self, access: Access) -> Handling {
        let fault = (access.address, Watch::unprotect_count());
        if self.host.unexplained.insert(this_thread(), fault) != Some(fault) {
            return Handling::Retry;
        }
        self.host.unexplained.remove(&this_thread());
        self.after_step();
        if ARENA.contains(access.address) {
            self.report_device_pointer(access.address, Some(access.instruction));
        }
        Handling::Forward
    }

    /// Reports the read, and unprotects the whole variable so that the host can continue.
    fn report_host_read(&mut self, kind: Kind, bytes: Span, instruction: Option<usize>) {
        let Some(pair) = self.pairs.overlapping(bytes).next() else { return };
        let (all, origin, users, unmapped_at) =
            (pair.watch.bytes, pair.origin, pair.users.clone(), pair.unmapped_at);
        let site = pair
            .poison_copied_at
            .filter(|_| kind != Kind::StaleHostRead)
            .or(users.last().copied())
            .unwrap_or(origin);
        pair.watch.transition(all, PageState::PROTECTED, PageState::Written);
        let key = (kind, site, origin);
        if self.report.repeat(key) {
            return;
        }
        let access = self.sources.innermost_line(&callers(instruction));
        let (name, item) = (self.sources.name(origin), self.sources.item(origin));
        let read = format!(
            "the host{} reads {name} at byte {}",
            SourceLine::at(access.as_ref()),
            bytes.start.saturating_sub(all.start)
        );
        let regions: Vec<_> =
            users.iter().rev().map(|&user| format!("the region{}", self.sources.at(user))).collect();
        let writer = if regions.is_empty() { "the device".into() } else { regions.join(" or ") };
        let (message, fix) = match unmapped_at {
            _ if kind != Kind::StaleHostRead => (
                format!(
                    "{read}, which the directive{} has copied from device memory that was never written",
                    self.sources.at(site)
                ),
                format!("use `map(tofrom: {item})` where the device writes only a part"),
            ),
            Some(_) => (
                format!("{read}, but what {writer} wrote there was dropped"),
                format!(
                    "copy it back when it is unmapped, with `map(tofrom: {item})` or `map(from: {item})`"
                ),
            ),
            None => (
                format!("{read}, but what {writer} wrote there has not been copied back"),
                format!("add `target update from({item})` before the host reads it"),
            ),
        };
        let unmapped = unmapped_at.and_then(|site| self.sources.line(site));
        self.report.add(key, Finding { access, unmapped, ..self.finding(key, message, fix) });
    }

    /// Checks and unprotects a buffer for a system call, which would fail on a protected page.
    pub fn begin_call(&mut self, buffer: Span, direction: Direction) {
        self.expose_to_host(buffer.start, None);
        let mut stale = Vec::new();
        for pair in self.pairs.overlapping(buffer).filter(|_| direction == Direction::Reads) {
            for run in pair.watch.runs(buffer, &[PageState::NoAccess]) {
                pair.watch.transition(run, &[PageState::NoAccess], PageState::ReadOnly);
                let mut pages = run
                    .clip(buffer)
                    .pieces(PAGE)
                    .filter(|&page| pair.is_newer_on_device(page, PageState::ReadOnly));
                stale.extend(pages.next().and_then(|page| {
                    page.pieces(1).find(|&byte| pair.is_newer_on_device(byte, PageState::ReadOnly))
                }));
            }
        }
        stale.into_iter().take(1).for_each(|byte| self.report_host_read(Kind::StaleHostRead, byte, None));
        for pair in self.pairs.overlapping(buffer) {
            pair.watch.transition(buffer, PageState::PROTECTED, PageState::Written);
            pair.watch.busy.push(buffer);
        }
        self.host.busy.push(buffer);
    }

    pub fn end_call(&mut self, buffer: Span) {
        let lists =
            self.pairs.overlapping(buffer).map(|pair| &mut pair.watch.busy).chain([&mut self.host.busy]);
        lists.for_each(|list| {
            _ = list.iter().position(|&busy| busy == buffer).map(|index| list.swap_remove(index))
        });
    }
}
