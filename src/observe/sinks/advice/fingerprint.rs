//! Tells whether data is as at its last transfer, for a small share of the program's time.
//!
//! A sample of it is always hashed, and shows most changes. All of it is hashed while the budget allows.

use std::sync::atomic::{AtomicU64, Ordering};

use omptarget_plugin::timing;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::observe::startup;

/// The sample is this many pieces of this many bytes.
const PIECES: usize = 16;
const PIECE: usize = 64;
pub const SAMPLE: usize = PIECES * PIECE;
/// The budget in bytes: this many at the start, and one more for each few nanoseconds. That is about 2% of the time.
const FIRST_BYTES: u64 = 32 << 20;
const NANOSECONDS_PER_BYTE: u64 = 8;

static HASHED: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Different,
    /// Only the samples were compared.
    ProbablySame,
    Same,
}

/// What hashing everything has shown of the sample.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Record {
    #[default]
    Untested,
    AlwaysRight,
    HasMissedChange,
}

#[derive(Clone, Copy, Default)]
pub struct Fingerprint {
    sample: Option<u64>,
    /// From a transfer since which the sample has not changed.
    whole: Option<u64>,
    /// Whether the last sample was as the one before it, and whether any has been.
    was_same: bool,
    has_repeated: bool,
    record: Record,
}

fn sample(bytes: &[u8]) -> u64 {
    if bytes.len() <= SAMPLE {
        return xxh3_64_with_seed(bytes, 0);
    }
    // An odd step, so that the pieces are not all in one column of a grid, such as its fixed edge.
    let step = ((bytes.len() - PIECE) / (PIECES - 1)).saturating_sub(1) | 1;
    (0..PIECES).fold(0, |seed, piece| xxh3_64_with_seed(&bytes[piece * step..][..PIECE], seed))
}

/// How many bytes may still be hashed. `None` if too many have been.
pub fn budget() -> Option<u64> {
    let earned = FIRST_BYTES + (timing::now() - startup::beginning()) / NANOSECONDS_PER_BYTE;
    earned.checked_sub(HASHED.load(Ordering::Relaxed))
}

impl Fingerprint {
    /// Compares `bytes` with those of the last call, and remembers them.
    pub fn update(&mut self, bytes: &[u8], budget: impl FnOnce() -> Option<u64>) -> Likeness {
        let sample = Some(sample(bytes));
        let seems_same = std::mem::replace(&mut self.sample, sample) == sample;
        if bytes.len() <= SAMPLE {
            return if seems_same { Likeness::Same } else { Likeness::Different };
        }
        self.whole = self.whole.filter(|_| seems_same);
        let whole = self.wants_whole(seems_same, bytes.len() as u64, budget()).then(|| {
            HASHED.fetch_add(bytes.len() as u64, Ordering::Relaxed);
            xxh3_64_with_seed(bytes, 0)
        });
        let is_same = self.whole.zip(whole).map(|(earlier, now)| earlier == now);
        self.whole = whole.or(self.whole);
        (self.was_same, self.has_repeated) = (seems_same, self.has_repeated || seems_same);
        match is_same {
            Some(true) if self.record == Record::Untested => self.record = Record::AlwaysRight,
            Some(false) => self.record = Record::HasMissedChange,
            _ => {}
        }
        match is_same {
            Some(true) => Likeness::Same,
            None if seems_same && self.record != Record::HasMissedChange => Likeness::ProbablySame,
            _ => Likeness::Different,
        }
    }

    /// Data that seems to repeat gets one whole comparison, even if that overdraws the budget.
    fn wants_whole(&self, seems_same: bool, size: u64, budget: Option<u64>) -> bool {
        let needs_test = self.record == Record::Untested && self.has_repeated;
        // In a round trip, the transfer after a change is the one that the next will repeat.
        let next_may_repeat = !seems_same || self.was_same;
        match budget {
            // Half is left for the other data's tests.
            Some(bytes) if bytes >= size + FIRST_BYTES / 2 => true,
            _ if self.record == Record::Untested && self.whole.is_some() => true,
            Some(_) => needs_test && next_may_repeat,
            None => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Likeness::*;
    use super::*;

    /// Before each transfer, `change` may say which byte to change.
    fn transfers(budget: u64, change: impl Fn(usize) -> Option<usize>) -> Vec<Likeness> {
        let (mut bytes, mut fingerprint) = (vec![0u8; 1 << 20], Fingerprint::default());
        let transfer = |step| {
            change(step).into_iter().for_each(|at| bytes[at] += 1);
            fingerprint.update(&bytes, || Some(budget))
        };
        (0..6).map(transfer).collect()
    }

    #[test]
    fn a_change_outside_the_sample_is_seen() {
        assert_eq!(transfers(u64::MAX, |_| Some(500)), [Different; 6]);
        assert_eq!(
            transfers(0, |_| Some(500)),
            [Different, ProbablySame, ProbablySame, Different, Different, Different]
        );
    }

    #[test]
    fn repeats_are_confirmed_with_no_budget_to_spare() {
        assert!(transfers(0, |_| None).contains(&Same));
        let round_trips = transfers(0, |step| (step % 2 == 0).then_some(0));
        assert_eq!(round_trips, [Different, ProbablySame, Different, Same, Different, ProbablySame]);
    }
}
