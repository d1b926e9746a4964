//! A range of addresses.

use std::fmt;

/// The addresses from `start` up to, not including, `end`, which is not less.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub const EVERYTHING: Self = Self { start: 0, end: usize::MAX };

    /// `None` if no object could be there.
    #[inline]
    pub fn new(start: usize, size: usize) -> Option<Self> {
        Some(Self { start, end: start.checked_add_signed(size.try_into().ok()?)? })
    }

    /// Cut short at the last address.
    #[inline]
    pub const fn sized(start: usize, size: usize) -> Self {
        Self { start, end: start.saturating_add(size) }
    }

    /// Empty if `end` comes before `start`.
    #[inline]
    pub fn between(start: usize, end: usize) -> Self {
        Self { start, end: end.max(start) }
    }

    /// The `size` bytes, aligned to that size, that hold `address`.
    #[inline]
    pub fn around(address: usize, size: usize) -> Self {
        Self::sized(address - address % size, size)
    }

    /// No bytes, at a place.
    #[inline]
    pub fn at(address: usize) -> Self {
        Self { start: address, end: address }
    }

    #[inline]
    pub fn size(self) -> usize {
        self.end - self.start
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn contains(self, address: usize) -> bool {
        self.start <= address && address < self.end
    }

    #[inline]
    pub fn covers(self, other: Self) -> bool {
        self.start <= other.start && other.end <= self.end
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        !self.clip(other).is_empty()
    }

    /// The part of `self` in `other`. Empty if the two do not meet.
    #[inline]
    pub fn clip(self, other: Self) -> Self {
        Self::between(self.start.max(other.start), self.end.min(other.end))
    }

    /// Its parts before and after `other`. Either may be empty.
    #[inline]
    pub fn without(self, other: Self) -> [Self; 2] {
        [Self { start: 0, end: other.start }, Self { start: other.end, end: usize::MAX }]
            .map(|side| self.clip(side))
    }

    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// `shift` wraps, and so may be negative.
    #[inline]
    pub fn moved(self, shift: usize) -> Self {
        Self::sized(self.start.wrapping_add(shift), self.size())
    }

    /// Its parts between the multiples of `size`.
    #[inline]
    pub fn pieces(self, size: usize) -> impl DoubleEndedIterator<Item = Self> {
        let end = if self.is_empty() { 0 } else { self.end.div_ceil(size) };
        (self.start / size..end).map(move |index| Self::sized(index * size, size).clip(self))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}..{:#x} ({} bytes)", self.start, self.end, self.size())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn span(start: usize, end: usize) -> Span {
        Span { start, end }
    }

    #[test]
    fn spans_that_only_touch_have_nothing_in_common() {
        assert_eq!(span(10, 20).clip(span(15, 30)), span(15, 20));
        assert!(!span(10, 20).meets(span(20, 30)));
        assert_eq!(span(10, 20).clip(span(25, 30)).size(), 0);
        assert_eq!(span(10, 20).without(span(12, 30)).map(Span::size), [2, 0]);
    }

    #[test]
    fn pieces_end_at_multiples() {
        assert_eq!(span(6, 17).pieces(8).collect::<Vec<_>>(), [span(6, 8), span(8, 16), span(16, 17)]);
        assert_eq!(Span::at(6).pieces(8).count(), 0);
    }
}
