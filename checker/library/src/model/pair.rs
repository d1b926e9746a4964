//! A host variable and its device copy, and which of the two has newer bytes.
//!
//! Device writes are not tracked. If the copies differ where the host has not written, the device wrote
//! there.

use std::collections::{BTreeMap, BTreeSet};

use omptarget_notice::Origin;
use omptarget_trap::{PAGE, Span};
use omptarget_wire::ARENA;

use super::{PageState, Watch, Window, poison};

const POINTER: usize = size_of::<usize>();
/// How many regions a finding names as the possible writers.
const MAX_USERS: usize = 4;
/// Comparing more pages than this is slow. If that persists, they are compared before only one kernel in
/// `INTERVAL`.
const COSTLY_PAGES: usize = 256;
const INTERVAL: u32 = 16;

/// Device writes that `target update to` has replaced by the host's unchanged bytes.
#[derive(Clone, Copy)]
pub struct Overwrite {
    /// Some of the bytes.
    pub bytes: Span,
    pub site: Origin,
    pub writer: Origin,
}

/// All spans are host addresses.
pub struct Pair {
    pub watch: Watch,
    pub window: Window,
    /// Add this to a host address to get the device address.
    pub to_device: usize,
    pub origin: Origin,
    /// The addresses of pointers, whose values legally differ between the two copies.
    pub pointers: BTreeSet<usize>,
    /// The regions that received the variable since its last full copy, latest last.
    pub users: Vec<Origin>,
    /// The directive that copied poison to the host, if any.
    pub poison_copied_at: Option<Origin>,
    /// The directive that ended the mapping. The device copy is kept, to detect a later stale read on the
    /// host.
    pub unmapped_at: Option<Origin>,
    /// At that time, the host lacked bytes that the device had written.
    pub has_dropped_writes: bool,
    /// It gets `dropped-writes` if stepping ends while the host could still read those.
    pub is_advice_due: bool,
    /// It holds until the next kernel or copy, or until the host writes.
    pub overwrite: Option<Overwrite>,
    /// The host's faults since the last kernel.
    pub faults: u32,
    /// How many kernels in a row needed a costly comparison. An upload resets it.
    pub costly_launches: u32,
    most_costly_launches: u32,
    /// The program may have written to the device copy directly.
    pub is_exposed: bool,
    /// Whether any kernel has had it as an argument.
    is_an_argument: bool,
}

impl Pair {
    pub fn new(watch: Watch, window: Window, address: usize, origin: Origin) -> Self {
        let (to_device, pointers, users) =
            (address.wrapping_sub(watch.bytes.start), BTreeSet::new(), Vec::new());
        let (poison_copied_at, unmapped_at, faults, costly_launches, is_exposed, is_an_argument) =
            Default::default();
        Self {
            watch,
            window,
            to_device,
            origin,
            pointers,
            users,
            poison_copied_at,
            unmapped_at,
            has_dropped_writes: false,
            is_advice_due: false,
            overwrite: None,
            faults,
            costly_launches,
            most_costly_launches: 0,
            is_exposed,
            is_an_argument,
        }
    }

    pub fn to_host(&self, device: Span) -> Span {
        device.moved(self.to_device.wrapping_neg()).clip(self.watch.bytes)
    }

    pub fn on_device<'a>(&self, span: Span) -> &'a [u8] {
        self.window.get(span.moved(self.to_device))
    }

    /// Records a region that may have written the variable. If the variable has never been a kernel argument,
    /// kernels reach it indirectly, so every region counts.
    pub fn note_user(&mut self, site: Origin, is_an_argument: bool) {
        self.overwrite = None;
        if is_an_argument && !std::mem::replace(&mut self.is_an_argument, true) {
            self.users.clear();
        }
        if is_an_argument != self.is_an_argument {
            return;
        }
        self.users.retain(|&user| user != site);
        self.users.drain(..self.users.len().saturating_sub(MAX_USERS - 1));
        self.users.push(site);
    }

    /// Attached pointers are not the only ones: programs also store device addresses in a device copy by
    /// hand.
    fn is_pointer(&self, address: usize) -> bool {
        let word = self.on_device(Span::around(address, POINTER).clip(self.watch.bytes));
        self.pointers.range(address.saturating_sub(POINTER - 1)..=address).next().is_some()
            || word.try_into().is_ok_and(|word| ARENA.contains(usize::from_ne_bytes(word)))
    }

    /// Offers `is_wanted` each byte of `piece` at which the copies differ and that is not in a pointer, and returns the
    /// address of the first that it takes. It gets the byte's index and its device value.
    fn find_difference(
        &self,
        piece: Span,
        host: &[u8],
        mut is_wanted: impl FnMut(usize, u8) -> bool,
    ) -> Option<usize> {
        let device = Some(self.on_device(piece)).filter(|&device| device != host)?;
        let mut different = (0..host.len()).filter(|&index| host[index] != device[index]);
        let index =
            different.find(|&index| !self.is_pointer(piece.start + index) && is_wanted(index, device[index]));
        index.map(|index| piece.start + index)
    }

    fn is_poison(&self, address: usize, device: u8) -> bool {
        device == poison::at(address.wrapping_add(self.to_device))
    }

    /// The first byte that the host has changed, and that the device does not have.
    pub fn first_newer_on_host(&self, span: Span) -> Option<usize> {
        self.watch.snapshots(span).find_map(|(piece, before)| {
            let now = self.watch.now(piece).filter(|now| **now != *before)?;
            self.find_difference(piece, &now, |index, device| {
                // The program can write to an exposed copy directly, and may have done so after it changed
                // the host copy.
                let may_be_later = self.is_exposed
                    && device != before[index]
                    && !self.is_poison(piece.start + index, device);
                now[index] != before[index] && !may_be_later
            })
        })
    }

    pub fn is_newer_on_host(&self, span: Span) -> bool {
        self.first_newer_on_host(span).is_some()
    }

    /// Offers `is_wanted` the address of each byte that the device has written and the host lacks, on the pages in
    /// this state. Returns the first that it takes.
    pub fn find_newer_on_device(
        &self,
        span: Span,
        state: PageState,
        mut is_wanted: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        // A number that the host has changed may keep some of its bytes, so whole words are compared.
        let words =
            Span::between(span.start / POINTER * POINTER, span.end.div_ceil(POINTER).saturating_mul(POINTER));
        let pieces = words.clip(self.watch.bytes).pieces(PAGE);
        pieces.filter(|piece| self.watch.page(piece.start) == state).find_map(|piece| {
            let now = self.watch.now(piece)?;
            let before = self.watch.snapshots(piece).next().map_or(&*now, |(_, before)| before);
            self.find_difference(piece, &now, |index, device| {
                let address = piece.start + index;
                let word = Span::around(address, POINTER).clip(piece);
                let word = word.start - piece.start..word.end - piece.start;
                span.contains(address)
                    && !self.is_poison(address, device)
                    && now[word.clone()] == before[word]
                    && is_wanted(address)
            })
        })
    }

    pub fn is_newer_on_device(&self, span: Span, state: PageState) -> bool {
        self.find_newer_on_device(span, state, |_| true).is_some()
    }

    /// Records that the host writes these unprotected bytes, perhaps with the values that they had.
    pub fn note_host_write(&mut self, bytes: Span) {
        self.overwrite = None;
        for piece in bytes.clip(self.watch.bytes).pieces(PAGE) {
            self.watch.set_snapshot(piece, self.on_device(piece));
        }
    }

    /// Whether all of `span`, which is in one readable page, is poison that was copied from the device.
    pub fn is_copied_poison(&self, span: Span) -> bool {
        let (object, device) = (self.watch.bytes.moved(self.to_device), span.moved(self.to_device));
        self.poison_copied_at.is_some()
            && poison::covers(self.window, object, device)
            && self.watch.now(span).is_some_and(|now| *now == *self.on_device(span))
    }

    /// Whether the host could read something wrong on those of these pages that are in this state.
    pub fn has_bad_bytes(&self, pages: Span, state: PageState) -> bool {
        let (object, device) = (self.watch.bytes.moved(self.to_device), pages.moved(self.to_device));
        self.overwrite.is_some_and(|overwrite| overwrite.bytes.meets(pages))
            || self.is_newer_on_device(pages, state)
            || self.poison_copied_at.is_some() && poison::is_in(self.window, object, device)
    }

    /// Portable programs ask in this way whether a device shares the host's memory:
    ///
    /// ```c
    /// int is_shared = 0;
    /// #pragma omp target map(to: is_shared)
    /// is_shared = 1;
    /// ```
    pub fn is_probe_for_shared_memory(&self) -> bool {
        let bytes = self.watch.bytes;
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
        self.unmapped_at.is_some()
            && bytes.size() <= size_of::<i32>()
            && self.watch.now(bytes).is_some_and(|host| number(&host) + 1 == number(self.on_device(bytes)))
    }

    /// Protects the written pages on which the two copies agree again.
    pub fn reconcile(&mut self) {
        let agrees =
            |pair: &Self, piece| pair.watch.now(piece).is_some_and(|now| *now == *pair.on_device(piece));
        let written = self.watch.snapshots(self.watch.bytes).map(|(piece, _)| piece);
        let written = written.filter(|piece| self.watch.page(piece.start) == PageState::Written);
        let mut runs = Vec::<Span>::new();
        for piece in written.filter(|&piece| agrees(self, piece)) {
            match runs.last_mut().filter(|run| run.end == piece.start) {
                Some(run) => run.end = piece.end,
                None => runs.push(piece),
            }
        }
        for run in runs {
            self.watch.transition(run, &[PageState::Written], PageState::ReadOnly);
            // Another thread may have written in between.
            if !run.pieces(PAGE).all(|piece| agrees(self, piece)) {
                self.watch.transition(run, &[PageState::ReadOnly], PageState::Written);
            }
        }
    }

    /// Whether to look for host changes before this kernel. If that stays costly, only some kernels are
    /// checked, and only for changes since just before the previous kernel.
    pub fn is_due_for_comparing(&mut self) -> bool {
        self.costly_launches =
            if self.watch.snapshot_count() > COSTLY_PAGES { self.costly_launches + 1 } else { 0 };
        self.most_costly_launches = self.most_costly_launches.max(self.costly_launches);
        match self.costly_launches % INTERVAL {
            _ if self.costly_launches <= INTERVAL => return true,
            1 => return true,
            0 => self.watch.mark_synced(self.watch.bytes),
            _ => {}
        }
        false
    }

    pub fn is_always_compared(&self) -> bool {
        self.most_costly_launches <= INTERVAL
    }

    /// Call this after the device copy may have been written, so that the host's next access faults.
    pub fn revoke_host_access(&mut self) {
        self.faults = 0;
        self.watch.transition(self.watch.bytes, &[PageState::ReadOnly], PageState::NoAccess);
    }
}

/// By host address. No two overlap.
#[derive(Default)]
pub struct Pairs(BTreeMap<usize, Pair>);

impl Pairs {
    pub fn insert(&mut self, pair: Pair) {
        self.0.insert(pair.watch.bytes.start, pair);
    }

    pub fn get(&mut self, start: usize) -> Option<&mut Pair> {
        self.0.get_mut(&start)
    }

    pub fn remove(&mut self, start: usize) -> Option<Pair> {
        self.0.remove(&start)
    }

    pub fn overlapping(&mut self, span: Span) -> impl Iterator<Item = &mut Pair> {
        let earlier = self.0.range_mut(..span.end).rev().map(|(_, pair)| pair);
        earlier.take_while(move |pair| pair.watch.bytes.meets(span))
    }

    /// The pair that is still mapped, and maps address `host` to address `device`.
    pub fn between(&mut self, host: usize, device: usize) -> Option<&mut Pair> {
        let pair = self.overlapping(Span::sized(host, 1)).next();
        pair.filter(|pair| pair.unmapped_at.is_none() && host.wrapping_add(pair.to_device) == device)
    }
}
