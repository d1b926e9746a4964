//! The state of a running kernel, and the reporting of its findings.

use std::collections::{BTreeMap, BTreeSet};

use omptarget_notice::{Item, Origin};
use omptarget_trap::{Access, Action, Span};
use omptarget_wire::Trace;

use super::nowait::Footprint;
use super::{Checker, Directive};
use crate::model::Block;
use crate::report::{Finding, Key, SourceLine, Sources, parse_place};

/// The state of one request to the worker. Faults are checked only if the request runs a kernel.
#[derive(Default)]
pub struct Run {
    pub(super) directive: Option<Directive>,
    /// The launch's number, from 1.
    pub(super) number: u64,
    pub(super) arguments: Vec<usize>,
    /// The keys of the blocks that the kernel could have accessed.
    pub(super) blocks: BTreeSet<usize>,
    pub(super) temporaries: BTreeMap<usize, TemporaryPages>,
    /// By the keys of the blocks. There are none unless the kernel is compared with `nowait` regions.
    pub(super) footprints: BTreeMap<usize, Footprint>,
    /// A finding is counted only once in a run.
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

    /// A block that no `map` clause created is named after the pointer that was passed to the region.
    pub(super) fn name_of(&self, block: &Block) -> Origin {
        let pointer = self
            .items()
            .iter()
            .find(|item| block.reservation.contains(item.begin))
            .filter(|_| block.to_host.is_none());
        pointer.map_or(block.origin, |item| item.origin)
    }

    /// The pages to read from the worker before `Checker::release_temporary_pages`.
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

/// Pages that are mapped in the worker until the kernel ends, so that it can continue after a bad access.
pub struct TemporaryPages {
    pub pages: Span,
    /// Their initial contents, if they copy host memory at the same address. The kernel's writes then go back
    /// to the host.
    pub original: Option<Vec<u8>>,
}

/// A fault whose thread waits for the reply.
pub struct PendingFault<'w> {
    pub access: Access,
    pub trace: &'w mut dyn FnMut() -> Trace,
}

impl PendingFault<'_> {
    /// The source line of the fault. This asks the worker for the thread's stack trace.
    pub fn line(&mut self, sources: &Sources) -> Option<SourceLine> {
        self.lines(sources, 1).pop()
    }

    /// Up to this many: the line of the fault, and those of its callers.
    pub fn lines(&mut self, sources: &Sources, count: usize) -> Vec<SourceLine> {
        match (self.trace)() {
            Trace::Frames(frames) => sources.lines(&frames).take(count).collect(),
            Trace::Place(place) => parse_place(&place).into_iter().collect(),
        }
    }

    /// Whether mapping or unprotecting a page would let the thread continue.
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
    /// `describe` is called only if the finding is new.
    pub(super) fn report_in_run(
        &mut self,
        run: &mut Run,
        key: Key,
        pending: Option<&mut PendingFault>,
        describe: impl FnOnce(&Self) -> Finding,
    ) {
        if run.findings.insert(key) && !self.report.repeat(key) {
            let access = pending.and_then(|pending| pending.line(&self.sources));
            let finding = describe(self);
            self.report.add(key, Finding { access: access.or(finding.access), ..finding });
        }
    }
}
