//! Is told of directives, copies and faults, and decides which of them are mistakes.

mod advice;
mod device_access;
mod device_pointers;
mod freed;
mod host_access;
mod host_reads;
mod kernel_races;
mod launch;
mod lock;
mod mappings;
mod messages;
mod nowait;
mod overwrites;
mod packed;
mod run;
mod step_budget;
mod stepping;
mod tasks;
mod transfer;
mod unmapped_access;

use std::collections::{BTreeMap, VecDeque};
use std::io;

use omptarget_notice::{Item, Origin, Phase};
use omptarget_reports::output::Claimant;
use omptarget_trap::Span;

use self::advice::Advisor;
pub use self::host_access::{Direction, Handling};
pub use self::lock::{CheckerGuard, is_held, lock, start, with};
pub use self::run::Run;
use self::step_budget::StepBudget;
pub use self::tasks::{Dependence, NewTask, TaskId};
pub use self::transfer::CopyStatus;
use crate::model::{Arena, Mappings, Packs, Pairs};
use crate::report::{Finding, Key, Kind, Report, Sources, Verdict};

pub const NO_REGION: &str = "no directive has run on a device";
const UNIFIED: &str = "the program requires unified_shared_memory, where kernels may use any host memory, \
    so all checks are off";

type Thread = libc::pthread_t;

pub fn this_thread() -> Thread {
    // SAFETY: the call has no preconditions.
    unsafe { libc::pthread_self() }
}

fn is_first_thread() -> bool {
    thread_local! {
        // SAFETY: the calls have no preconditions.
        static IS_FIRST: bool = unsafe { libc::gettid() == libc::getpid() };
    }
    IS_FIRST.with(|&is_first| is_first)
}

/// The directive that a thread is executing. A call of an OpenMP routine has none.
#[derive(Clone, Default)]
struct Directive {
    site: Origin,
    phase: Phase,
    /// It may run later, as with `nowait`, so other host code may run first.
    is_deferred: bool,
    /// The first thread waits for it, and may be single-stepped afterwards.
    may_step: bool,
    /// Whether the costly checks are made this time.
    is_sampled: bool,
    items: Vec<Item>,
    /// The region's maps are done, so further allocations are for its private copies.
    is_launching: bool,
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
    stepping: stepping::Stepping,
    tasks: tasks::Tasks,
    freed: freed::FreedMappings,
    packs: Packs,
    /// For each directive, how many mappings it has made that could have been packed.
    packable: BTreeMap<Origin, u32>,
}

impl Checker {
    fn new() -> io::Result<Self> {
        Ok(Self {
            arena: Arena::new()?,
            report: Report::open(Claimant::Original),
            sources: Sources::default(),
            alignment: 1,
            pinned: Vec::new(),
            is_unified: false,
            has_external_access: false,
            directives: BTreeMap::new(),
            mappings: Mappings::default(),
            pairs: Pairs::default(),
            ended: VecDeque::new(),
            deferred_findings: BTreeMap::new(),
            harmless: BTreeMap::new(),
            step_budget: StepBudget::default(),
            advisor: Advisor::default(),
            host: Default::default(),
            stepping: Default::default(),
            tasks: Default::default(),
            freed: Default::default(),
            packs: Packs::default(),
            packable: BTreeMap::new(),
        })
    }

    pub fn note_unified(&mut self) {
        self.is_unified = true;
        self.report.note(UNIFIED);
    }

    /// `has_nowait` is never set by compilers before clang 17, but such a directive runs on a helper thread.
    pub fn begin(&mut self, site: Origin, phase: Phase, has_nowait: bool, items: &[Item]) {
        self.report.count_directive();
        self.sources.record_callers(items.iter().map(|item| item.origin).chain([site]));
        let is_awaited = self.tasks.is_awaited_by_first_thread();
        let is_deferred = has_nowait || !is_first_thread();
        let is_sampled = self.step_budget.is_sampled((site, Origin::default())) || is_awaited;
        let may_step = is_sampled && !is_deferred || is_awaited;
        let directive = Directive {
            site,
            phase,
            is_deferred,
            may_step,
            is_sampled,
            items: items.into(),
            is_launching: false,
        };
        self.directives.insert(this_thread(), directive);
        self.tasks.begin_directive(is_sampled);
        self.check_use_of_freed();
    }

    pub fn begin_launch(&mut self) {
        self.directives.entry(this_thread()).and_modify(|directive| directive.is_launching = true);
    }

    /// Returns whether to single-step this thread from here on.
    pub fn end(&mut self) -> bool {
        self.check_order_of_directive();
        let is_sampled = self.directives.remove(&this_thread()).is_some_and(|directive| directive.is_sampled);
        is_first_thread() && !self.tasks.is_running_one() && self.resume_stepping(is_sampled)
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
        Finding { variable, directive, mapped, ..Finding::new(kind, message, fix) }
    }

    /// Reports the advice. A failed program is not expected to unmap its data.
    pub fn finish(&mut self, has_failed: bool) -> Verdict {
        if has_failed {
            self.mappings = Mappings::default();
        }
        self.forget(Span::EVERYTHING);
        self.advise();
        self.report.finish(if self.is_unified { UNIFIED } else { NO_REGION })
    }

    /// In a forked child: drops the parent's findings, and unprotects all pages.
    pub fn reset_after_fork(&mut self) {
        self.ended.clear();
        self.report.reset_after_fork();
        (self.mappings, self.pairs, self.deferred_findings, self.advisor) = Default::default();
        (self.stepping, self.tasks, self.freed) = Default::default();
    }
}
