//! Before and after a kernel: which blocks are closed to it, and what it has left behind.

use std::collections::{BTreeMap, BTreeSet};

use omptarget_notice::Origin;
use omptarget_trap::Span;
use omptarget_trap::memory::Protection;

use super::stray::Loan;
use super::{Checker, Directive};
use crate::model::{Concerns, Content, Guard, poison};
use crate::report::Key;

/// A region looks closely at a variable in its first launches, and then in ever fewer.
const EARLY_LAUNCHES: u64 = 4;
/// The single steps that one place starts with, and that the whole program does; and what each launch adds.
const STEPS: (u64, u64) = (2048, 2);
const ALL_STEPS: (u64, u64) = (32768, 8);

/// One call of the worker. Only in a kernel are its faults judged.
#[derive(Default)]
pub struct Run {
    pub(super) directive: Option<Directive>,
    pub(super) arguments: Vec<usize>,
    /// The keys of the blocks that it could have touched.
    pub(super) blocks: BTreeSet<usize>,
    pub(super) loans: BTreeMap<usize, Loan>,
    /// Each is counted once in a run.
    pub(super) findings: BTreeSet<Key>,
}

impl Run {
    pub(super) fn site(&self) -> Origin {
        self.directive.as_ref().map(|directive| directive.site).unwrap_or_default()
    }

    fn has_as_argument(&self, territory: Span) -> bool {
        self.arguments.iter().any(|&argument| territory.contains(argument))
    }
}

#[derive(Default)]
struct Effort {
    launches: u64,
    steps: u64,
}

/// Bounds the time that goes into correct code. It counts and does not measure, so that runs are alike.
#[derive(Default)]
pub struct Efforts {
    /// By directive and variable.
    places: BTreeMap<(Origin, Origin), Effort>,
    all: Effort,
}

impl Efforts {
    fn is_sampled(&mut self, place: (Origin, Origin)) -> bool {
        let launches = &mut self.places.entry(place).or_default().launches;
        *launches += 1;
        *launches <= EARLY_LAUNCHES || launches.is_power_of_two()
    }

    /// Whether one more single step can be afforded.
    pub fn take_step(&mut self, place: (Origin, Origin)) -> bool {
        let effort = self.places.entry(place).or_default();
        let has_some =
            |effort: &Effort, (first, more): (u64, u64)| effort.steps < first + more * effort.launches;
        let is_granted = has_some(effort, STEPS) && has_some(&self.all, ALL_STEPS);
        effort.steps += u64::from(is_granted);
        self.all.steps += u64::from(is_granted);
        is_granted
    }
}

impl Checker {
    pub fn launch(&mut self, arguments: &[usize]) -> Run {
        let directive = Some(self.directive().cloned().unwrap_or_default());
        let mut run = Run { directive, arguments: arguments.into(), ..Run::default() };
        self.efforts.all.launches += 1;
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
