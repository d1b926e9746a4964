//! Protects blocks before a kernel, and checks what the kernel wrote after it.

use std::collections::BTreeSet;

use omptarget_trap::memory::Protection;

use super::{Checker, Run};
use crate::model::{Checks, Content, LaunchState, poison};

impl Checker {
    pub fn launch(&mut self, arguments: &[usize]) -> Run {
        let directive = Some(self.directive().cloned().unwrap_or_default());
        let mut run = Run { directive, arguments: arguments.into(), ..Run::default() };
        self.step_budget.count_launch();
        let mut keys = BTreeSet::from_iter(self.arena.in_worker());
        keys.extend(
            arguments.iter().filter_map(|&argument| Some(self.arena.block(argument)?.reservation.start)),
        );
        keys.into_iter().for_each(|key| self.arm(&mut run, key));
        run
    }

    /// Maps a block in the worker: inaccessible if there is anything to check, and otherwise read-write.
    pub(super) fn arm(&mut self, run: &mut Run, key: usize) {
        let Some(block) = self.arena.block(key) else { return };
        block.ensure_poisoned();
        let (bytes, mut checks) = (block.bytes, Checks::empty());
        let is_sampled = self.step_budget.is_sampled((run.site(), block.origin));
        if is_sampled && !block.has_poison_in(bytes) {
            block.content = Content::Defined;
        }
        checks.set(Checks::REDZONE, is_sampled && block.redzones().iter().any(|redzone| !redzone.is_empty()));
        // An unwritten block always stays protected. Without a fault, it is then known to be still unwritten.
        checks.set(
            Checks::POISON,
            block.content == Content::Unwritten || block.content == Content::Partial && is_sampled,
        );
        self.for_pairs_in(bytes, |pair, host| {
            if pair.is_due_for_comparing() {
                pair.reconcile();
                if pair.is_newer_on_host(host) {
                    checks |= Checks::STALE;
                }
            }
        });
        if let Some(block) = self.arena.block(key) {
            block.launch_state = LaunchState { checks, is_sampled, ..LaunchState::default() };
        }
        self.arena.mmap_in_worker(
            key,
            if checks.is_empty() { Protection::ReadWrite } else { Protection::NoAccess },
        );
        run.blocks.insert(key);
    }

    pub fn finish_launch(&mut self, run: &mut Run) {
        for key in std::mem::take(&mut run.blocks) {
            let Some(block) = self.arena.block(key) else { continue };
            let (bytes, is_an_argument) = (block.bytes, run.has_as_argument(block.reservation));
            let is_unwritten = block.content == Content::Unwritten;
            let mut redzones = block.redzones().into_iter().filter(|_| is_an_argument);
            if let Some(address) = redzones.find_map(|redzone| poison::first_change(block.window, redzone)) {
                block.poison_redzones();
                self.report_overrun(run, key, address, None);
            }
            if !is_unwritten {
                self.for_pairs_in(bytes, |pair, _| {
                    pair.note_user(run.site(), is_an_argument);
                    pair.revoke_host_access();
                });
            }
        }
    }
}
