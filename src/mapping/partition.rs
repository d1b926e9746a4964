//! Divides the address space into segments, so that threads with separate data take separate locks.
//!
//! It starts as one segment. A thread that keeps colliding with others cuts its own data free; a
//! range that crosses a cut removes it. Both lock every segment, and are rare.

use std::mem;

use smallvec::SmallVec;

use super::segment::Segment;
use crate::support::Span;
use crate::support::sync::atomic::{AtomicUsize, Ordering};
use crate::support::sync::{Guard, Mutex, Padded, Rank};

/// Small in tests, so that they reach every branch.
const SEGMENTS: usize = if cfg!(test) { 4 } else { 128 };
const FIRST_PATIENCE: usize = if cfg!(test) { 1 } else { 32 };
const LAST_PATIENCE: usize = if cfg!(test) { 2 } else { 1 << 16 };
/// The most cuts made at once. Ranges closer than `GAP` are cut free together.
const CUTS: usize = 16;
const GAP: usize = if cfg!(test) { 1 } else { 64 };

/// Locked segments, in address order.
pub(super) type Guards<'p> = SmallVec<[Guard<'p, Segment>; 16]>;

/// The ranges that a construct will look at.
pub(super) trait Footprint {
    fn for_each(&self, visit: impl FnMut(Span));
}

impl Footprint for Span {
    #[inline]
    fn for_each(&self, mut visit: impl FnMut(Span)) {
        visit(*self);
    }
}

pub(super) struct Partition {
    /// The first `count` are in use, in address order.
    segments: Box<[Padded<Mutex<Segment>>]>,
    /// Where each segment starts: a copy to read before locking, right if `version` has not changed by then.
    starts: [AtomicUsize; SEGMENTS],
    count: AtomicUsize,
    version: AtomicUsize,
    /// The collisions that it takes to cut. It grows when cutting does not help.
    patience: AtomicUsize,
}

impl Partition {
    pub fn new(device: u8) -> Self {
        let segment = |number| Padded(Mutex::new(Rank::Table(device, number as u8), Segment::default()));
        let segments: Box<[_]> = (0..SEGMENTS).map(segment).collect();
        segments[0].0.lock().bounds = Span::EVERYTHING;
        Self {
            segments,
            starts: std::array::from_fn(|_| AtomicUsize::new(0)),
            count: AtomicUsize::new(1),
            version: AtomicUsize::new(0),
            patience: AtomicUsize::new(FIRST_PATIENCE),
        }
    }

    /// The only segment, if there is only one and nobody has it.
    #[inline(always)]
    pub fn try_lock_undivided(&self) -> Option<Guard<'_, Segment>> {
        let is_undivided = || self.count.load(Ordering::Relaxed) == 1;
        is_undivided().then(|| self.segments[0].0.try_lock()).flatten().filter(|_| is_undivided())
    }

    /// Locks the segments of `footprint`, or all. Each of its ranges then lies within one of them.
    #[inline(never)]
    pub fn lock<'p, 'g>(
        &'p self,
        footprint: &impl Footprint,
        needs_all: bool,
        guards: &'g mut Guards<'p>,
    ) -> &'g mut [Guard<'p, Segment>] {
        loop {
            guards.clear();
            let version = self.version.load(Ordering::Acquire);
            let Some(mut wanted) = self.segments_of(footprint).filter(|_| !needs_all) else {
                *guards = self.lock_all(footprint);
                return guards;
            };
            let mut is_crowded = false;
            while wanted != 0 {
                let segment = &self.segments[wanted.trailing_zeros() as usize].0;
                wanted &= wanted - 1;
                guards.push(segment.try_lock().unwrap_or_else(|| self.collide(segment, &mut is_crowded)));
            }
            if is_crowded {
                guards.clear();
                self.cut_free(footprint);
            } else if self.version.load(Ordering::Acquire) == version {
                return guards;
            }
        }
    }

    /// The segments of `footprint` as a set of bits, or `None` if a range crosses a cut.
    #[inline]
    fn segments_of(&self, footprint: &impl Footprint) -> Option<u128> {
        let starts = &self.starts[1..self.count.load(Ordering::Relaxed)];
        let (mut wanted, mut crosses, mut last) = (0u128, false, Span::at(0));
        footprint.for_each(|span| {
            if !last.contains(span.start) {
                let number = starts.partition_point(|start| start.load(Ordering::Relaxed) <= span.start);
                let end = starts.get(number).map_or(usize::MAX, |start| start.load(Ordering::Relaxed));
                last = Span { start: self.starts[number].load(Ordering::Relaxed), end };
                wanted |= 1 << number;
            }
            crosses |= span.end > last.end;
        });
        (!crosses).then_some(wanted)
    }

    #[cold]
    fn collide<'p>(&self, segment: &'p Mutex<Segment>, is_crowded: &mut bool) -> Guard<'p, Segment> {
        let mut segment = segment.lock();
        segment.collisions += 1;
        // Cutting moves entries, so a full segment has to earn it.
        if segment.collisions >= self.patience.load(Ordering::Relaxed) + segment.entries.len() / 8 {
            segment.collisions = 0;
            *is_crowded = true;
        }
        segment
    }

    /// Locks every segment, and leaves the cuts as they are.
    pub fn lock_in_use(&self) -> Guards<'_> {
        let mut guards = Guards::new();
        // The count cannot change while the first is held.
        while guards.is_empty() || guards.len() < self.count.load(Ordering::Relaxed) {
            guards.push(self.segments[guards.len()].0.lock());
        }
        guards
    }

    /// Also locks those not in use, which a thread with a stale view may hold for a moment.
    pub fn lock_for_fork(&self) -> Guards<'_> {
        self.segments.iter().map(|segment| segment.0.lock()).collect()
    }

    /// Locks every segment, having removed the cuts that a range of `footprint` crosses.
    #[cold]
    fn lock_all(&self, footprint: &impl Footprint) -> Guards<'_> {
        let mut guards = self.lock_in_use();
        let mut is_crossed = [false; SEGMENTS];
        footprint.for_each(|span| {
            let first = guards.partition_point(|segment| segment.bounds.start <= span.start);
            let crossed = guards[first..].iter().take_while(|segment| segment.bounds.start < span.end);
            is_crossed[first..first + crossed.count()].fill(true);
        });
        if is_crossed.contains(&true) {
            self.rearrange(&mut guards, |segments| join(segments, |number| is_crossed[number]));
        }
        guards
    }

    #[cold]
    fn cut_free(&self, footprint: &impl Footprint) {
        let cuts = cuts_around(footprint);
        let mut guards = self.lock_in_use();
        let mut has_helped = false;
        self.rearrange(&mut guards, |segments| {
            if segments.len() == SEGMENTS {
                // Most cuts are stale by now. Those that are needed will come back.
                return join(segments, |_| true);
            }
            for &address in &cuts {
                has_helped |= segments.len() < SEGMENTS && cut(segments, address);
            }
        });
        let patience = self.patience.load(Ordering::Relaxed);
        let patience = if has_helped { patience - patience / 8 } else { patience * 2 };
        self.patience.store(patience.clamp(FIRST_PATIENCE, LAST_PATIENCE), Ordering::Relaxed);
    }

    /// Lets `change` edit the list of segments, all of which `guards` holds before and after.
    fn rearrange<'p>(&'p self, guards: &mut Guards<'p>, change: impl FnOnce(&mut Vec<Segment>)) {
        let mut segments: Vec<_> = guards.iter_mut().map(|guard| mem::take(&mut **guard)).collect();
        change(&mut segments);
        let count = segments.len();
        for (number, segment) in segments.into_iter().enumerate() {
            if number == guards.len() {
                guards.push(self.segments[number].0.lock());
            }
            self.starts[number].store(segment.bounds.start, Ordering::Relaxed);
            *guards[number] = segment;
        }
        self.count.store(count, Ordering::Relaxed);
        self.version.fetch_add(1, Ordering::Release);
        guards.truncate(count);
    }
}

/// The two ends of each cluster of ranges.
fn cuts_around(footprint: &impl Footprint) -> Vec<usize> {
    let mut spans = Vec::new();
    footprint.for_each(|span| spans.push(span));
    spans.sort_unstable_by_key(|span| span.start);
    spans.dedup_by(|next, cluster| {
        let joins = next.start < cluster.end.saturating_add(GAP);
        if joins {
            *cluster = cluster.hull(*next);
        }
        joins
    });
    let step = spans.len().div_ceil(CUTS / 2).max(1);
    spans
        .iter()
        .step_by(step)
        .flat_map(|span| [span.start, span.end.max(span.start.saturating_add(1))])
        .collect()
}

/// Cuts at `address`, or at the start of the entry there. False if that is cut already.
fn cut(segments: &mut Vec<Segment>, address: usize) -> bool {
    let number = segments.partition_point(|segment| segment.bounds.start <= address) - 1;
    let lower = &mut segments[number];
    let address = lower.straddling(address).map_or(address, |entry| entry.start);
    if address == lower.bounds.start || address == lower.bounds.end {
        return false;
    }
    let mut upper = Segment::default();
    upper.bounds = Span { start: address, end: mem::replace(&mut lower.bounds.end, address) };
    lower.move_from(address, &mut upper);
    segments.insert(number + 1, upper);
    true
}

/// Joins each chosen segment to the one below it.
fn join(segments: &mut Vec<Segment>, is_chosen: impl Fn(usize) -> bool) {
    let mut number = 0;
    segments.dedup_by(|upper, lower| {
        number += 1;
        if is_chosen(number) {
            upper.move_from(upper.bounds.start, lower);
            lower.bounds.end = upper.bounds.end;
        }
        is_chosen(number)
    });
}

#[cfg(test)]
impl Partition {
    /// Does what a crowd of threads would bring about.
    pub fn force_cuts(&self, span: Span) {
        self.cut_free(&span);
    }
}
