//! Detects the host's writes to one variable. Each page is either protected, so that a write faults, or has a
//! snapshot, so that a comparison finds the change.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_trap::memory::{self, Protection};
use omptarget_trap::{PAGE, Paged, Span};

/// Each watch splits a memory mapping, and Linux allows a process about 65,000 of them.
const MAX_PROTECTING: usize = 4096;
/// Larger snapshots would take too much memory.
const MAX_UNWATCHED: usize = 1 << 30;

static PROTECTING: AtomicUsize = AtomicUsize::new(0);
static UNPROTECT_COUNT: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageState {
    /// It can never be protected.
    Unwatched,
    /// Unprotected, because the host has written to it or may have.
    Written,
    /// Unprotected for a download that overwrites all of it.
    Filling,
    ReadOnly,
    /// The device may have newer bytes.
    NoAccess,
}

impl PageState {
    pub const PROTECTED: &[Self] = &[Self::ReadOnly, Self::NoAccess];
}

pub struct Watch {
    pub bytes: Span,
    watchable: Span,
    pages: Vec<PageState>,
    /// The snapshots. For each unwatched or written page, the variable's bytes when the device last had them.
    before: BTreeMap<usize, Vec<u8>>,
    /// Whether a page gets a snapshot before it is made writable.
    pub takes_snapshots: bool,
    /// The buffers of system calls in progress. Their pages stay unprotected.
    pub busy: Vec<Span>,
}

impl Watch {
    /// A counter that grows whenever any page becomes more accessible.
    pub fn unprotect_count() -> usize {
        UNPROTECT_COUNT.load(Ordering::Acquire)
    }

    /// `None` if the memory cannot be read, or its snapshots would be too large.
    pub fn new(bytes: Span, watchable: Span) -> Option<Self> {
        let has_too_many_watches = PROTECTING.load(Ordering::Relaxed) >= MAX_PROTECTING;
        let watchable = if has_too_many_watches { Span::default() } else { watchable };
        (bytes.size().saturating_sub(watchable.size()) <= MAX_UNWATCHED).then_some(())?;
        let state = |piece: Span| {
            if watchable.contains(piece.start) { PageState::Filling } else { PageState::Unwatched }
        };
        let unwatched = bytes.pieces(PAGE).filter(|piece| !watchable.contains(piece.start));
        let before =
            unwatched.map(|piece| Some((piece.start, memory::peek(piece)?))).collect::<Option<_>>()?;
        let pages = bytes.pieces(PAGE).map(state).collect();
        let mut watch = Self { bytes, watchable, pages, before, takes_snapshots: true, busy: Vec::new() };
        PROTECTING.fetch_add((!watchable.is_empty()).into(), Ordering::Relaxed);
        watch.transition(bytes, &[PageState::Filling], PageState::ReadOnly);
        Some(watch)
    }

    fn indices(&self, span: Span) -> std::ops::Range<usize> {
        let all = self.bytes.outer_pages();
        let span = span.clip(all);
        if span.is_empty() {
            0..0
        } else {
            (span.start - all.start) / PAGE..(span.end - all.start).div_ceil(PAGE)
        }
    }

    pub fn page(&self, address: usize) -> PageState {
        self.pages[self.indices(Span::sized(address, 1))].first().copied().unwrap_or(PageState::Unwatched)
    }

    /// The runs of pages that `span` touches and that are in one of these states.
    pub fn runs(&self, span: Span, states: &[PageState]) -> Vec<Span> {
        let indices = self.indices(span);
        let (mut runs, mut start) = (Vec::new(), self.bytes.outer_pages().start + indices.start * PAGE);
        for run in self.pages[indices].chunk_by(|one, next| one == next) {
            runs.extend(states.contains(&run[0]).then_some(Span::sized(start, run.len() * PAGE)));
            start += run.len() * PAGE;
        }
        runs
    }

    /// The pages on which `span` covers all of the variable's bytes.
    pub fn covered_by(&self, span: Span) -> Span {
        let all = self.bytes.outer_pages();
        let start = if span.start <= self.bytes.start { all.start } else { span.start };
        Span::between(start, if span.end >= self.bytes.end { all.end } else { span.end }).inner_pages()
    }

    /// Changes the pages that `span` touches to state `to`, if they are in one of the states `from`.
    pub fn transition(&mut self, span: Span, from: &[PageState], to: PageState) {
        for run in self.runs(span, from) {
            let is_busy =
                to != PageState::Written && self.busy.iter().any(|busy| busy.outer_pages().meets(run));
            if (!is_busy || self.page(run.start) != PageState::Written) && !self.set(run, to) {
                // The process has too many memory mappings. Unprotecting the whole variable merges some.
                self.set(self.watchable, PageState::Written);
                return;
            }
        }
    }

    fn set(&mut self, run: Span, to: PageState) -> bool {
        // SAFETY: the pages hold only this variable, and the signal handler knows this watch.
        let protect = |protection: Protection| unsafe { protection.apply(run) }.is_ok();
        let pieces = run.clip(self.bytes).pieces(PAGE);
        if to == PageState::Written && self.takes_snapshots && protect(Protection::ReadOnly) {
            for piece in pieces {
                // SAFETY: the pages can be read.
                self.before.entry(piece.start).or_insert_with(|| unsafe { at(piece) }.to_vec());
            }
        }
        let protection = match to {
            PageState::NoAccess => Protection::NoAccess,
            PageState::ReadOnly => Protection::ReadOnly,
            _ => Protection::ReadWrite,
        };
        if !protect(protection) {
            return false;
        }
        if to != PageState::Written {
            let copied: Vec<_> = self.before.range(run.start..run.end).map(|(&start, _)| start).collect();
            copied.iter().for_each(|start| _ = self.before.remove(start));
        }
        UNPROTECT_COUNT.fetch_add((to != PageState::NoAccess).into(), Ordering::AcqRel);
        let indices = self.indices(run);
        self.pages[indices].fill(to);
        true
    }

    /// The current bytes of a part of one page. `None` if the page is inaccessible or unmapped.
    pub fn now(&self, piece: Span) -> Option<Cow<'_, [u8]>> {
        match self.page(piece.start) {
            PageState::NoAccess => None,
            PageState::Unwatched => memory::peek(piece).map(Cow::Owned),
            // SAFETY: the page can be read, and the watch ends before its memory is freed.
            _ => Some(Cow::Borrowed(unsafe { at(piece) })),
        }
    }

    /// The parts of `span` that have a snapshot, each with the snapshot's bytes.
    pub fn snapshots(&self, span: Span) -> impl Iterator<Item = (Span, &[u8])> {
        self.before.range(span.start / PAGE * PAGE..span.end).filter_map(move |(&start, bytes)| {
            let piece = Span::sized(start, bytes.len()).clip(span);
            (!piece.is_empty()).then(|| (piece, &bytes[piece.start - start..piece.end - start]))
        })
    }

    pub fn has_unwatched_pages(&self) -> bool {
        !self.watchable.covers(self.bytes)
    }

    pub fn snapshot_count(&self) -> usize {
        self.before.len()
    }

    /// Updates the snapshots in `span`, so that the host's changes there no longer count as newer.
    pub fn mark_synced(&mut self, span: Span) {
        for piece in self.snapshots(span).map(|(piece, _)| piece).collect::<Vec<_>>() {
            if let Some(now) = self.now(piece).map(Cow::into_owned) {
                self.set_snapshot(piece, &now);
            }
        }
    }

    /// Overwrites a part of one page's snapshot, if the page has one.
    pub fn set_snapshot(&mut self, piece: Span, bytes: &[u8]) {
        if let Some((start, before)) =
            self.before.range_mut(piece.start / PAGE * PAGE..=piece.start).next_back()
        {
            before[piece.start - start..piece.end - start].copy_from_slice(bytes);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if !self.watchable.is_empty() {
            self.takes_snapshots = false;
            self.set(self.watchable, PageState::Written);
            PROTECTING.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

/// # Safety
/// The bytes can be read.
unsafe fn at<'a>(span: Span) -> &'a [u8] {
    // SAFETY: the caller guarantees that the bytes are readable.
    unsafe { slice::from_raw_parts(span.start as _, span.size()) }
}
