//! The pages of one host variable. Each is either protected, so that a write is seen when it happens, or
//! has a copy of its earlier bytes, so that a change is seen by comparing.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_trap::memory::{self, Protection};
use omptarget_trap::{PAGE, Paged, Span};

/// Each watch splits a mapping of the kernel's, which allows a process some 65,000.
const MAX_PROTECTING: usize = 4096;
/// Copies of more than this would take too much memory.
const MAX_UNWATCHED: usize = 1 << 30;

static PROTECTING: AtomicUsize = AtomicUsize::new(0);
static UNPROTECT_COUNT: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageState {
    /// It can never be protected.
    Unwatched,
    /// Open, since the host has written to it or may have.
    Written,
    /// Open for a download that covers it.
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
    /// For each page that is unwatched or written, its part of `bytes` when the device last had them.
    before: BTreeMap<usize, Vec<u8>>,
    /// Whether a page that is opened for writing is copied first.
    pub takes_snapshots: bool,
    /// System calls are under way on these, so their pages stay open.
    pub busy: Vec<Span>,
}

impl Watch {
    /// Grows whenever any page becomes more accessible.
    pub fn unprotect_count() -> usize {
        UNPROTECT_COUNT.load(Ordering::Acquire)
    }

    /// `None` if the memory is not there.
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

    /// The pages on which `span` has all that is the variable's.
    pub fn covered_by(&self, span: Span) -> Span {
        let all = self.bytes.outer_pages();
        let start = if span.start <= self.bytes.start { all.start } else { span.start };
        Span::between(start, if span.end >= self.bytes.end { all.end } else { span.end }).inner_pages()
    }

    /// Changes the state of those pages that `span` touches and that are in one of the states `from`.
    pub fn transition(&mut self, span: Span, from: &[PageState], to: PageState) {
        for run in self.runs(span, from) {
            let is_busy =
                to != PageState::Written && self.busy.iter().any(|busy| busy.outer_pages().meets(run));
            if (!is_busy || self.page(run.start) != PageState::Written) && !self.set(run, to) {
                // The process has too many mappings. Opening all of the pages makes fewer.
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

    /// The bytes of a part of one page. `None` if it is closed, or no longer there.
    pub fn now(&self, piece: Span) -> Option<Cow<'_, [u8]>> {
        match self.page(piece.start) {
            PageState::NoAccess => None,
            PageState::Unwatched => memory::peek(piece).map(Cow::Owned),
            // SAFETY: the page can be read, and the watch ends before its memory is freed.
            _ => Some(Cow::Borrowed(unsafe { at(piece) })),
        }
    }

    /// The parts of `span` whose earlier bytes are kept, with those bytes.
    pub fn snapshots(&self, span: Span) -> impl Iterator<Item = (Span, &[u8])> {
        self.before.range(span.start / PAGE * PAGE..span.end).filter_map(move |(&start, bytes)| {
            let piece = Span::sized(start, bytes.len()).clip(span);
            (!piece.is_empty()).then(|| (piece, &bytes[piece.start - start..piece.end - start]))
        })
    }

    pub fn snapshot_count(&self) -> usize {
        self.before.len()
    }

    /// Takes what the host has in `span` as known to the device.
    pub fn mark_synced(&mut self, span: Span) {
        for piece in self.snapshots(span).map(|(piece, _)| piece).collect::<Vec<_>>() {
            if let Some(now) = self.now(piece).map(Cow::into_owned) {
                self.set_snapshot(piece, &now);
            }
        }
    }

    /// Sets the earlier bytes of a part of one page that has them.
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
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts(span.start as _, span.size()) }
}
