//! Static schedules: which iterations of a loop belong to one thread or one team.

use std::ops::Range;

use super::libomp::libomp;
use super::region;

/// One thread's or one team's part of a static schedule.
#[derive(Clone, Copy)]
pub struct LoopPart {
    index: u64,
    pub parts: u64,
    /// Zero gives each part one contiguous block, which suits a CPU's caches.
    pub chunk: u64,
}

impl LoopPart {
    pub const WHOLE: Self = Self { index: 0, parts: 1, chunk: 0 };

    pub fn of_thread(chunk: u64) -> Self {
        let omp = libomp();
        Self { index: (omp.omp_get_thread_num)() as u64, parts: (omp.omp_get_num_threads)() as u64, chunk }
    }

    pub fn of_team(chunk: u64) -> Self {
        let team = region::team();
        Self { index: team.number as u64, parts: team.count as u64, chunk }
    }

    /// This part's first range of `all` that ends after `done`.
    pub fn piece_after(self, all: Range<u64>, done: u64) -> Option<Range<u64>> {
        let Self { index, parts, chunk } = self;
        let (count, done) = (all.end - all.start, done.saturating_sub(all.start));
        let (first, length) = match done.checked_div(chunk) {
            None => {
                let (each, left_over) = (count / parts, count % parts);
                (index * each + index.min(left_over), each + u64::from(index < left_over))
            }
            Some(next_chunk) => {
                let others_first = (index + parts - next_chunk % parts) % parts;
                (next_chunk.checked_add(others_first)?.checked_mul(chunk)?, chunk)
            }
        };
        let end = first + length.min(count.checked_sub(first)?);
        (first < end && done < end).then(|| all.start + first..all.start + end)
    }
}

#[cfg(test)]
mod tests {
    use std::iter::successors;

    use super::LoopPart;

    fn owners(count: u64, parts: u64, chunk: u64) -> Vec<u64> {
        let start = u64::MAX - count;
        let iterations = |index| {
            let after = move |done| LoopPart { index, parts, chunk }.piece_after(start..u64::MAX, done);
            successors(after(0), move |piece| after(piece.end)).flatten().map(move |i| (i, index))
        };
        let mut taken: Vec<_> = (0..parts).flat_map(iterations).collect();
        taken.sort_unstable();
        assert!(taken.iter().map(|&(iteration, _)| iteration).eq(start..u64::MAX));
        taken.into_iter().map(|(_, owner)| owner).collect()
    }

    #[test]
    fn each_iteration_has_the_owner_that_a_static_schedule_gives_it() {
        assert_eq!(owners(8, 3, 0), [0, 0, 0, 1, 1, 1, 2, 2]);
        assert_eq!(owners(2, 5, 0), [0, 1]);
        assert_eq!(owners(0, 2, 0), []);
        assert_eq!(owners(9, 3, 2), [0, 0, 1, 1, 2, 2, 0, 0, 1]);
        assert_eq!(owners(3, 4, u64::MAX), [0, 0, 0]);
    }
}
