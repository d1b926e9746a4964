//! Bounds the time that goes into correct code. It counts and does not measure, so that runs are alike.

use std::collections::BTreeMap;

use omptarget_notice::Origin;

/// A region looks closely at a variable in its first launches, and then in ever fewer.
const EARLY_LAUNCHES: u64 = 4;
const LIMIT_PER_KEY: Limit = Limit { at_first: 2048, per_launch: 2 };
const TOTAL_LIMIT: Limit = Limit { at_first: 32768, per_launch: 8 };

struct Limit {
    at_first: u64,
    per_launch: u64,
}

#[derive(Default)]
struct Counts {
    launches: u64,
    steps: u64,
}

impl Counts {
    fn is_within(&self, limit: Limit) -> bool {
        self.steps < limit.at_first + limit.per_launch * self.launches
    }
}

#[derive(Default)]
pub struct StepBudget {
    /// By directive and variable.
    by_key: BTreeMap<(Origin, Origin), Counts>,
    all: Counts,
}

impl StepBudget {
    pub fn count_launch(&mut self) {
        self.all.launches += 1;
    }

    /// Counts a launch at this place, and says whether it gets a close look.
    pub fn is_sampled(&mut self, key: (Origin, Origin)) -> bool {
        let launches = &mut self.by_key.entry(key).or_default().launches;
        *launches += 1;
        *launches <= EARLY_LAUNCHES || launches.is_power_of_two()
    }

    /// Whether one more single step can be afforded.
    pub fn take_step(&mut self, key: (Origin, Origin)) -> bool {
        let counts = self.by_key.entry(key).or_default();
        let is_granted = counts.is_within(LIMIT_PER_KEY) && self.all.is_within(TOTAL_LIMIT);
        counts.steps += u64::from(is_granted);
        self.all.steps += u64::from(is_granted);
        is_granted
    }
}
