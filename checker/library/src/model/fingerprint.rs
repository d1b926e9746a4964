//! Tells whether some bytes are the same as at an earlier time.

use omptarget_trap::PAGE;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// From this size on, hashing everything each time would cost as much as the copies themselves.
const LARGE: usize = 4 << 20;
/// The sample is one page in this many.
const STRIDE: usize = 64;
/// The sample alone is trusted after it was right this many times, and never wrong.
const TRIALS: u32 = 4;

#[derive(Default)]
pub struct Fingerprint {
    sample: u128,
    whole: Option<u128>,
    times_right: u32,
    has_been_wrong: bool,
}

fn sample(bytes: &[u8]) -> u128 {
    let mut hasher = Xxh3::new();
    bytes.chunks(PAGE).step_by(STRIDE).for_each(|page| hasher.update(page));
    hasher.digest128()
}

impl Fingerprint {
    pub fn take(&mut self, bytes: &[u8]) {
        let is_trusted = bytes.len() >= LARGE && self.times_right >= TRIALS && !self.has_been_wrong;
        (self.sample, self.whole) = (sample(bytes), (!is_trusted).then(|| xxh3_128(bytes)));
    }

    pub fn matches(&mut self, bytes: &[u8]) -> bool {
        let seems_so = self.sample == sample(bytes);
        let is_so = seems_so && self.whole.is_none_or(|whole| whole == xxh3_128(bytes));
        self.times_right = self.times_right.saturating_add((seems_so == is_so).into());
        self.has_been_wrong |= seems_so != is_so;
        is_so
    }
}
