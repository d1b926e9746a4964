//! The sizes and alignments of device memory.

use crate::support::Span;

pub const LINE: usize = 64;
pub const PAGE: usize = 4096;
/// Blocks up to a page are powers of two.
const SMALL_CLASSES: usize = (PAGE / LINE).ilog2() as usize + 1;
/// Larger ones come in 8 sizes for each doubling, so at most an eighth is wasted.
const STEPS: u32 = 3;
/// More than there can be.
pub const CLASSES: usize = (usize::BITS as usize) << STEPS;

/// A device copy's address equals the host's modulo this: 64, or a larger power of two, up to a
/// page, that divides the size. That keeps any type's alignment, and that of vector loops.
#[inline]
pub fn copy_alignment(host: Span) -> usize {
    let size = host.size();
    ((size.wrapping_sub(1) & !size & (PAGE - 1)) | (LINE - 1)) + 1
}

/// Places device copies one after another in a block, each with its `copy_alignment`.
#[derive(Default)]
pub struct Layout {
    pub size: usize,
}

impl Layout {
    /// The offset of the next copy.
    #[inline]
    pub fn place(&mut self, host: Span) -> usize {
        let offset =
            self.size.saturating_add(host.start.wrapping_sub(self.size) & (copy_alignment(host) - 1));
        self.size = offset.saturating_add(host.size());
        offset
    }
}

/// Blocks of one size. Each is aligned to its size, or to a page if that is less.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeClass {
    pub index: usize,
    pub size: usize,
}

impl SizeClass {
    /// `size` is at most `isize::MAX`.
    #[inline]
    pub fn of(size: usize) -> Self {
        if size <= PAGE {
            let index = ((size.saturating_sub(1) | (LINE - 1)).ilog2() + 1 - LINE.ilog2()) as usize;
            return Self { index, size: LINE << index };
        }
        let doubling = (size - 1).ilog2();
        let size = size.next_multiple_of(PAGE.max(1 << (doubling - STEPS)));
        let step = (size - 1 - (1 << doubling)) >> (doubling - STEPS);
        Self { index: SMALL_CLASSES + (((doubling - PAGE.ilog2()) as usize) << STEPS) + step, size }
    }

    #[inline]
    pub fn is_small(self) -> bool {
        self.size <= PAGE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_fit_tightly_and_each_has_one_index() {
        let mut previous = SizeClass::of(1);
        for size in (1..70_000).chain((17..60).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1])) {
            let class = SizeClass::of(size);
            assert!(size <= class.size && class.size - size < PAGE.max(size / 8 + 1), "{size}");
            assert_eq!(class.index.cmp(&previous.index), class.size.cmp(&previous.size), "{size}");
            previous = class;
        }
    }

    #[test]
    fn alignment_follows_the_size() {
        let alignment = |size| copy_alignment(Span { start: 0, end: size });
        assert_eq!([0, 1, 96, 128, 384, 1 << 20].map(alignment), [PAGE, 64, 64, 128, 128, PAGE]);
    }
}
