//! Limits the time spent single-stepping correct code. It counts steps and not seconds, so that runs are
//! reproducible.

use std::collections::BTreeMap;

use omptarget_notice::Origin;

/// A variable is checked in detail in this many first launches of a region, and then less and less often.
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
    /// Returns the launch's number, from 1.
    pub fn count_launch(&mut self) -> u64 {
        self.all.launches += 1;
        self.all.launches
    }

    /// Counts a launch for this directive and variable, and returns whether to check it in detail.
    pub fn is_sampled(&mut self, key: (Origin, Origin)) -> bool {
        let launches = &mut self.by_key.entry(key).or_default().launches;
        *launches += 1;
        *launches <= EARLY_LAUNCHES || launches.is_power_of_two()
    }

    /// Takes one single step from the budget. Returns false if none is left.
    pub fn take_step(&mut self, key: (Origin, Origin)) -> bool {
        let counts = self.by_key.entry(key).or_default();
        let is_granted = counts.is_within(LIMIT_PER_KEY) && self.all.is_within(TOTAL_LIMIT);
        counts.steps += u64::from(is_granted);
        self.all.steps += u64::from(is_granted);
        is_granted
    }
}
