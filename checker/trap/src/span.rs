//! A range of addresses, and the pages that it lies on.

use serde::{Deserialize, Serialize};

pub const PAGE: usize = 4096;

/// From `start` up to, not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub const fn sized(start: usize, size: usize) -> Self {
        Self { start, end: start.saturating_add(size) }
    }

    /// The `size` bytes, aligned to that size, that hold `address`.
    pub const fn around(address: usize, size: usize) -> Self {
        Self::sized(address - address % size, size)
    }

    pub const fn size(self) -> usize {
        self.end.saturating_sub(self.start)
    }

    pub fn is_empty(self) -> bool {
        self.size() == 0
    }

    pub fn has(self, address: usize) -> bool {
        (self.start..self.end).contains(&address)
    }

    pub fn includes(self, other: Self) -> bool {
        self.common(other) == other
    }

    pub fn meets(self, other: Self) -> bool {
        !self.common(other).is_empty()
    }

    /// Empty if the two do not meet.
    pub fn common(self, other: Self) -> Self {
        let start = self.start.max(other.start);
        Self { start, end: self.end.min(other.end).max(start) }
    }

    /// Its parts before and after `other`. Either may be empty.
    pub fn without(self, other: Self) -> [Self; 2] {
        [Self { start: 0, end: other.start }, Self { start: other.end, end: usize::MAX }]
            .map(|side| self.common(side))
    }

    /// `shift` wraps, and so may be negative.
    pub fn moved(self, shift: usize) -> Self {
        Self::sized(self.start.wrapping_add(shift), self.size())
    }

    /// The pages that it touches.
    pub fn outer_pages(self) -> Self {
        Self { start: self.start / PAGE * PAGE, end: self.end.div_ceil(PAGE).saturating_mul(PAGE) }
    }

    /// The pages that it fills.
    pub fn inner_pages(self) -> Self {
        let start = self.start.next_multiple_of(PAGE);
        Self { start, end: (self.end / PAGE * PAGE).max(start) }
    }

    /// Its parts between the multiples of `size`.
    pub fn pieces(self, size: usize) -> impl DoubleEndedIterator<Item = Self> {
        let end = if self.is_empty() { 0 } else { self.end.div_ceil(size) };
        (self.start / size..end).map(move |index| Self::sized(index * size, size).common(self))
    }
}
