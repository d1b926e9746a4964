//! A range of addresses.

use std::fmt;

/// The addresses from `start` up to, not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

    /// The part of `self` in `other`, which it must meet.
    #[inline]
    pub fn clip(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    #[inline]
    pub fn hull(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

/// Spreads addresses, however they are aligned, over `count` places. `count` is a power of two.
#[inline(always)]
pub fn hash_of(address: usize, count: usize) -> usize {
    ((address as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - count.ilog2())) as usize
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}..{:#x} ({} bytes)", self.start, self.end, self.size())
    }
}
