//! Handles a kernel's faults on protected blocks.

use omptarget_notice::Origin;
use omptarget_plugin::Fault;
use omptarget_trap::memory::Protection;
use omptarget_trap::{PAGE, Span, Usage};
use omptarget_wire::{AccessFault, Change, FaultReply, Trace};

use super::run::PendingFault;
use super::{Checker, Run};
use crate::model::{Checks, Content, Purpose, poison};
use crate::report::{Finding, Kind, SourceLine};

/// The first accesses to a block are single-stepped: at least `FIRST_STEPS`, and then up to `MAX_FIRST_STEPS`
/// until the first thread has made `OF_FIRST_THREAD` of them.
const FIRST_STEPS: u32 = 32;
const OF_FIRST_THREAD: u32 = 8;
const MAX_FIRST_STEPS: u32 = 512;
/// The number of pages that one fault unprotects doubles after this many such faults.
const DOUBLING: u32 = 4;

/// This many unwritten bytes in a row cannot be padding in a structure.
const NO_PADDING: usize = 256;

impl Checker {
    /// Fails if the kernel cannot go on.
    pub fn on_device_fault(
        &mut self,
        run: &mut Run,
        fault: &AccessFault,
        trace: &mut dyn FnMut() -> Trace,
    ) -> Result<FaultReply, Box<Fault>> {
        let access = fault.access;
        let pending = &mut PendingFault { access, trace };

        let block =
            self.arena.block(access.address).filter(|block| block.window.pages.contains(access.address));
        let mut afterwards = Vec::new();
        match block.map(|block| block.reservation.start) {
            None if access.is_on_stack => return Err(self.report_stack_overflow(run, pending)),
            None => self.on_fault_outside_blocks(run, pending)?,
            Some(_) if !pending.can_resume() => {
                let at = SourceLine::at(pending.line(&self.sources).as_ref());
                return Err(Fault::other(format_args!(
                    "its code{at} calls data, or needs it to be aligned further"
                )));
            }
            Some(key) if run.directive.is_none() => {
                if let Some(block) = self.arena.block(key) {
                    block.expect_partial_write();
                }
                self.arena.mmap_in_worker(key, Protection::ReadWrite);
            }
            Some(key) if !self.arena.is_in_worker(key) => self.arm_on_fault(run, key),
            Some(key) => {
                run.footprints.entry(key).and_modify(|footprint| footprint.note(&access));
                self.check_access(run, key, pending);
                afterwards.extend(self.allow_access(run, key, fault));
            }
        }
        Ok(FaultReply::Resume { now: std::mem::take(&mut self.arena.changes), afterwards })
    }

    fn report_stack_overflow(&mut self, run: &mut Run, pending: &mut PendingFault) -> Box<Fault> {
        let (key, mut lines) = (
            (Kind::StackOverflow, run.site(), Origin::default()),
            pending.lines(&self.sources, 2).into_iter(),
        );
        let (access, call) = (lines.next(), lines.next());
        let call = call.map(|call| format!(", in a call from {call}")).unwrap_or_default();
        let message = format!("the region{} overflows a thread's stack{call}", self.sources.at(key.1));
        let fix = "if a recursion has no end, give it one; if the stack is only too small, map large arrays, \
            or raise OMP_STACKSIZE and `ulimit -s`, or for a GPU LIBOMPTARGET_STACK_SIZE";
        self.report.add(key, Finding { access, ..self.finding(key, message, fix.into()) });
        Fault::other("it cannot go on with no stack")
    }

    fn check_access(&mut self, run: &mut Run, key: usize, pending: &mut PendingFault) {
        let (Some(block), Some(bytes)) = (self.arena.block(key), pending.access.bytes) else { return };
        let usage = pending.access.read().map(|(_, usage)| usage);
        if !block.bytes.covers(bytes) {
            // String functions and vector loads may legally read past their object, within the same page.
            let is_certain = pending.access.writes()
                || usage == Some(Usage::Computed)
                || usage == Some(Usage::Copied) && !block.bytes.meets(bytes) && !pending.access.is_in_libc;
            if is_certain && block.redzones().iter().any(|redzone| redzone.meets(bytes)) {
                block.launch_state.checks -= Checks::REDZONE;
                let address = if bytes.start < block.bytes.start {
                    bytes.start
                } else {
                    bytes.start.max(block.bytes.end)
                };
                self.report_overrun(run, key, address, Some(pending));
            }
            return;
        }
        let Some(usage) = usage else { return };
        // Copying a structure also reads its padding. So a copy is a mistake only if a much larger range is
        // unwritten.
        let is_unwritten = match (block.content, usage) {
            (Content::Unwritten, Usage::Computed | Usage::Copied) => true,
            (Content::Partial, Usage::Computed) => poison::covers(block.window, block.bytes, bytes),
            (Content::Partial, Usage::Copied)
                if bytes.size() <= size_of::<usize>() && !pending.access.is_in_libc =>
            {
                poison::covers(block.window, block.bytes, Span::around(bytes.start, NO_PADDING))
            }
            _ => false,
        };
        if is_unwritten {
            block.launch_state.checks -= Checks::POISON;
            self.report_unwritten(run, key, pending);
        } else if block.launch_state.checks.contains(Checks::STALE) {
            self.check_stale_read(run, bytes, usage, pending);
        }
    }

    fn report_unwritten(&mut self, run: &mut Run, key: usize, pending: &mut PendingFault) {
        let Some(block) = self.arena.block(key) else { return };
        let (offset, is_explicit) =
            (pending.access.address - block.bytes.start, block.purpose == Purpose::Explicit);
        let (key, origin) = ((Kind::UninitializedDeviceRead, run.site(), run.name_of(block)), block.origin);
        self.report_in_run(run, key, Some(pending), |checker| {
            let (at, name, item) =
                (checker.sources.at(key.1), checker.sources.name(key.2), checker.sources.item(key.2));
            let message = format!(
                "the region{at} reads {name} at byte {offset}, where nothing has been copied or written"
            );
            let fix = match is_explicit {
                true => "fill the block first, with omp_target_memcpy or in a region".into(),
                false => format!(
                    "send it with `map(to: {item})`, `map(tofrom: {item})` or `target update to({item})`, \
                     or write it first"
                ),
            };
            Finding { mapped: checker.sources.line(origin), ..checker.finding(key, message, fix) }
        });
    }

    fn check_stale_read(&mut self, run: &mut Run, bytes: Span, usage: Usage, pending: &mut PendingFault) {
        let mut stale = None;
        self.for_pairs_in(bytes, |pair, _| {
            if usage.uses_any(bytes, |part| pair.is_newer_on_host(pair.to_host(part))) {
                stale = Some((
                    pair.origin,
                    pair.watch.bytes.start,
                    pair.to_host(bytes).start - pair.watch.bytes.start,
                ));
                pair.watch.mark_synced(pair.watch.bytes);
            }
        });
        let Some((origin, start, offset)) = stale else { return };
        let key = (Kind::StaleDeviceRead, run.site(), origin);
        let describe = |checker: &Self| {
            let (at, name, item) =
                (checker.sources.at(key.1), checker.sources.name(origin), checker.sources.item(origin));
            let message = format!(
                "the region{at} reads {name} at byte {offset}, which the host has changed since the last copy"
            );
            checker.finding(
                key,
                message,
                format!(
                    "add `target update to({item})` before the region, or `map(always, to: {item})` to it"
                ),
            )
        };
        if !run.directive.as_ref().is_some_and(|directive| directive.is_deferred) {
            self.report_in_run(run, key, Some(pending), describe);
        } else if !self.deferred_findings.contains_key(&start) {
            let access = pending.line(&self.sources);
            self.deferred_findings.insert(start, (key, Finding { access, ..describe(self) }));
        }
    }

    /// The checks that still apply to these pages of a block.
    fn checks_in(&mut self, key: usize, pages: Span) -> Checks {
        let Some(block) = self.arena.block(key) else { return Checks::empty() };
        let (all, mut found) = (block.launch_state.checks, Checks::ORDER);
        found.set(Checks::REDZONE, block.redzones().iter().any(|redzone| redzone.meets(pages)));
        found.set(Checks::POISON, all.contains(Checks::POISON) && block.has_poison_in(pages));
        if all.contains(Checks::STALE) {
            self.for_pairs_in(pages, |pair, host| {
                if pair.is_newer_on_host(host) {
                    found |= Checks::STALE;
                }
            });
        }
        found & all
    }

    /// Unprotects the page, for one instruction or for the rest of the kernel. In the first case, returns the
    /// change that protects it again.
    fn allow_access(&mut self, run: &Run, key: usize, fault: &AccessFault) -> Option<Change> {
        let (access, page) = (fault.access, Span::around(fault.access.address, PAGE));
        let checks = self.checks_in(key, page);
        let block = self.arena.block(key)?;
        let has_tail = checks.contains(Checks::REDZONE) && block.redzones()[1].meets(page);
        let needs_more_steps = has_tail
            || checks.intersects(Checks::POISON | Checks::STALE)
                && (access.read().is_some() || block.purpose == Purpose::Image);
        let launch_state = &mut block.launch_state;
        let is_early = launch_state.steps < FIRST_STEPS
            || launch_state.steps_of_first_thread < OF_FIRST_THREAD && launch_state.steps < MAX_FIRST_STEPS;
        let is_stepped = !access.repeats
            && !checks.is_empty()
            && (launch_state.is_sampled && is_early
                || needs_more_steps && self.step_budget.take_step((run.site(), block.origin)));
        if is_stepped {
            launch_state.steps += 1;
            launch_state.steps_of_first_thread += u32::from(fault.is_first_thread);
            if access.writes() {
                block.expect_partial_write();
                // Other threads can write unseen during the step, so any of the variable's bytes on this page
                // may be new.
                let written = access.bytes.unwrap_or(page);
                self.for_pairs_in(written, |pair, _| pair.watch.mark_synced(pair.to_host(page)));
            }
            let protection = if access.writes() { Protection::ReadWrite } else { Protection::ReadOnly };
            self.arena.changes.push(Change::Protect(page, protection));
            return Some(Change::Protect(page, Protection::NoAccess));
        }

        let (all, unprotects_all) =
            (block.window.pages, !launch_state.is_sampled && !launch_state.checks.contains(Checks::STALE));
        let size = PAGE << (launch_state.unprotect_count / DOUBLING).min(u32::BITS);
        launch_state.unprotect_count += 1;
        let core = if unprotects_all {
            all
        } else {
            Span::around(page.start - all.start, size).moved(all.start).clip(all)
        };
        let stays_read_only = !access.writes() && self.checks_in(key, core).contains(Checks::STALE);
        let [before, after] = all.without(core);
        let mut has_no_checks = |page: &Span| self.checks_in(key, *page).is_empty();
        let start = before
            .pieces(PAGE)
            .rev()
            .take_while(&mut has_no_checks)
            .last()
            .map_or(core.start, |page| page.start);
        let end = after.pieces(PAGE).take_while(&mut has_no_checks).last().map_or(core.end, |page| page.end);
        let protection = if stays_read_only { Protection::ReadOnly } else { Protection::ReadWrite };
        if !stays_read_only {
            self.arena.block(key)?.expect_partial_write();
            self.for_pairs_in(core, |pair, host| pair.watch.mark_synced(host));
        }
        self.arena.changes.push(Change::Protect(Span { start, end }, protection));
        None
    }
}
