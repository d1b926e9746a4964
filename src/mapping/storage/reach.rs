//! The bounds of all extended address ranges (OpenMP 5.2, 5.8.6), so that a pointer outside them needs no search.
//!
//! ```c
//! #pragma omp target enter data map(to: p[10:5])   // p is not in the mapping, but still belongs to it
//! ```

use crate::support::Span;
use crate::support::sync::atomic::{AtomicUsize, Ordering};

/// Encloses every address that has ever lain between a mapping and its base.
#[derive(Default)]
pub struct ExtendedRanges {
    before_mappings: Hull,
    after_mappings: Hull,
}

/// The least and the greatest address.
struct Hull([AtomicUsize; 2]);

impl Default for Hull {
    fn default() -> Self {
        Self([AtomicUsize::new(usize::MAX), AtomicUsize::new(0)])
    }
}

impl Hull {
    #[inline]
    fn contains(&self, address: usize) -> bool {
        self.0[0].load(Ordering::Relaxed) <= address && address <= self.0[1].load(Ordering::Relaxed)
    }

    #[inline]
    fn include(&self, least: usize, greatest: usize) {
        if !(self.contains(least) && self.contains(greatest)) {
            self.0[0].fetch_min(least, Ordering::Relaxed);
            self.0[1].fetch_max(greatest, Ordering::Relaxed);
        }
    }
}

impl ExtendedRanges {
    /// `base` lies outside `host`.
    #[inline]
    pub fn include(&self, host: Span, base: usize) {
        if base < host.start {
            self.before_mappings.include(base, host.start);
        } else {
            self.after_mappings.include(host.end, base);
        }
    }

    /// Whether the address may belong to a mapping above it.
    #[inline]
    pub fn may_precede(&self, address: usize) -> bool {
        self.before_mappings.contains(address)
    }

    /// Whether it may belong to one below it.
    #[inline]
    pub fn may_follow(&self, address: usize) -> bool {
        self.after_mappings.contains(address)
    }
}
