//! Is told of directives, copies and faults, and decides which of them are mistakes.

mod advice;
mod device_access;
mod device_pointers;
mod host_access;
mod launch;
mod lock;
mod mappings;
mod run;
mod step_budget;
mod transfer;
mod unmapped_access;

use std::collections::{BTreeMap, VecDeque};
use std::io;

use omptarget_notice::{Item, Origin};
use omptarget_trap::Span;

use self::advice::Advisor;
pub use self::host_access::{Direction, Handling};
pub use self::lock::{CheckerGuard, is_held, lock, start, with};
pub use self::run::Run;
use self::step_budget::StepBudget;
pub use self::transfer::CopyStatus;
use crate::model::{Arena, Mappings, Pairs};
use crate::report::{Finding, Key, Kind, Report, Sources};

const NO_DIRECTIVE: &str =
    "no directive ran on a device. The program needs -fopenmp-targets=x86_64-pc-linux-gnu to be checked";

type Thread = libc::pthread_t;

pub fn this_thread() -> Thread {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() }
}

/// The directive that a thread is executing. A call of an OpenMP routine has none.
#[derive(Clone, Default)]
pub struct Directive {
    pub site: Origin,
    /// It may run later, as with `nowait`, so other host code may run first.
    pub is_deferred: bool,
    pub items: Vec<Item>,
    /// The region's maps are done, so further allocations are for its private copies.
    pub is_launching: bool,
}

pub struct Checker {
    pub arena: Arena,
    pub report: Report,
    pub sources: Sources,
    /// The widest alignment that the code of any image relies on.
    pub alignment: usize,
    /// Host memory that kernels may access directly.
    pub pinned: Vec<Span>,
    /// Kernels may use all of the host's memory.
    pub is_unified: bool,
    /// The program uses MPI or a similar library, to which it may legally pass device pointers.
    pub has_external_access: bool,
    /// No directive has run yet, so an empty report proves nothing.
    is_idle: bool,
    directives: BTreeMap<Thread, Directive>,
    mappings: Mappings,
    pairs: Pairs,
    /// The host ranges of the pairs that are kept after their mappings ended. Oldest first.
    ended: VecDeque<Span>,
    /// Stale reads by deferred regions, by host address. A later upload cancels the finding, because the host
    /// was only running ahead of the region.
    deferred_findings: BTreeMap<usize, (Key, Finding)>,
    /// For each variable that a region maps just for itself: how many runs in a row left no stale data on the
    /// host.
    harmless: BTreeMap<Origin, u64>,
    step_budget: StepBudget,
    advisor: Advisor,
    host: host_access::Threads,
}

impl Checker {
    fn new() -> io::Result<Self> {
        let (report, sources, pinned, directives, mappings, pairs) = Default::default();
        let (ended, deferred_findings, harmless, step_budget, advisor, host) = Default::default();
        let (arena, alignment) = (Arena::new()?, 1);
        Ok(Self {
            arena,
            report,
            sources,
            alignment,
            pinned,
            is_unified: false,
            has_external_access: false,
            is_idle: true,
            directives,
            mappings,
            pairs,
            ended,
            deferred_findings,
            harmless,
            step_budget,
            advisor,
            host,
        })
    }

    pub fn begin(&mut self, directive: Directive) {
        self.is_idle = false;
        self.sources.record_callers(directive.items.iter().map(|item| item.origin).chain([directive.site]));
        self.directives.insert(this_thread(), directive);
    }

    pub fn begin_launch(&mut self) {
        self.directives.entry(this_thread()).and_modify(|directive| directive.is_launching = true);
    }

    pub fn end(&mut self) {
        self.directives.remove(&this_thread());
    }

    fn directive(&self) -> Option<&Directive> {
        self.directives.get(&this_thread())
    }

    fn items(&self) -> impl Iterator<Item = &Item> {
        self.directive().into_iter().flat_map(|directive| &directive.items)
    }

    fn site(&self) -> Origin {
        self.directive().map(|directive| directive.site).unwrap_or_default()
    }

    /// Like `site`, but outside a directive it identifies the routine's call. That needs a stack walk.
    fn site_or_call(&mut self) -> Origin {
        self.directive().map(|directive| directive.site).unwrap_or_else(|| self.sources.of_call())
    }

    /// A finding at directive `site` about the variable that `origin` mapped.
    fn finding(&self, (kind, site, origin): Key, message: String, fix: String) -> Finding {
        let (variable, directive) = (self.sources.variable(origin), self.sources.line(site));
        let mapped = self.sources.line(origin).filter(|_| kind != Kind::UnmappedAccess);
        Finding {
            kind: kind.name().into(),
            severity: kind.severity(),
            message,
            fix,
            variable,
            directive,
            access: None,
            mapped,
            unmapped: None,
            count: 1,
            bytes: None,
            nanoseconds: None,
        }
    }

    /// Reports the advice, and returns the number of errors. A failed program is not expected to unmap its
    /// data.
    pub fn finish(&mut self, has_failed: bool) -> usize {
        if has_failed {
            self.mappings = Mappings::default();
        }
        self.forget(Span::EVERYTHING);
        self.advise();
        if self.is_idle && !self.is_unified {
            self.report.note(NO_DIRECTIVE);
        }
        self.report.finish();
        self.report.errors()
    }

    /// In a forked child: drops the parent's findings, and unprotects all pages.
    pub fn reset_after_fork(&mut self) {
        self.ended.clear();
        self.is_idle = false;
        (self.report, self.mappings, self.pairs, self.deferred_findings, self.advisor) = Default::default();
    }
}
