//! Decides which addresses are whose.
//!
//! A thread stakes the ranges that it works on, and each address goes to the nearest stake. So a thread
//! that moves through its data soon owns all of it, and takes from no other what that one has staked.

use crate::support::Span;

/// The most stakes for one construct. Its closest ranges share one.
const STAKES_AT_ONCE: usize = 32;

/// A range, and the shard that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plot {
    pub span: Span,
    pub shard: u8,
}

#[derive(Default)]
pub(super) struct Stakes {
    /// In address order, and apart.
    plots: Vec<Plot>,
}

impl Stakes {
    pub fn len(&self) -> usize {
        self.plots.len()
    }

    /// Stakes ranges that are not empty, in place of any stakes that they meet.
    pub fn add(&mut self, spans: Vec<Span>, shard: u8) {
        for span in clusters(spans) {
            let first = self.plots.partition_point(|plot| plot.span.end <= span.start);
            let end = self.plots.partition_point(|plot| plot.span.start < span.end);
            self.plots.splice(first..end, [Plot { span, shard }]);
        }
    }

    /// The whole address space, in order. `border` gives the nearest place at or below an address that
    /// is within no entry.
    pub fn territories(&self, border: impl Fn(usize) -> usize) -> Vec<Plot> {
        let first = self.plots.first().map_or(0, |plot| plot.shard);
        let mut territories = vec![Plot { span: Span::EVERYTHING, shard: first }];
        for pair in self.plots.windows(2).filter(|pair| pair[0].shard != pair[1].shard) {
            let start = border(pair[0].span.end.midpoint(pair[1].span.start));
            territories.last_mut().expect("it starts with one").span.end = start;
            territories.push(Plot { span: Span { start, end: usize::MAX }, shard: pair[1].shard });
        }
        territories.retain(|plot| !plot.span.is_empty());
        territories.dedup_by(|upper, lower| {
            let joins = upper.shard == lower.shard;
            if joins {
                lower.span.end = upper.span.end;
            }
            joins
        });
        territories
    }
}

/// Few ranges that cover these.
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
        if spans.len() <= STAKES_AT_ONCE {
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
        let (mut stakes, mut misses) = (Stakes::default(), 0);
        for (slice, shard) in (0..SLICES).flat_map(|slice| [(slice, 0), (slice, 1)]) {
            let start = (usize::from(shard) * SLICES + slice + 1) * 64;
            let span = Span { start, end: start + 64 };
            let is_own = |plot: &Plot| plot.shard == shard && plot.span.covers(span);
            if slice == 0 || !stakes.territories(|address| address).iter().any(is_own) {
                stakes.add(vec![span], shard);
                misses += 1;
            }
        }
        assert!((2..=20).contains(&misses), "{misses}");
    }

    #[test]
    fn many_ranges_become_few_stakes_that_cover_them() {
        let spans: Vec<_> = (0..5000).map(|n| Span { start: n * n * 16, end: n * n * 16 + 8 }).collect();
        let few = clusters(spans.clone());
        assert!(few.len() <= STAKES_AT_ONCE);
        assert!(spans.iter().all(|&span| few.iter().any(|cluster| cluster.covers(span))));
    }
}
