//! Tracks the allocation and release of device memory and of mappings.

use omptarget_notice::{Cause, Item, Origin, Role};
use omptarget_plugin::abi::{MemoryKind, Request};
use omptarget_reports::advice::LastTransfer;
use omptarget_trap::memory::Protection;
use omptarget_trap::{PAGE, Span};

use super::Checker;

use crate::model::{Block, Content, Mapping, PageState, Pair, Purpose, Watch, Window, host};
use crate::report::Kind;

/// The alignment of `malloc`, which a compiler may also assume for a partly mapped structure.
const NATURAL_ALIGNMENT: usize = 16;
const CACHE_LINE: usize = 64;
/// A larger explicit block is probably a memory pool. Poisoning it would commit many pages that are never
/// used.
const MAX_POISONED: usize = 1 << 30;
/// Limits on the device copies that are kept after unmapping: their number, and their total size.
const MAX_ENDED: usize = 1024;
const MAX_ENDED_BYTES: usize = 1 << 30;
/// A mapping of at least this size is watched only sometimes, after this many harmless runs.
const SKIP_MIN_SIZE: usize = 1 << 20;
const SKIP_AFTER: u64 = 8;
/// The addresses that the loader uses. A value in this range is very unlikely to be an ordinary number.
const ADDRESSES: Span = Span { start: 1 << 44, end: 1 << 47 };

/// A copy ends where its block ends, and starts at the host's address modulo one of two alignments.
fn may_be_block_for(item: &Item, block_size: usize) -> bool {
    let ends =
        [NATURAL_ALIGNMENT, CACHE_LINE].map(|alignment| item.size.wrapping_add(item.begin % alignment));
    ends.iter().any(|end| end % CACHE_LINE == block_size % CACHE_LINE)
}

impl Checker {
    pub fn allocate(&mut self, device: u32, request: Request) -> Option<usize> {
        let (purpose, alignment) = match self.directive() {
            _ if request.kind != MemoryKind::Device => (Purpose::Shared, request.alignment),
            Some(directive) if directive.is_launching => (Purpose::Private, request.alignment),
            Some(directive) => {
                let mut structures = directive.items.iter().filter(|item| item.role == Role::Structure);
                let is_structure = structures.any(|item| may_be_block_for(item, request.size));
                (Purpose::Map, if is_structure { NATURAL_ALIGNMENT } else { 1 })
            }
            None => (Purpose::Explicit, NATURAL_ALIGNMENT),
        };
        let origin = self.site_or_call();
        if purpose == Purpose::Explicit {
            self.advisor.allocated(origin, request.size);
        }
        if purpose == Purpose::Map && self.is_to_be_packed(request.size) {
            return self.allocate_packed(device, request.size);
        }
        let block = self.arena.allocate(device, request.size, alignment.max(self.alignment), purpose)?;
        block.origin = origin;
        if purpose == Purpose::Explicit && request.size > MAX_POISONED {
            block.content = Content::Defined;
        }
        let address = block.bytes.start;
        if purpose == Purpose::Shared {
            return self.arena.expose(address).then_some(address);
        }
        if self.has_external_access && purpose != Purpose::Private && !self.arena.has_too_many_blocks() {
            // Another MPI rank reads a long message through the OS, which raises no fault here.
            self.arena.expose(address);
        }
        Some(address)
    }

    /// Records that `host` now has a device copy at `address`.
    pub fn copied(&mut self, cause: Cause, origin: Origin, host: Span, address: usize) {
        // Prefer the list item's origin, which has more detail. Data that a mapper added has no list item.
        let item =
            self.items().find(|item| item.role != Role::Value && Span::sized(item.begin, item.size) == host);
        let (origin, copy) = (item.map_or(origin, |item| item.origin), Span::sized(address, host.size()));
        let Some(block) = self.arena.block(address).filter(|block| block.bytes.covers(copy)) else {
            return;
        };
        let is_packed = block.purpose == Purpose::Pack;
        if cause != Cause::Declared && !is_packed && block.to_host.is_none() {
            (block.origin, block.to_host) = (origin, Some(host.start.wrapping_sub(address)));
        }
        if cause == Cause::Map && !is_packed {
            block.bytes = copy;
            block.poison_redzones();
        }
        let Block { window, device, is_exposed, .. } = *block;
        let mapping = Mapping {
            device,
            host,
            address,
            origin,
            cause,
            last_transfer: LastTransfer::None,
            copied_at: Origin::default(),
            uploaded: 0,
        };
        self.mappings.insert(mapping);
        if cause == Cause::Private {
            return;
        }
        host::note_mapped(host);
        self.check_repeat_of_freed(origin);
        self.remove_overlapping_pairs(host, origin);
        // With copies on several devices, the host may legally differ from each of them.
        if is_packed || self.mappings.is_on_other_device(&mapping) || self.skips_watch(host, origin) {
            return;
        }
        let watchable =
            if self.host.is_busy(host) { Span::default() } else { host::memory().watchable(host) };
        let Some(watch) = Watch::new(host, watchable) else { return };
        let mut pair = Pair::new(watch, window, address, origin);
        pair.is_exposed = is_exposed;
        if cause == Cause::Declared {
            start_from_device(&mut pair);
        }
        self.pairs.insert(pair);
    }

    /// Removes the pairs that overlap `host`, before it is mapped again.
    fn remove_overlapping_pairs(&mut self, host: Span, origin: Origin) {
        let dropped =
            self.pairs.overlapping(host).filter(|pair| pair.has_dropped_writes && pair.origin != origin);
        for (earlier, site) in
            Vec::from_iter(dropped.filter_map(|pair| Some((pair.origin, pair.unmapped_at?))))
        {
            // An earlier directive's results were dropped, and this one uploads the old host data.
            if self.is_input(host) {
                self.advisor.count((Kind::DroppedWrites, site, earlier), host.size());
            }
        }
        self.forget(host);
    }

    /// Protecting many pages is slow, so a region that was harmless many times is watched less and less
    /// often.
    fn skips_watch(&mut self, host: Span, origin: Origin) -> bool {
        let Some(times) = self.harmless.get_mut(&origin) else { return false };
        let skips_watch = host.size() >= SKIP_MIN_SIZE && *times > SKIP_AFTER && !times.is_power_of_two();
        *times += u64::from(skips_watch);
        skips_watch
    }

    fn is_input(&self, host: Span) -> bool {
        self.items().any(|item| item.role == Role::Input && Span::sized(item.begin, item.size).meets(host))
    }

    /// Stops watching these host bytes, for example because they are being freed.
    pub fn forget(&mut self, host: Span) {
        for start in self.pairs.overlapping(host).map(|pair| pair.watch.bytes.start).collect::<Vec<_>>() {
            if let Some(pair) = self.take_pair(start).filter(|pair| pair.unmapped_at.is_some()) {
                self.ended.retain(|bytes| bytes.start != start);
                self.arena.release(pair.window);
            }
            self.stop_stepping_for(start);
        }
    }

    fn take_pair(&mut self, start: usize) -> Option<Pair> {
        if let Some((key, finding)) = self.deferred_findings.remove(&start) {
            self.report.add(key, finding);
        }
        self.pairs.remove(start)
    }

    /// Calls `visit` for each pair that overlaps `device`, with the host range of the overlap.
    pub(super) fn for_pairs_in(&mut self, device: Span, mut visit: impl FnMut(&mut Pair, Span)) {
        for mapping in self.mappings.overlapping(device) {
            if let Some(pair) = self.pairs.between(mapping.host.start, mapping.address) {
                visit(pair, pair.to_host(device));
            }
        }
    }

    pub fn free(&mut self, address: usize) {
        if let Some(slot) = self.packs.free(address) {
            self.free_packed(slot);
        } else if let Some(window) = self.retire(address) {
            self.arena.release(window);
        }
    }

    pub(super) fn remove_mappings(&mut self, device: Span) -> Vec<Mapping> {
        let mappings = Vec::from_iter(self.mappings.overlapping(device).copied());
        for mapping in &mappings {
            self.note_use(mapping);
            self.mappings.remove(mapping);
            self.freed.remove(mapping);
        }
        mappings
    }

    /// Frees the block at this address, and its mappings. Returns its storage, unless a pair still needs it.
    pub fn retire(&mut self, address: usize) -> Option<Window> {
        let Block { reservation, window, bytes, purpose, origin, .. } = *self.arena.block(address)?;
        let (key, site) = (reservation.start, self.site_or_call());
        if purpose == Purpose::Explicit {
            self.advisor.freed(origin, bytes.size());
        }
        if purpose == Purpose::Image {
            self.arena.mmap_in_worker(key, Protection::ReadWrite);
        }
        let mut is_kept = false;
        for mapping in self.remove_mappings(window.pages) {
            let start = mapping.host.start;
            let pair =
                self.pairs.between(start, mapping.address).is_some().then(|| self.take_pair(start)).flatten();
            if purpose == Purpose::Map {
                self.advisor.unmapped(&mapping, window.get(mapping.on_device()));
                is_kept |= pair.is_some_and(|pair| self.keep_if_needed(pair, site));
            }
            if !is_kept {
                self.stop_stepping_for(start);
            }
        }
        self.arena.free(key, site).filter(|_| !is_kept)
    }

    /// Keeps watching the host's copy after unmapping, if it lacks what the device wrote or a `nowait` directive has
    /// copied it. Returns whether it does.
    fn keep_if_needed(&mut self, mut pair: Pair, site: Origin) -> bool {
        let bytes = pair.watch.bytes;
        let may_step = self.directive().is_some_and(|directive| directive.may_step);
        let is_unwatched_stale = !pair.users.is_empty()
            && (may_step || self.is_input(bytes))
            && pair.is_newer_on_device(bytes, PageState::Unwatched);
        pair.is_advice_due = is_unwatched_stale && self.is_input(bytes);
        if pair.is_advice_due && !may_step {
            pair.is_advice_due = false;
            self.advisor.count((Kind::DroppedWrites, site, pair.origin), bytes.size());
        }
        if self.report.has_error_about(pair.origin) {
            // That report has left its pages readable.
            pair.revoke_host_access();
        }
        let is_host_stale = pair.watch.runs(bytes, &[PageState::NoAccess]).into_iter().any(|run| {
            pair.watch.transition(run, &[PageState::NoAccess], PageState::ReadOnly);
            let has_bad_bytes = pair.has_bad_bytes(run, PageState::ReadOnly);
            if has_bad_bytes {
                pair.watch.transition(run, &[PageState::ReadOnly], PageState::NoAccess);
            }
            has_bad_bytes
        });
        let is_own = self.directive().is_some_and(|directive| directive.is_launching);
        let times = self.harmless.entry(pair.origin).or_default();
        *times = if is_own && !is_host_stale { *times + 1 } else { 0 };
        let has_unwatched_poison = pair.poison_copied_at.is_some() && pair.watch.has_unwatched_pages();
        let is_kept = is_host_stale
            || self.tasks.is_recording_task()
            || may_step && (is_unwatched_stale || has_unwatched_poison);
        if is_kept {
            let is_only_stale = pair.poison_copied_at.is_none() && pair.overwrite.is_none();
            pair.has_dropped_writes = is_host_stale && is_only_stale || pair.is_advice_due;
            (pair.unmapped_at, pair.watch.takes_snapshots) = (Some(site), false);
            self.pairs.insert(pair);
            self.step_for(bytes.start);
            while self.ended.len() >= MAX_ENDED
                || self.ended.iter().map(|bytes| bytes.size()).sum::<usize>() > MAX_ENDED_BYTES
            {
                self.forget(self.ended[0]);
            }
            self.ended.push_back(bytes);
        }
        is_kept
    }
}

/// An image is loaded late, so the host may have changed a `declare target` variable already.
fn start_from_device(pair: &mut Pair) {
    const WORD: usize = size_of::<usize>();
    for piece in pair.watch.bytes.pieces(PAGE) {
        let device = pair.on_device(piece);
        if pair.watch.now(piece).is_some_and(|now| *now != *device) {
            let is_address = |word: &Span| {
                pair.on_device(*word)
                    .try_into()
                    .is_ok_and(|bytes| ADDRESSES.contains(usize::from_ne_bytes(bytes)))
            };
            let pointers: Vec<_> = piece.pieces(WORD).filter(is_address).map(|word| word.start).collect();
            pair.pointers.extend(pointers);
            pair.watch.transition(piece, PageState::PROTECTED, PageState::Written);
            pair.watch.set_snapshot(piece, device);
        }
    }
}
