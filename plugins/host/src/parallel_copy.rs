//! Splits a very large copy among a few threads. One core cannot saturate the memory bus, and the page faults
//! of a new block slow it down further.

use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_plugin::pages::{self, Use};
use omptarget_plugin::{nontemporal_copy, threads};

const MAX_HELPERS: usize = 3;
/// Threads take pieces on demand, so a thread that starts late delays nobody.
const PIECE: usize = 2 << 20;
/// This much is copied first, to see whether the copy causes page faults.
const PROBE: usize = 256 << 10;

/// # Safety
/// Both ranges are valid. They may overlap.
#[inline(never)]
pub unsafe fn copy(destination: usize, source: usize, size: usize) {
    if destination.abs_diff(source) < size || size <= PROBE {
        // SAFETY: both ranges are valid, and this copy allows overlap.
        return unsafe { nontemporal_copy::copy(destination, source, size) };
    }
    let faults = pages::faults();
    // SAFETY: both ranges are valid, and longer than `PROBE`.
    unsafe { nontemporal_copy::copy(destination, source, PROBE) };
    let mut lacks_pages = pages::faults() > faults + 1;
    if lacks_pages && pages::is_resident(destination + size / 2) {
        // Each copy-on-write fault interrupts all other running threads, so take these faults before starting
        // any.
        pages::populate(destination, size, Use::Write);
        lacks_pages = false;
    }
    let taken = AtomicUsize::new(PROBE);
    // A thread or a rank that is bound to one core gets no helpers.
    threads::run_with_helpers(threads::cores().saturating_sub(1).min(MAX_HELPERS), &|| {
        while let start = taken.fetch_add(PIECE, Ordering::Relaxed)
            && start < size
        {
            let (destination, source, size) = (destination + start, source + start, PIECE.min(size - start));
            if lacks_pages {
                pages::populate(source, size, Use::Read);
                pages::populate(destination, size, Use::Write);
            }
            // SAFETY: both ranges are valid and do not overlap, and each piece goes to one thread.
            unsafe { nontemporal_copy::copy(destination, source, size) };
        }
    });
}

#[cfg(test)]
mod tests {
    use super::PIECE;

    #[test]
    fn copies_exactly_whether_or_not_the_ranges_overlap() {
        let size = 3 * PIECE + 77;
        for (to, from) in [(size + 9, 1), (PIECE + 1, 0), (3, PIECE)] {
            let mut bytes: Vec<u8> = (0..2 * size + 64).map(|index| (index % 251) as u8).collect();
            let mut expected = bytes.clone();
            expected.copy_within(from..from + size, to);
            let start = bytes.as_mut_ptr() as usize;
            // SAFETY: both ranges lie in `bytes`.
            unsafe { super::copy(start + to, start + from, size) };
            assert!(bytes == expected, "from {from} to {to}");
        }
    }
}
