//! Protects blocks before a kernel, and checks what the kernel wrote after it.

use std::collections::BTreeSet;
use std::mem;

use omptarget_trap::memory::Protection;

use super::nowait::Footprint;
use super::{Checker, Run};
use crate::model::{Checks, Content, LaunchState, Purpose, poison};

/// Mapping a larger block again would cost more than checking it at each launch.
const MAX_EVICTED: usize = 1 << 20;

impl Checker {
    pub fn launch(&mut self, arguments: &[usize]) -> Run {
        let directive = Some(self.directive().cloned().unwrap_or_default());
        let number = self.step_budget.count_launch();
        let mut run = Run { directive, number, arguments: arguments.into(), ..Run::default() };
        self.report.count_region();
        let mut keys = BTreeSet::from_iter(self.arena.in_worker());
        for &argument in arguments {
            let Some(block) = self.arena.block(argument) else { continue };
            block.last_launch = number;
            keys.insert(block.reservation.start);
        }
        for key in keys {
            let is_idle = self.arena.block(key).is_some_and(|block| {
                let may_go = block.purpose != Purpose::Image && block.bytes.size() <= MAX_EVICTED;
                may_go && number - block.last_launch > block.patience
            });
            if is_idle { self.arena.remove_from_worker(key) } else { self.arm(&mut run, key) }
        }
        run
    }

    /// For a block that the kernel has reached through a pointer. It is then kept in the worker for longer.
    pub(super) fn arm_on_fault(&mut self, run: &mut Run, key: usize) {
        if let Some(block) = self.arena.block(key) {
            (block.last_launch, block.patience) = (run.number, block.patience.saturating_mul(4));
        }
        self.arm(run, key);
    }

    /// Maps a block in the worker: inaccessible if there is anything to check, and otherwise read-write.
    fn arm(&mut self, run: &mut Run, key: usize) {
        let Some(block) = self.arena.block(key) else { return };
        run.blocks.insert(key);
        if block.purpose == Purpose::Pack {
            return self.arena.mmap_in_worker(key, Protection::ReadWrite);
        }
        block.ensure_poisoned();
        let (bytes, mut checks) = (block.bytes, Checks::empty());
        let is_compared = block.last_launch == run.number && self.tasks.recording().is_some();
        if let Some(footprint) = is_compared.then(|| Footprint::of(block)).flatten() {
            run.footprints.insert(key, footprint);
            checks |= Checks::ORDER;
        }
        let is_sampled = self.step_budget.is_sampled((run.site(), block.origin)) || is_compared;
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
    }

    pub fn finish_launch(&mut self, run: &mut Run) {
        self.note_kernel(run);
        let mut used = Vec::new();
        for key in mem::take(&mut run.blocks) {
            let Some(block) = self.arena.block(key).filter(|block| block.purpose != Purpose::Pack) else {
                continue;
            };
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
                    used.push(pair.watch.bytes.start);
                });
            }
        }
        used.into_iter().for_each(|start| self.step_for(start));
    }
}
