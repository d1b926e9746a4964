//! How a time differs between processes.

#[derive(Clone, Copy, Default)]
pub struct Extreme {
    pub nanoseconds: u64,
    /// An index into the job's processes.
    pub process: usize,
}

#[derive(Clone, Copy)]
pub struct Spread {
    pub min: Extreme,
    pub mean: u64,
    pub max: Extreme,
}

impl Spread {
    pub fn new(times: &[u64]) -> Option<Self> {
        let each =
            || times.iter().enumerate().map(|(process, &nanoseconds)| Extreme { nanoseconds, process });
        let sum: u128 = times.iter().map(|&time| u128::from(time)).sum();
        Some(Self {
            min: each().min_by_key(|one| one.nanoseconds)?,
            // Of equal times, this too names the first.
            max: each().rev().max_by_key(|one| one.nanoseconds)?,
            mean: (sum / times.len() as u128) as u64,
        })
    }
}
