//! Checks the host's accesses to its own copies, which show up as faults or as system calls.

use std::collections::BTreeMap;

use omptarget_notice::Origin;
use omptarget_trap::{Access, PAGE, Paged, Span};
use omptarget_wire::ARENA;

use super::host_reads::{Mistake, Reader, classify_read};
use super::{Checker, Thread, this_thread};
use crate::model::{PageState, Pair, Watch};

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
    /// It may not even be a buffer.
    Unknown,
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

impl Checker {
    pub fn on_host_fault(&mut self, access: Access) -> Handling {
        if self.expose_to_host(access.address, Some(access.instruction)) {
            return Handling::Retry;
        }
        let page = Span::around(access.address, PAGE);
        let is_cause =
            |state| state == PageState::NoAccess || state == PageState::ReadOnly && access.writes();
        let pair = self.pairs.overlapping(page).find(|pair| is_cause(pair.watch.page(page.start)));
        let Some(start) = pair.map(|pair| pair.watch.bytes.start) else { return self.unexplained(access) };
        let is_race = self.check_against_tasks(&access);
        let Some(pair) = self.pairs.get(start) else { return Handling::Retry };
        let was_inaccessible = pair.watch.page(page.start) == PageState::NoAccess;
        pair.watch.transition(page, &[PageState::NoAccess], PageState::ReadOnly);
        let read = access.read().filter(|_| was_inaccessible && !is_race);
        if let Some(mistake) =
            read.and_then(|(bytes, usage)| classify_read(pair, bytes, usage, PageState::ReadOnly))
        {
            self.report_host_read(
                mistake,
                access.address.max(start),
                Reader::Instruction(access.instruction),
            );
            return Handling::Retry;
        }

        // libc may be scanning a string before a system call, for which the page must stay accessible.
        let is_scan = access.is_in_libc;
        let is_suspect = |pair: &Pair, page| {
            self.tasks.writes_any_of(page) || pair.has_bad_bytes(page, PageState::ReadOnly)
        };
        let has_bad_bytes = !access.writes() && is_suspect(pair, page);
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
            pair.overwrite = None;
            return Handling::Retry;
        }
        for closed in pair.watch.runs(run, &[PageState::NoAccess]) {
            pair.watch.transition(closed, &[PageState::NoAccess], PageState::ReadOnly);
            // If the faulting page is clean, protect again from the next bad page on, so that the host faults
            // there.
            let ahead = closed.clip(Span { start: page.end, end: usize::MAX });
            if let Some(first) = ahead.pieces(PAGE).find(|&page| !has_bad_bytes && is_suspect(pair, page)) {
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

    /// Checks and unprotects a buffer for a system call, which would fail on a protected page.
    pub fn begin_call(&mut self, buffer: Span, direction: Direction) {
        if direction != Direction::Unknown {
            self.expose_to_host(buffer.start, None);
        }
        if direction == Direction::Reads {
            self.check_buffer(buffer);
        }
        while let Some(start) = self.stepped_pair_in(buffer).filter(|_| direction != Direction::Reads) {
            self.stop_stepping_for(start);
        }
        for pair in self.pairs.overlapping(buffer) {
            pair.watch.transition(buffer, PageState::PROTECTED, PageState::Written);
            pair.watch.busy.push(buffer);
        }
        self.host.busy.push(buffer);
    }

    fn check_buffer(&mut self, buffer: Span) {
        let mut stale = None;
        for pair in self.pairs.overlapping(buffer) {
            for run in pair.watch.runs(buffer, &[PageState::NoAccess]) {
                pair.watch.transition(run, &[PageState::NoAccess], PageState::ReadOnly);
                stale = stale
                    .or_else(|| pair.find_newer_on_device(run.clip(buffer), PageState::ReadOnly, |_| true));
            }
        }
        let stepped = self.stepped_pair_in(buffer);
        let unwatched =
            || self.pairs.get(stepped?)?.find_newer_on_device(buffer, PageState::Unwatched, |_| true);
        if let Some(address) = stale.or_else(unwatched) {
            self.report_host_read(Mistake::Stale, address, Reader::SystemCall);
        }
    }

    pub fn end_call(&mut self, buffer: Span) {
        let lists =
            self.pairs.overlapping(buffer).map(|pair| &mut pair.watch.busy).chain([&mut self.host.busy]);
        lists.for_each(|list| {
            _ = list.iter().position(|&busy| busy == buffer).map(|index| list.swap_remove(index))
        });
    }
}
