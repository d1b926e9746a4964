//! Checks and performs copies. They run in the program, through its own view of device memory.

use std::slice;

use omptarget_notice::Origin;
use omptarget_plugin::{Fault, StridedCopy};
use omptarget_trap::{Paged, Span, memory};
use omptarget_wire::ARENA;

use super::Checker;
use crate::model::{Block, BlockLookup, PageState, Pair, Purpose, host};
use crate::report::{Finding, Kind, SourceLine};

/// An unreadable address below this is taken for a null pointer plus an offset.
const NEAR_NULL: usize = 1 << 30;

/// Whether the checker could make a copy.
#[derive(PartialEq, Eq)]
pub enum CopyStatus {
    Done,
    /// Only the worker has that memory, for example because device code allocated it.
    NeedsWorker,
}

/// Copies within the program's own memory.
pub type CopyFn = unsafe fn(&StridedCopy);

/// The ranges from the first byte to the last: of the destination, and of the source.
fn bounds(copy: &StridedCopy) -> [Span; 2] {
    let extent = copy.dimensions().iter().fold([copy.run; 2], |[to, from], dimension| {
        let steps = dimension.count - 1;
        [to + steps * dimension.destination_stride, from + steps * dimension.source_stride]
    });
    [Span::sized(copy.destination, extent[0]), Span::sized(copy.source, extent[1])]
}

/// The pages on which this copy overwrites all of the variable's bytes.
fn covered(pair: &Pair, copy: &StridedCopy, host: Span) -> Span {
    if copy.rank == 0 { pair.watch.covered_by(host) } else { Span::default() }
}

impl Checker {
    /// The block that contains all of `device`. `None` if the checker did not allocate that memory.
    fn block_with(&mut self, device: Span) -> Result<Option<&mut Block>, Box<Fault>> {
        let (kind, origin, unmapped_at, what) = match self.arena.look_up(device.start) {
            BlockLookup::Live(block) if block.bytes.covers(device) => {
                return Ok(self.arena.block(device.start));
            }
            BlockLookup::Live(block) => (Kind::OutOfSection, block.origin, None, "reaches outside"),
            BlockLookup::Freed(freed) => {
                (Kind::UseAfterUnmap, freed.block.origin, Some(freed.site), "comes after the end of")
            }
            BlockLookup::Elsewhere => return Ok(None),
        };
        let what = format!("{what} {}", self.sources.device_copy_of(origin));
        let fix = "copy only within the block, and only while it is allocated";
        self.report_copy((kind, origin), (device.size(), &what, fix), unmapped_at);
        Err(Fault::other("the copy is not within device memory"))
    }

    fn report_copy(
        &mut self,
        (kind, origin): (Kind, Origin),
        (size, what, fix): (usize, &str, &str),
        unmapped_at: Option<Origin>,
    ) {
        let key = (kind, self.site_or_call(), origin);
        if !self.report.repeat(key) {
            let access = self.sources.line(key.1);
            let message = format!("a copy of {size} bytes{} {what}", SourceLine::at(access.as_ref()));
            let unmapped = unmapped_at.and_then(|site| self.sources.line(site));
            self.report.add(key, Finding { access, unmapped, ..self.finding(key, message, fix.into()) });
        }
    }

    /// Returns the copy, cut short if it would overrun a heap block.
    fn check_host_side(
        &mut self,
        copy: &StridedCopy,
        host: Span,
        device: Span,
    ) -> Result<StridedCopy, Box<Fault>> {
        if ARENA.contains(host.start)
            && self.arena.block(host.start).is_none_or(|block| block.purpose != Purpose::Shared)
        {
            return Err(Fault::other(format_args!(
                "{:#x} is a device address, and not the host's",
                host.start
            )));
        }
        let origin = self.mappings.overlapping(device).next().map(|mapping| mapping.origin);
        let origin = origin.or_else(|| Some(self.arena.block(device.start)?.origin)).unwrap_or_default();
        let is_watched = self.pairs.overlapping(host).next().is_some();
        if host.start < NEAR_NULL && !is_watched && memory::peek(Span::sized(host.start, 1)).is_none() {
            let what = format!("is of {}, whose pointer is null on the host", self.sources.name(origin));
            let fix = "allocate it before it is mapped, or give the section a length of 0";
            self.report_copy((Kind::NullSection, origin), (host.size(), &what, fix), None);
            return Err(Fault::other("the host's address is null"));
        }
        self.check_copy_of_freed(device);
        let heap = host::memory().block_at(host.start);
        let Some(heap) = heap.filter(|heap| !heap.covers(host)) else { return Ok(copy.clone()) };
        let what = format!(
            "runs {} bytes past the host's allocation for {}",
            host.end - heap.end,
            self.sources.name(origin)
        );
        let fix = "shorten it; the length of a section counts elements, and not bytes";
        self.report_copy((Kind::OutOfSection, origin), (host.size(), &what, fix), None);
        Ok(StridedCopy {
            run: if copy.rank == 0 { host.clip(heap).size() } else { copy.run },
            ..copy.clone()
        })
    }

    /// Called after device memory was written from anything but its own host copy.
    fn overwritten(&mut self, device: Span) {
        self.for_pairs_in(device, |pair, host| {
            pair.watch.mark_synced(host);
            pair.revoke_host_access();
        });
    }

    /// # Safety
    /// The source is readable, apart from the checker's own protection.
    pub unsafe fn upload(&mut self, copy: &StridedCopy, copy_fn: CopyFn) -> Result<CopyStatus, Box<Fault>> {
        let [device, host] = bounds(copy);
        let copy = &self.check_host_side(copy, host, device)?;
        let [device, host] = bounds(copy);
        let Some(block) = self.block_with(device)? else { return Ok(CopyStatus::NeedsWorker) };
        if copy.rank == 0 {
            block.expect_write(device)
        } else {
            block.expect_partial_write()
        }
        let (window, site) = (block.window, self.site());

        let mut closed = Vec::new();
        for pair in self.pairs.overlapping(host.outer_pages()) {
            closed.extend(pair.watch.runs(host, &[PageState::NoAccess]));
            pair.watch.transition(host, &[PageState::NoAccess], PageState::ReadOnly);
        }
        let overwrite = if copy.rank == 0 { self.find_overwrite(host, device) } else { None };
        let mut synced = Span::default();
        if let Some(pair) = self.pairs.between(host.start, device.start) {
            synced = covered(pair, copy, host);
            pair.watch.transition(synced, &[PageState::Written], PageState::ReadOnly);
            copy.for_each_block(0, |_, source| pair.watch.mark_synced(Span::sized(source, copy.run)));
            (pair.costly_launches, pair.overwrite) = (0, overwrite);
            if host == pair.watch.bytes {
                pair.users.clear();
            }
            self.deferred_findings.remove(&pair.watch.bytes.start);
        } else {
            self.overwritten(device);
        }
        if let Some(mapping) = self.mappings.between(host, device).filter(|_| copy.rank == 0) {
            // SAFETY: the caller guarantees the host range, and the checker has just made it readable.
            let new = unsafe { slice::from_raw_parts(host.start as *const u8, host.size()) };
            self.advisor.upload(site, mapping, new, window.get(device));
            self.note_copy(host, device, None);
        }
        // SAFETY: the caller guarantees the host range, and the window contains the device range.
        unsafe { copy_fn(&StridedCopy { destination: window.address_of(device), ..copy.clone() }) };

        let still_closed = closed.into_iter().flat_map(|run| run.without(synced));
        for part in still_closed.chain(overwrite.map(|overwrite| overwrite.bytes)) {
            self.pairs
                .overlapping(part)
                .for_each(|pair| pair.watch.transition(part, &[PageState::ReadOnly], PageState::NoAccess));
        }
        Ok(CopyStatus::Done)
    }

    /// # Safety
    /// The destination is writable, apart from the checker's own protection.
    pub unsafe fn download(&mut self, copy: &StridedCopy, copy_fn: CopyFn) -> Result<CopyStatus, Box<Fault>> {
        let [host, device] = bounds(copy);
        let copy = &self.check_host_side(copy, host, device)?;
        let [host, device] = bounds(copy);
        let Some(block) = self.block_with(device)? else { return Ok(CopyStatus::NeedsWorker) };
        block.ensure_poisoned();
        let (window, has_poison, site) = (block.window, block.has_poison_in(device), self.site());

        if self.directive().is_none() {
            self.note_read_by_routine(device);
        } else if copy.rank == 0 && !has_poison {
            self.check_for_lost_write(host, device);
        }

        // Partly overwritten pages get a snapshot, which shows whether another thread writes during the copy.
        let mut parts = Vec::new();
        if let Some(pair) = self.pairs.between(host.start, device.start) {
            pair.watch.transition(covered(pair, copy, host), PageState::PROTECTED, PageState::Filling);
            parts.extend(PageState::PROTECTED.iter().map(|&state| (state, pair.watch.runs(host, &[state]))));
        }
        self.pairs
            .overlapping(host.outer_pages())
            .for_each(|pair| pair.watch.transition(host, PageState::PROTECTED, PageState::Written));
        if let Some(mapping) = self.mappings.between(host, device).filter(|_| copy.rank == 0) {
            // SAFETY: the caller guarantees the host range, and the checker has just made it readable.
            let old = unsafe { slice::from_raw_parts(host.start as *const u8, host.size()) };
            self.advisor.download(site, mapping, old, window.get(device));
            self.note_copy(host, device, Some([old, window.get(device)]));
        }
        // SAFETY: the caller guarantees the host range, and the window contains the device range.
        unsafe { copy_fn(&StridedCopy { source: window.address_of(device), ..copy.clone() }) };

        if let Some(pair) = self.pairs.between(host.start, device.start) {
            pair.watch.transition(
                covered(pair, copy, host),
                &[PageState::Filling, PageState::Written],
                PageState::ReadOnly,
            );
            copy.for_each_block(0, |destination, _| {
                pair.watch.mark_synced(Span::sized(destination, copy.run))
            });
            for (state, runs) in parts {
                runs.into_iter().for_each(|run| protect_again(pair, run, state));
            }
            pair.overwrite = None;
            // Poison that a kernel has passed on is no second mistake.
            if has_poison
                && !pair.users.iter().any(|&user| self.report.has(Kind::UninitializedDeviceRead, user))
            {
                pair.poison_copied_at = Some(site);
                pair.watch.transition(host, &[PageState::ReadOnly], PageState::NoAccess);
            }
            if host == pair.watch.bytes {
                pair.users.clear();
            }
        }
        Ok(CopyStatus::Done)
    }

    pub fn fill(&mut self, device: Span, byte: u8) -> Result<CopyStatus, Box<Fault>> {
        let Some(block) = self.block_with(device)? else { return Ok(CopyStatus::NeedsWorker) };
        block.expect_write(device);
        block.window.get_mut(device).fill(byte);
        self.overwritten(device);
        Ok(CopyStatus::Done)
    }

    /// Attaches a pointer.
    pub fn store(&mut self, address: usize, value: usize) -> Result<CopyStatus, Box<Fault>> {
        let device = Span::sized(address, size_of::<usize>());
        let Some(block) = self.block_with(device)? else { return Ok(CopyStatus::NeedsWorker) };
        block.expect_write(device);
        block.window.get_mut(device).copy_from_slice(&value.to_ne_bytes());
        self.for_pairs_in(device, |pair, host| _ = pair.pointers.insert(host.start));
        Ok(CopyStatus::Done)
    }
}

fn protect_again(pair: &mut Pair, run: Span, state: PageState) {
    let is_unchanged =
        |(piece, before): (Span, &[u8])| pair.watch.now(piece).is_some_and(|now| *now == *before);
    if pair.watch.snapshots(run).all(is_unchanged) {
        pair.watch.transition(run, &[PageState::Written], state);
    }
}
