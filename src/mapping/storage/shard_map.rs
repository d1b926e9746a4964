//! Decides which shard owns which addresses.
//!
//! A thread owns the ranges that it has worked on, and every other address goes to the nearest owned range. So a
//! thread that moves through its data soon owns all of it, and takes nothing that another thread has worked on.

use crate::support::Span;

/// The most ranges that one construct can add. Those that lie closest together are joined.
const MAX_RANGES_AT_ONCE: usize = 32;

/// A range, and the shard that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShardRange {
    pub span: Span,
    pub shard: u8,
}

#[derive(Default)]
pub struct OwnedRanges {
    /// In address order, without overlaps.
    ranges: Vec<ShardRange>,
}

impl OwnedRanges {
    pub fn len(&self) -> usize {
        self.ranges.len()
    }

    /// Gives ranges that are not empty to `shard`, in place of any that they overlap.
    pub fn add(&mut self, spans: Vec<Span>, shard: u8) {
        for span in clusters(spans) {
            let first = self.ranges.partition_point(|range| range.span.end <= span.start);
            let end = self.ranges.partition_point(|range| range.span.start < span.end);
            self.ranges.splice(first..end, [ShardRange { span, shard }]);
        }
    }

    /// Divides the whole address space, in order. `border` gives the nearest address at or below its argument that
    /// does not cut an entry.
    pub fn shard_map(&self, border: impl Fn(usize) -> usize) -> Vec<ShardRange> {
        let first = self.ranges.first().map_or(0, |range| range.shard);
        let mut shard_map = vec![ShardRange { span: Span::EVERYTHING, shard: first }];
        for pair in self.ranges.windows(2).filter(|pair| pair[0].shard != pair[1].shard) {
            let start = border(pair[0].span.end.midpoint(pair[1].span.start));
            shard_map.last_mut().expect("it starts with one").span.end = start;
            shard_map.push(ShardRange { span: Span { start, end: usize::MAX }, shard: pair[1].shard });
        }
        shard_map.retain(|range| !range.span.is_empty());
        shard_map.dedup_by(|upper, lower| {
            let joins = upper.shard == lower.shard;
            if joins {
                lower.span.end = upper.span.end;
            }
            joins
        });
        shard_map
    }
}

/// Covers `spans` with a few ranges.
fn clusters(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_unstable_by_key(|span| span.start);
    for gap in (0..usize::BITS).map(|bit| (1 << bit) - 1) {
        spans.dedup_by(|next, cluster| {
            let joins = next.start <= cluster.end.saturating_add(gap);
            if joins {
                *cluster = cluster.hull(*next);
            }
            joins
        });
        if spans.len() <= MAX_RANGES_AT_ONCE {
            break;
        }
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_that_sweep_neighbouring_arrays_soon_own_them() {
        const SLICES: usize = 1 << 16;
        let (mut owned, mut misses) = (OwnedRanges::default(), 0);
        for (slice, shard) in (0..SLICES).flat_map(|slice| [(slice, 0), (slice, 1)]) {
            let start = (usize::from(shard) * SLICES + slice + 1) * 64;
            let span = Span { start, end: start + 64 };
            let is_own = |range: &ShardRange| range.shard == shard && range.span.covers(span);
            if slice == 0 || !owned.shard_map(|address| address).iter().any(is_own) {
                owned.add(vec![span], shard);
                misses += 1;
            }
        }
        assert!((2..=20).contains(&misses), "{misses}");
    }

    #[test]
    fn many_ranges_become_few_that_cover_them() {
        let spans: Vec<_> = (0..5000).map(|n| Span { start: n * n * 16, end: n * n * 16 + 8 }).collect();
        let few = clusters(spans.clone());
        assert!(few.len() <= MAX_RANGES_AT_ONCE);
        assert!(spans.iter().all(|&span| few.iter().any(|cluster| cluster.covers(span))));
    }
}
