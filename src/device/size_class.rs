//! The sizes and alignments of device memory.

use omptarget_plugin::abi::{MemoryKind, Request};

use crate::mapping::Original;

/// No fundamental type needs more.
const MALLOC_ALIGNMENT: usize = 16;
const LINE: usize = 64;
const PAGE: usize = 4096;
/// Blocks up to this size are powers of two.
pub const SMALL: usize = 1024;
const SMALL_CLASSES: usize = (SMALL / LINE).ilog2() as usize + 1;
/// Larger ones come in 16 sizes for each doubling up to a page, and then in 8. So at most an eighth is wasted.
const STEPS: u32 = 4;
/// More than there can be.
pub const CLASSES: usize = (usize::BITS as usize) << STEPS;
/// Blocks are cut from chunks of at most this size, and 64 blocks.
const CHUNK: usize = 256 << 10;
/// Smaller chunks may be cut from slabs of this size. It is no larger, because one block in use keeps its whole slab.
pub const SLAB: usize = 64 << 10;
/// How many classes, from the smallest, have chunks that fit in a slab several times.
pub const SLAB_CLASSES: usize = (SLAB / (LINE * u64::BITS as usize)).ilog2() as usize;

/// The largest power of two, from 64 up to a page, that divides `value`.
#[inline]
fn alignment_of(value: usize) -> usize {
    ((value.wrapping_sub(1) & !value & (PAGE - 1)) | (LINE - 1)) + 1
}

/// A device copy starts `copy_offset` bytes after a multiple of this: 64, or a larger power of two that divides both
/// the host's address and the size, as the alignment of any type does.
#[inline]
fn copy_alignment(host: Original) -> usize {
    alignment_of(host.span.start | host.span.size())
}

/// Where a device copy starts in a block of its own. If it needs a larger alignment, so does the block's size.
///
/// ```c
/// #pragma omp target map(a[0:n])      // an array from `malloc` starts a cache line, as with stock on a GPU
/// #pragma omp target map(s.b, s.c)    // a part keeps its place in the line, so that `s` stays aligned
/// ```
#[inline]
pub fn copy_offset(Original { span, base }: Original) -> usize {
    span.start % if span.start == base { MALLOC_ALIGNMENT } else { LINE }
}

/// Places device copies one after another in a block, each with its `copy_alignment`.
#[derive(Default)]
pub struct Layout {
    end: usize,
    /// One less than the largest alignment.
    mask: usize,
}

impl Layout {
    /// The offset of the next copy.
    #[inline]
    pub fn place(&mut self, host: Original) -> usize {
        let mask = copy_alignment(host) - 1;
        let offset = self.end.saturating_add(copy_offset(host).wrapping_sub(self.end) & mask);
        (self.end, self.mask) = (offset.saturating_add(host.span.size()), self.mask | mask);
        offset
    }

    /// The size of a block that is aligned for all the copies.
    #[inline]
    pub fn size(&self) -> usize {
        self.end.saturating_add(self.mask) & !self.mask
    }
}

/// Blocks of one size. Each has the `alignment_of` that size, which is at least that of any size in the class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeClass {
    pub index: usize,
    pub size: usize,
}

impl SizeClass {
    /// `size` is at most `isize::MAX`.
    #[inline]
    pub fn of(size: usize) -> Self {
        if size <= SMALL {
            let index = ((size.saturating_sub(1) | (LINE - 1)).ilog2() + 1 - LINE.ilog2()) as usize;
            return Self { index, size: LINE << index };
        }
        let doubling = (size - 1).ilog2();
        let size = size.next_multiple_of(1 << (doubling - STEPS + u32::from(size > PAGE)));
        let step = (size - 1 - (1 << doubling)) >> (doubling - STEPS);
        Self { index: SMALL_CLASSES + (((doubling - SMALL.ilog2()) as usize) << STEPS) + step, size }
    }

    fn alignment(self) -> usize {
        alignment_of(self.size)
    }

    fn chunk_size(self) -> usize {
        (CHUNK / self.size).clamp(1, u64::BITS as usize) * self.size
    }

    /// The class of this class's slabs, if it has any. Its blocks are chunks. Its index is one that `of` never gives.
    pub fn of_slab(self) -> Option<Self> {
        (self.index < SLAB_CLASSES).then(|| Self { index: CLASSES - 1 - self.index, size: self.chunk_size() })
    }
}

/// What an allocation from the plugin is for.
#[derive(Clone, Copy)]
pub enum Shape {
    /// One block, with nothing rounded up. It is not kept when it is freed.
    Exact(MemoryKind, usize),
    /// Blocks of this class.
    Chunk(SizeClass),
    /// Chunks of this small class.
    Slab(SizeClass),
}

impl Shape {
    pub fn request(self) -> Request {
        let (kind, size, alignment) = match self {
            Self::Exact(kind, size) => (kind, size, size.clamp(LINE, PAGE).next_power_of_two()),
            Self::Chunk(class) => (MemoryKind::Device, class.chunk_size(), class.alignment()),
            Self::Slab(class) => (MemoryKind::Device, SLAB, class.alignment()),
        };
        Request { kind, size, alignment }
    }

    pub fn class(self) -> Option<SizeClass> {
        match self {
            Self::Exact(..) => None,
            Self::Chunk(class) | Self::Slab(class) => Some(class),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::Span;

    #[test]
    fn classes_fit_tightly_and_each_has_one_index() {
        let mut previous = SizeClass::of(1);
        for size in (1..70_000).chain((17..60).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1])) {
            let class = SizeClass::of(size);
            assert!(
                size <= class.size
                    && class.size - size < (size / 8 + 1).max(if size > SMALL { 0 } else { 512 }),
                "{size}"
            );
            assert!(class.alignment() >= alignment_of(size), "{size}");
            assert_eq!(class.index.cmp(&previous.index), class.size.cmp(&previous.size), "{size}");
            previous = class;
        }
    }

    #[test]
    fn alignment_follows_the_size_and_the_address() {
        let alignment =
            |start, size| copy_alignment(Original { span: Span { start, end: start + size }, base: start });
        assert_eq!(
            [0, 1, 96, 128, 384, 1 << 20].map(|size| alignment(0, size)),
            [PAGE, 64, 64, 128, 128, PAGE]
        );
        assert_eq!([16, 512, 1 << 20].map(|start| alignment(start, PAGE)), [64, 512, PAGE]);
    }
}
