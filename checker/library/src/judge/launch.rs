//! Before and after a kernel: which blocks are closed to it, and what it has left behind.

use std::collections::BTreeSet;

use omptarget_trap::memory::Protection;

use super::{Checker, Run};
use crate::model::{Concerns, Content, Guard, poison};

impl Checker {
    pub fn launch(&mut self, arguments: &[usize]) -> Run {
        let directive = Some(self.directive().cloned().unwrap_or_default());
        let mut run = Run { directive, arguments: arguments.into(), ..Run::default() };
        self.efforts.count_launch();
        let mut keys = BTreeSet::from_iter(self.arena.shown());
        keys.extend(
            arguments.iter().filter_map(|&argument| Some(self.arena.block(argument)?.territory.start)),
        );
        keys.into_iter().for_each(|key| self.arm(&mut run, key));
        run
    }

    /// Shows a block to the kernel: closed if there is anything to look for, and else open.
    pub(super) fn arm(&mut self, run: &mut Run, key: usize) {
        let Some(block) = self.arena.block(key) else { return };
        block.settle();
        let (bytes, mut concerns) = (block.bytes, Concerns::empty());
        let is_sampled = self.efforts.is_sampled((run.site(), block.origin));
        if is_sampled && !block.has_poison_in(bytes) {
            block.content = Content::Defined;
        }
        concerns.set(Concerns::FRINGE, is_sampled && block.fringes().iter().any(|fringe| !fringe.is_empty()));
        // A pristine block stays closed, so that it is known to be so until it is touched.
        concerns.set(
            Concerns::POISON,
            block.content == Content::Pristine || block.content == Content::Partial && is_sampled,
        );
        self.for_pairs_in(bytes, |pair, host| {
            if pair.is_due_for_comparing() {
                pair.reconcile();
                if pair.is_newer_on_host(host) {
                    concerns |= Concerns::STALE;
                }
            }
        });
        if let Some(block) = self.arena.block(key) {
            block.guard = Guard { concerns, is_sampled, ..Guard::default() };
        }
        self.arena.show(key, if concerns.is_empty() { Protection::Open } else { Protection::Closed });
        run.blocks.insert(key);
    }

    pub fn conclude(&mut self, run: &mut Run) {
        for key in std::mem::take(&mut run.blocks) {
            let Some(block) = self.arena.block(key) else { continue };
            let (bytes, is_an_argument) = (block.bytes, run.has_as_argument(block.territory));
            let is_pristine = block.content == Content::Pristine;
            let mut fringes = block.fringes().into_iter().filter(|_| is_an_argument);
            if let Some(address) = fringes.find_map(|fringe| poison::first_change(block.window, fringe)) {
                block.poison_fringes();
                self.report_overrun(run, key, address, None);
            }
            if !is_pristine {
                self.for_pairs_in(bytes, |pair, _| {
                    pair.note_user(run.site(), is_an_argument);
                    pair.close();
                });
            }
        }
    }
}
