//! Checks the host's accesses to data that shares its page with other data, such as a scalar on the stack.
//!
//! Such a page cannot be protected. So the first thread is single-stepped for a while after a directive that leaves
//! something wrong to read there.

use std::collections::BTreeSet;
use std::mem;

use libc::ucontext_t;
use omptarget_trap::{Access, Span, Upcoming};

use super::host_reads::{Reader, classify_read};
use super::{Checker, is_first_thread};
use crate::model::PageState;
use crate::report::Kind;

const STEPS_IN_A_ROW: u32 = 16 << 10;
/// A run gets this many at first, and one more for each directive.
const STEPS_IN_ALL: u64 = 128 << 10;
/// Data that is further below the stack pointer is not on the stack.
const STACK_REACH: usize = 64 << 20;
/// These would start a thread or a program that is stepped too, or block SIGTRAP.
const UNSTEPPED_CALLS: [libc::c_long; 7] = [
    libc::SYS_clone,
    libc::SYS_clone3,
    libc::SYS_fork,
    libc::SYS_vfork,
    libc::SYS_execve,
    libc::SYS_execveat,
    libc::SYS_rt_sigprocmask,
];

#[derive(Default)]
pub struct Stepping {
    /// The pairs that are checked, by host address. After any unseen instruction there are none, because it may have
    /// written the value that was already there, and a read of that would be right.
    pairs: BTreeSet<usize>,
    left_in_this_row: u32,
    /// It has been stepped up to the call of the directive that is starting.
    has_reached_directive: bool,
    steps: u64,
    directives: u64,
}

impl Checker {
    /// Asks for the host's accesses to this pair to be checked after the current directive.
    pub(super) fn step_for(&mut self, start: usize) {
        let is_due = self.directive().is_some_and(|directive| directive.may_step);
        let is_stepped = is_due && self.pairs.get(start).is_some_and(|pair| pair.watch.has_unwatched_pages());
        self.stepping.pairs.extend(is_stepped.then_some(start));
    }

    pub(super) fn is_stepped_for(&self, start: usize) -> bool {
        self.stepping.pairs.contains(&start)
    }

    pub(super) fn stop_stepping_for(&mut self, start: usize) {
        let was_stepped = self.stepping.pairs.remove(&start);
        let Some(pair) = self.pairs.get(start).filter(|_| was_stepped) else { return };
        let (bytes, Some(site)) = (pair.watch.bytes, pair.unmapped_at) else { return };
        if mem::take(&mut pair.is_advice_due) && pair.is_newer_on_device(bytes, PageState::Unwatched) {
            pair.has_dropped_writes = false;
            self.advisor.count((Kind::DroppedWrites, site, pair.origin), bytes.size());
        }
        if pair.watch.runs(bytes, PageState::PROTECTED).is_empty() {
            self.forget(bytes);
        }
    }

    pub fn stop_stepping(&mut self) {
        self.stepping.left_in_this_row = 0;
        while let Some(&start) = self.stepping.pairs.first() {
            self.stop_stepping_for(start);
        }
    }

    pub fn note_stepped_until_directive(&mut self) {
        self.stepping.has_reached_directive |= is_first_thread();
    }

    /// Call this at the start of a directive, which need not be stepped.
    pub fn pause_stepping(&mut self, was_stepped: bool) {
        if is_first_thread() && !self.tasks.is_running_one() {
            let was_stepped = mem::take(&mut self.stepping.has_reached_directive) || was_stepped;
            if mem::take(&mut self.stepping.left_in_this_row) == 0 || !was_stepped {
                self.stop_stepping();
            }
        }
    }

    /// Returns whether to single-step the first thread, which is the caller.
    pub(super) fn resume_stepping(&mut self, is_sampled: bool) -> bool {
        self.stepping.directives += 1;
        let is_due = is_sampled && self.stepping.steps < STEPS_IN_ALL + self.stepping.directives;
        while let Some(&start) = self.stepping.pairs.first() {
            let is_needed = is_due
                && self.pairs.get(start).is_some_and(|pair| {
                    self.tasks.copies_any_of(pair.watch.bytes)
                        || pair.has_bad_bytes(pair.watch.bytes, PageState::Unwatched)
                });
            if is_needed {
                self.stepping.left_in_this_row = STEPS_IN_A_ROW;
                return true;
            }
            self.stop_stepping_for(start);
        }
        false
    }

    /// Checks the instruction at which a step has ended. Returns whether to go on stepping.
    pub fn before_instruction(&mut self, context: &ucontext_t) -> bool {
        if !is_first_thread() || self.stepping.left_in_this_row == 0 {
            return false;
        }
        self.stepping.left_in_this_row -= 1;
        self.stepping.steps += 1;

        let in_use = context.uc_mcontext.gregs[libc::REG_RSP as usize] as usize;
        while let Some(&popped) = self.stepping.pairs.range(in_use.saturating_sub(STACK_REACH)..in_use).next()
        {
            self.pairs.get(popped).into_iter().for_each(|pair| pair.is_advice_due = false);
            self.stop_stepping_for(popped);
        }
        match Upcoming::of(context, |bytes| self.stepped_pair_in(bytes).is_some()) {
            Upcoming::SystemCall(number) if UNSTEPPED_CALLS.contains(&number) => self.stop_stepping(),
            Upcoming::SystemCall(_) => {}
            Upcoming::Accesses(accesses) => {
                accesses.into_iter().for_each(|access| self.check_stepped(access))
            }
        }
        if self.stepping.left_in_this_row == 0 || self.stepping.pairs.is_empty() {
            self.stop_stepping();
        }
        self.stepping.left_in_this_row > 0
    }

    pub(super) fn stepped_pair_in(&mut self, bytes: Span) -> Option<usize> {
        self.pairs
            .overlapping(bytes)
            .map(|pair| pair.watch.bytes.start)
            .find(|start| self.stepping.pairs.contains(start))
    }

    fn check_stepped(&mut self, access: Access) {
        /// No instruction that has a mask accesses more.
        const WIDEST_VECTOR: usize = 64;
        let Some(bytes) = access.bytes else {
            let reach = Span::sized(access.address, WIDEST_VECTOR);
            while let Some(start) = self.stepped_pair_in(reach).filter(|_| access.writes()) {
                self.stop_stepping_for(start);
            }
            return;
        };
        let is_race = self.check_against_tasks(&access);
        for start in Vec::from_iter(self.pairs.overlapping(bytes).map(|pair| pair.watch.bytes.start)) {
            let Some(pair) = self.pairs.get(start).filter(|_| self.stepping.pairs.contains(&start)) else {
                continue;
            };
            let read = access
                .read()
                .filter(|_| !is_race && pair.watch.page(bytes.start.max(start)) == PageState::Unwatched);
            let mistake =
                read.and_then(|(bytes, usage)| classify_read(pair, bytes, usage, PageState::Unwatched));
            if access.writes() {
                pair.note_host_write(bytes);
            }
            let Some(mistake) = mistake else { continue };
            if !pair.is_probe_for_shared_memory() {
                self.report_host_read(
                    mistake,
                    bytes.start.max(start),
                    Reader::Instruction(access.instruction),
                );
            }
            self.stop_stepping_for(start);
        }
    }
}
