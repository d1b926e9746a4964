//! Remembers ranges in which a shard has no entries, so that mapping there again needs no search.

use std::cell::Cell;

use crate::support::{Span, hash_of};

const PLACES: usize = 64;
/// The addresses of one page share a place.
const PAGE_BITS: u32 = 12;

pub struct Gaps {
    /// Each is valid only while its number equals `version`.
    known: [Cell<(Span, u64)>; PLACES],
    version: u64,
    /// Encloses the valid ones.
    hull: Cell<Option<Span>>,
}

impl Gaps {
    pub fn new() -> Self {
        Self { known: std::array::from_fn(|_| Cell::default()), version: 0, hull: Cell::new(None) }
    }

    #[inline]
    fn place(&self, address: usize) -> &Cell<(Span, u64)> {
        &self.known[hash_of(address >> PAGE_BITS, PLACES)]
    }

    #[inline]
    pub fn hold(&self, span: Span) -> bool {
        let (gap, version) = self.place(span.start).get();
        version == self.version && gap.contains(span.start) && span.end <= gap.end
    }

    #[inline]
    pub fn remember(&self, address: usize, gap: Span) {
        self.place(address).set((gap, self.version));
        self.hull.set(Some(self.hull.get().map_or(gap, |hull| hull.hull(gap))));
    }

    /// `span` is no longer free.
    #[inline]
    pub fn forget(&mut self, span: Span) {
        if self.hull.get_mut().take_if(|hull| hull.meets(span)).is_some() {
            self.version += 1;
        }
    }
}
