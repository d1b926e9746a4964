//! What the rules have decided for one construct.

use omptarget_plugin::StridedCopy;
use omptarget_plugin::batch::{Op, Route};

use super::entry::{Entry, Marks};
use super::error::Overrun;
use super::view::{EntryId, View};
use crate::support::Span;

/// Where a claim turned out to be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Resolved {
    pub shift: usize,
    /// The start of its entry.
    pub anchor: usize,
}

/// An entry that is kept for a copy made without the lock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reservation {
    pub start: usize,
    /// Hidden from other threads, and not only kept from removal.
    pub is_exclusive: bool,
}

/// Reusable, so that a construct allocates nothing once its vectors have grown.
#[derive(Debug, Default)]
pub struct Plan {
    /// For each claim, after `enter`.
    pub(super) resolved: Vec<Option<Resolved>>,
    /// Each claim's entry, while the table is locked.
    pub(super) found: Vec<Option<EntryId>>,
    /// For each pointer to attach, its entry and its pointee's.
    pub(super) links: Vec<(usize, EntryId, Option<EntryId>)>,
    /// The parts of claims that may have to be copied.
    pub(super) pieces: Vec<(usize, EntryId)>,
    /// Every entry that has marks.
    pub(super) touched: Vec<EntryId>,
    pub(super) reservations: Vec<Reservation>,
    pub(super) ops: Vec<Op>,
    pub(super) strided: Vec<(Route, StridedCopy)>,
    pub(super) bytes: usize,
    pub(super) overrun: Option<Overrun>,
    /// False where `present` cannot fail: in shared memory, and at the end of a `target` region.
    pub(super) checks_presence: bool,
}

impl Plan {
    /// Forgets an earlier attempt, but not `resolved`, which outlasts a region.
    #[inline]
    pub(super) fn restart(&mut self) {
        self.found.clear();
        self.links.clear();
        self.pieces.clear();
        self.touched.clear();
        self.ops.clear();
        self.strided.clear();
        self.overrun = None;
        self.bytes = 0;
    }

    /// The device's version of an address in or near a claim of the last `enter`. `None` if that is not mapped.
    #[inline]
    pub fn translate(&self, claim: usize, host: usize) -> Option<usize> {
        self.resolved[claim].map(|resolved| host.wrapping_add(resolved.shift))
    }

    /// The first copy of the last construct that reached beyond its mapping.
    #[inline]
    pub fn overrun(&self) -> Option<&Overrun> {
        self.overrun.as_ref()
    }

    #[inline]
    pub(super) fn mark(&mut self, view: &mut View, id: EntryId, marks: Marks) {
        let entry = &mut view[id];
        if entry.marks.is_empty() {
            self.touched.push(id);
        }
        entry.marks |= marks;
    }

    /// Copies the part of `span` that is in the entry, but no attached pointer (OpenMP 5.2, 5.8.3).
    #[inline]
    pub(super) fn copy(&mut self, view: &mut View, id: EntryId, span: Span, route: Route) {
        let entry = &view[id];
        if !entry.has_own_bytes() {
            return;
        }
        let mut rest = span.clip(entry.host);
        if let Some(attachments) = &entry.attachments {
            let at = attachments.seek(rest.start);
            for (start, pointer) in attachments.before(at).into_iter().chain(attachments.iter_after(at)) {
                if start >= rest.end {
                    break;
                }
                self.copy_bytes(entry, Span { start: rest.start, end: start }, route);
                rest.start = rest.start.max(start + pointer.size);
            }
        }
        self.copy_bytes(entry, rest, route);
        self.mark(view, id, Marks::COPIED);
    }

    #[inline]
    pub(super) fn copy_bytes(&mut self, entry: &Entry, span: Span, route: Route) {
        if span.start < span.end {
            let (host, device, size) = (span.start, entry.on_device(span.start), span.size());
            let (destination, source) = if route == Route::Upload { (device, host) } else { (host, device) };
            self.ops.push(Op::Copy { route, destination, source, size });
            self.bytes = self.bytes.saturating_add(size);
        }
    }
}
