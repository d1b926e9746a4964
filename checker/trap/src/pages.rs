//! The pages that a span lies on.

use crate::Span;

pub const PAGE: usize = 4096;

pub trait Paged {
    /// The pages that it touches.
    fn outer_pages(self) -> Self;
    /// The pages that it fills.
    fn inner_pages(self) -> Self;
}

impl Paged for Span {
    fn outer_pages(self) -> Self {
        Self { start: self.start / PAGE * PAGE, end: self.end.div_ceil(PAGE).saturating_mul(PAGE) }
    }

    fn inner_pages(self) -> Self {
        Self::between(self.start.next_multiple_of(PAGE), self.end / PAGE * PAGE)
    }
}
