//! Presents a job. The text and the page take their words and figures from `tables` and `words`.

pub mod page;
mod tables;
pub mod text;
pub mod trace;
mod words;

/// How many of each are shown. The rest are counted.
#[derive(Clone, Copy)]
pub struct Limits {
    lines: usize,
    variables: usize,
    /// Findings, notes, and places where processes stopped.
    items: usize,
}

impl Limits {
    pub const SCREEN: Self = Self { lines: 8, variables: 2, items: 4 };
    pub const NONE: Self = Self { lines: usize::MAX, variables: usize::MAX, items: usize::MAX };
    const PAGE: Self = Self { lines: 200, variables: 4, items: 100 };
}

/// Gives the first `limit` items, and the rest.
fn split<T>(items: &[T], limit: usize) -> (&[T], &[T]) {
    items.split_at(limit.min(items.len()))
}
