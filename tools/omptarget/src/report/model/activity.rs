//! What a process was doing over time, in a fixed amount of memory however many events it has.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Breakdown, Part};

/// At least half of these are in use, which is about one for each pixel of the timeline.
const MAX_BINS: u64 = 2048;

/// Nanoseconds in each of `Activity::PARTS`. A plot needs no more precision.
type Bin = [f32; Activity::PARTS.len()];

/// A histogram over time, whose bins double in width whenever the events no longer fit.
#[derive(Default)]
pub struct Activity {
    /// Bin `n` starts at `n << shift` nanoseconds.
    shift: u32,
    first: u64,
    bins: VecDeque<Bin>,
}

impl Activity {
    /// `Undivided` is whole constructs here. What their kernels and copies leave of them is the runtime's.
    const PARTS: [Part; 4] = [Part::Kernels, Part::Copies, Part::Undivided, Part::Startup];

    pub fn add(&mut self, part: Part, time: Range<u64>) {
        let slot = Self::PARTS.iter().position(|&other| other == part);
        let Some(slot) = slot.filter(|_| !time.is_empty()) else { return };
        self.cover(time.start, time.end - 1);
        for number in time.start >> self.shift..=(time.end - 1) >> self.shift {
            let bin = self.time_of(number);
            let overlap = time.end.min(bin.end) - time.start.max(bin.start);
            self.bins[(number - self.first) as usize][slot] += overlap as f32;
        }
    }

    /// From the first event to the last, to within a bin.
    pub fn span(&self) -> Option<Range<u64>> {
        let last = self.first + (self.bins.len() as u64).checked_sub(1)?;
        Some(self.time_of(self.first).start..self.time_of(last).end)
    }

    pub fn bins(&self) -> impl Iterator<Item = (Range<u64>, Breakdown)> {
        self.bins.iter().zip(self.first..).map(|(bin, number)| {
            let mut times = Breakdown::default();
            Self::PARTS.iter().zip(bin).for_each(|(&part, &time)| times[part] = time as u64);
            let constructs = std::mem::take(&mut times[Part::Undivided]);
            times[Part::Runtime] =
                constructs.saturating_sub(times[Part::Kernels]).saturating_sub(times[Part::Copies]);
            (self.time_of(number), times)
        })
    }

    fn time_of(&self, number: u64) -> Range<u64> {
        number << self.shift..(number << self.shift).saturating_add(1 << self.shift)
    }

    /// Makes bins for these two instants. Events come in any order, so the bins grow at both ends.
    fn cover(&mut self, earliest: u64, latest: u64) {
        if self.bins.is_empty() {
            self.first = earliest;
            self.bins.push_back(Bin::default());
        }
        let (first, last) = loop {
            let first = self.first.min(earliest >> self.shift);
            let last = (self.first + (self.bins.len() as u64 - 1)).max(latest >> self.shift);
            if last - first < MAX_BINS {
                break (first, last);
            }
            self.widen();
        };
        (first..self.first).for_each(|_| self.bins.push_front(Bin::default()));
        self.bins.resize((last - first) as usize + 1, Bin::default());
        self.first = first;
    }

    fn widen(&mut self) {
        let odd = (self.first % 2) as usize;
        let mut wider = vec![Bin::default(); (odd + self.bins.len()).div_ceil(2)];
        for (bin, index) in self.bins.iter().zip(odd..) {
            wider[index / 2].iter_mut().zip(bin).for_each(|(sum, time)| *sum += time);
        }
        *self = Self { shift: self.shift + 1, first: self.first / 2, bins: wider.into() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn within(activity: &Activity, time: Range<u64>, part: Part) -> u64 {
        activity.bins().filter(|(bin, _)| time.contains(&bin.start)).map(|(_, times)| times[part]).sum()
    }

    #[test]
    fn time_stays_where_it_was_spent_as_the_bins_widen() {
        let mut activity = Activity::default();
        activity.add(Part::Kernels, 5_000_001..5_000_101);
        activity.add(Part::Undivided, 5_000_001..5_000_131);
        activity.add(Part::Copies, 9_000_000..9_500_000);
        activity.add(Part::Kernels, 1_000_003..1_000_010);
        assert!((MAX_BINS / 2..=MAX_BINS).contains(&(activity.bins().count() as u64)));
        assert_eq!(within(&activity, 990_000..1_010_000, Part::Kernels), 7);
        assert_eq!(within(&activity, 4_990_000..5_010_000, Part::Kernels), 100);
        assert_eq!(within(&activity, 4_990_000..5_010_000, Part::Runtime), 30);
        assert_eq!(within(&activity, 8_990_000..9_500_000, Part::Copies), 500_000);
    }

    #[test]
    fn the_longest_event_fits() {
        let mut activity = Activity::default();
        activity.add(Part::Kernels, u64::MAX - 1..u64::MAX);
        activity.add(Part::Kernels, 0..u64::MAX);
        assert_eq!(activity.span(), Some(0..u64::MAX));
    }
}
