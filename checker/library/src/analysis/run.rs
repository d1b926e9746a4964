//! What is known while a kernel runs, and how its findings are told.

use std::collections::{BTreeMap, BTreeSet};

use omptarget_notice::{Item, Origin};
use omptarget_trap::{Access, Action, Frame, Span};

use super::{Checker, Directive};
use crate::model::Block;
use crate::report::{Finding, Key, SourceLine};

/// One call of the worker. Only in a kernel are its faults judged.
#[derive(Default)]
pub struct Run {
    pub(super) directive: Option<Directive>,
    pub(super) arguments: Vec<usize>,
    /// The keys of the blocks that it could have touched.
    pub(super) blocks: BTreeSet<usize>,
    pub(super) temporaries: BTreeMap<usize, TemporaryPages>,
    /// Each is counted once in a run.
    pub(super) findings: BTreeSet<Key>,
}

impl Run {
    pub(super) fn site(&self) -> Origin {
        self.directive.as_ref().map(|directive| directive.site).unwrap_or_default()
    }

    pub(super) fn items(&self) -> &[Item] {
        self.directive.as_ref().map_or(&[], |directive| &directive.items)
    }

    pub(super) fn has_as_argument(&self, reservation: Span) -> bool {
        self.arguments.iter().any(|&argument| reservation.contains(argument))
    }

    /// A block that no clause has made goes by the pointer that the region was given.
    pub(super) fn name_of(&self, block: &Block) -> Origin {
        let pointer = self
            .items()
            .iter()
            .find(|item| block.reservation.contains(item.begin))
            .filter(|_| block.to_host.is_none());
        pointer.map_or(block.origin, |item| item.origin)
    }

    /// The pages that have to be read back before `Checker::release_temporary_pages`.
    pub fn pages_to_write_back(&self) -> impl Iterator<Item = Span> {
        self.temporaries
            .values()
            .filter(|temporary| temporary.original.is_some())
            .map(|temporary| temporary.pages)
    }

    pub(super) fn has_temporary_pages(&self, pages: Span) -> bool {
        self.temporaries
            .range(..pages.end)
            .next_back()
            .is_some_and(|(_, temporary)| temporary.pages.meets(pages))
    }
}

/// Pages that the worker has until the kernel ends.
pub struct TemporaryPages {
    pub pages: Span,
    /// What was in them, if they are the host's own and so get the kernel's writes.
    pub original: Option<Vec<u8>>,
}

/// A fault that waits for its answer.
pub struct PendingFault<'w> {
    pub access: Access,
    pub trace: &'w mut dyn FnMut() -> Vec<Frame>,
}

impl PendingFault<'_> {
    /// Asks the worker for the thread's frames.
    pub fn line(&mut self) -> Option<SourceLine> {
        SourceLine::of_fault(&(self.trace)())
    }

    /// If not, no change to a page would let the thread go on.
    pub fn can_resume(&self) -> bool {
        self.access.is_page_fault && self.access.action != Action::Execute
    }

    pub fn verb(&self) -> &'static str {
        match self.access.action {
            Action::Read(_) => "reads",
            Action::Write => "writes",
            Action::Update(_) => "updates",
            Action::Execute => "calls",
        }
    }
}

impl Checker {
    /// `describe` is called only the first time.
    pub(super) fn report_in_run(
        &mut self,
        run: &mut Run,
        key: Key,
        pending: Option<&mut PendingFault>,
        describe: impl FnOnce(&Self) -> Finding,
    ) {
        if run.findings.insert(key) && !self.report.repeat(key) {
            let access = pending.and_then(PendingFault::line);
            self.report.add(key, Finding { access, ..describe(self) });
        }
    }
}
