//! A kernel's faults on blocks that are closed to it.

use omptarget_plugin::Fault;
use omptarget_trap::memory::Protection;
use omptarget_trap::{Frame, PAGE, Span, Usage};
use omptarget_wire::{Answer, Change, Touch};

use super::run::Witness;
use super::{Checker, Run};
use crate::model::{Concerns, Content, Purpose, poison};
use crate::report::{Finding, Kind, Line};

/// The first accesses to a block go one at a time: this many, and more until the first thread has had its share.
const FIRST_STEPS: u32 = 32;
const OF_FIRST_THREAD: u32 = 8;
const MAX_FIRST_STEPS: u32 = 512;
/// After this many openings, twice as many pages are opened at once.
const DOUBLING: u32 = 4;

/// So many unwritten bytes in a row are no gap in a structure.
const NO_PADDING: usize = 256;

impl Checker {
    /// Fails if the kernel cannot go on.
    pub fn touched(
        &mut self,
        run: &mut Run,
        touch: &Touch,
        trace: &mut dyn FnMut() -> Vec<Frame>,
    ) -> Result<Answer, Box<Fault>> {
        let access = touch.access;
        let witness = &mut Witness { access, trace };

        let block =
            self.arena.block(access.address).filter(|block| block.window.pages.contains(access.address));
        let mut afterwards = Vec::new();
        match block.map(|block| block.territory.start) {
            None => self.strayed(run, witness)?,
            Some(_) if !witness.can_go_on() => {
                let at = Line::at(witness.line().as_ref());
                return Err(Fault::other(format_args!(
                    "its code{at} calls data, or needs it to be aligned further"
                )));
            }
            Some(key) if run.directive.is_none() => {
                if let Some(block) = self.arena.block(key) {
                    block.expect_partial_write();
                }
                self.arena.show(key, Protection::Open);
            }
            Some(key) if !self.arena.is_shown(key) => self.arm(run, key),
            Some(key) => {
                self.judge(run, key, witness);
                afterwards.extend(self.let_through(run, key, touch));
            }
        }
        Ok(Answer::Resume { now: std::mem::take(&mut self.arena.changes), afterwards })
    }

    fn judge(&mut self, run: &mut Run, key: usize, witness: &mut Witness) {
        let (Some(block), Some(bytes)) = (self.arena.block(key), witness.access.bytes) else { return };
        let usage = witness.access.read().map(|(_, usage)| usage);
        if !block.bytes.covers(bytes) {
            // String functions and vector loads look beyond their object, as long as they stay in its page.
            let is_certain = witness.access.writes()
                || usage == Some(Usage::Computed)
                || usage == Some(Usage::Copied) && !block.bytes.meets(bytes) && !witness.access.is_in_libc;
            if is_certain && block.fringes().iter().any(|fringe| fringe.meets(bytes)) {
                block.guard.concerns -= Concerns::FRINGE;
                let address = if bytes.start < block.bytes.start {
                    bytes.start
                } else {
                    bytes.start.max(block.bytes.end)
                };
                self.report_overrun(run, key, address, Some(witness));
            }
            return;
        }
        let Some(usage) = usage else { return };
        // Copying a structure copies its padding, so a copy proves something only where much more is unwritten.
        let is_unwritten = match (block.content, usage) {
            (Content::Pristine, Usage::Computed | Usage::Copied) => true,
            (Content::Partial, Usage::Computed) => poison::covers(block.window, block.bytes, bytes),
            (Content::Partial, Usage::Copied)
                if bytes.size() <= size_of::<usize>() && !witness.access.is_in_libc =>
            {
                poison::covers(block.window, block.bytes, Span::around(bytes.start, NO_PADDING))
            }
            _ => false,
        };
        if is_unwritten {
            block.guard.concerns -= Concerns::POISON;
            self.report_unwritten(run, key, witness);
        } else if block.guard.concerns.contains(Concerns::STALE) {
            self.judge_staleness(run, bytes, usage, witness);
        }
    }

    fn report_unwritten(&mut self, run: &mut Run, key: usize, witness: &mut Witness) {
        let Some(block) = self.arena.block(key) else { return };
        let (offset, is_explicit) =
            (witness.access.address - block.bytes.start, block.purpose == Purpose::Explicit);
        let (key, origin) = ((Kind::UninitializedDeviceRead, run.site(), run.name_of(block)), block.origin);
        self.report_in_run(run, key, Some(witness), |checker| {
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

    fn judge_staleness(&mut self, run: &mut Run, bytes: Span, usage: Usage, witness: &mut Witness) {
        let mut stale = None;
        self.for_pairs_in(bytes, |pair, _| {
            if usage.uses_any(bytes, |part| pair.is_newer_on_host(pair.to_host(part))) {
                stale = Some((
                    pair.origin,
                    pair.watch.bytes.start,
                    pair.to_host(bytes).start - pair.watch.bytes.start,
                ));
                pair.watch.accept(pair.watch.bytes);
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
            self.report_in_run(run, key, Some(witness), describe);
        } else if !self.suspicions.contains_key(&start) {
            let access = witness.line();
            self.suspicions.insert(start, (key, Finding { access, ..describe(self) }));
        }
    }

    /// What there still is to look for on these pages of a block.
    fn concerns_in(&mut self, key: usize, pages: Span) -> Concerns {
        let Some(block) = self.arena.block(key) else { return Concerns::empty() };
        let (all, mut found) = (block.guard.concerns, Concerns::empty());
        found.set(Concerns::FRINGE, block.fringes().iter().any(|fringe| fringe.meets(pages)));
        found.set(Concerns::POISON, all.contains(Concerns::POISON) && block.has_poison_in(pages));
        if all.contains(Concerns::STALE) {
            self.for_pairs_in(pages, |pair, host| {
                if pair.is_newer_on_host(host) {
                    found |= Concerns::STALE;
                }
            });
        }
        found & all
    }

    /// Opens the page for one instruction or for good. Gives what closes it after that instruction.
    fn let_through(&mut self, run: &Run, key: usize, touch: &Touch) -> Option<Change> {
        let (access, page) = (touch.access, Span::around(touch.access.address, PAGE));
        let concerns = self.concerns_in(key, page);
        let block = self.arena.block(key)?;
        let has_tail = concerns.contains(Concerns::FRINGE) && block.fringes()[1].meets(page);
        let is_deep = has_tail
            || concerns.intersects(Concerns::POISON | Concerns::STALE)
                && (access.read().is_some() || block.purpose == Purpose::Image);
        let guard = &mut block.guard;
        let is_early = guard.steps < FIRST_STEPS
            || guard.steps_of_first_thread < OF_FIRST_THREAD && guard.steps < MAX_FIRST_STEPS;
        let is_stepped = !access.repeats
            && !concerns.is_empty()
            && (guard.is_sampled && is_early
                || is_deep && self.efforts.take_step((run.site(), block.origin)));
        if is_stepped {
            guard.steps += 1;
            guard.steps_of_first_thread += u32::from(touch.is_first_thread);
            if access.writes() {
                block.expect_partial_write();
                // Other threads' writes go unseen meanwhile, so all that the variable has on the page may be new.
                let written = access.bytes.unwrap_or(page);
                self.for_pairs_in(written, |pair, _| pair.watch.accept(pair.to_host(page)));
            }
            let protection = if access.writes() { Protection::Open } else { Protection::Readable };
            self.arena.changes.push(Change::Protect(page, protection));
            return Some(Change::Protect(page, Protection::Closed));
        }

        let (all, is_hurried) =
            (block.window.pages, !guard.is_sampled && !guard.concerns.contains(Concerns::STALE));
        let size = PAGE << (guard.openings / DOUBLING).min(u32::BITS);
        guard.openings += 1;
        let core = if is_hurried {
            all
        } else {
            Span::around(page.start - all.start, size).moved(all.start).clip(all)
        };
        let stays_read_only = !access.writes() && self.concerns_in(key, core).contains(Concerns::STALE);
        let [before, after] = all.without(core);
        let mut is_plain = |page: &Span| self.concerns_in(key, *page).is_empty();
        let start =
            before.pieces(PAGE).rev().take_while(&mut is_plain).last().map_or(core.start, |page| page.start);
        let end = after.pieces(PAGE).take_while(&mut is_plain).last().map_or(core.end, |page| page.end);
        let protection = if stays_read_only { Protection::Readable } else { Protection::Open };
        if !stays_read_only {
            self.arena.block(key)?.expect_partial_write();
            self.for_pairs_in(core, |pair, host| pair.watch.accept(host));
        }
        self.arena.changes.push(Change::Protect(Span { start, end }, protection));
        None
    }
}
