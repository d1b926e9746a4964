//! Bounds the time that goes into correct code. It counts and does not measure, so that runs are alike.

use std::collections::BTreeMap;

use omptarget_notice::Origin;

/// A region looks closely at a variable in its first launches, and then in ever fewer.
const EARLY_LAUNCHES: u64 = 4;
const STEPS_OF_ONE_PLACE: Budget = Budget { at_first: 2048, per_launch: 2 };
const STEPS_OF_ALL: Budget = Budget { at_first: 32768, per_launch: 8 };

struct Budget {
    at_first: u64,
    per_launch: u64,
}

#[derive(Default)]
struct Effort {
    launches: u64,
    steps: u64,
}

impl Effort {
    fn is_within(&self, budget: Budget) -> bool {
        self.steps < budget.at_first + budget.per_launch * self.launches
    }
}

#[derive(Default)]
pub struct Efforts {
    /// By directive and variable.
    places: BTreeMap<(Origin, Origin), Effort>,
    all: Effort,
}

impl Efforts {
    pub fn count_launch(&mut self) {
        self.all.launches += 1;
    }

    /// Counts a launch at this place, and says whether it gets a close look.
    pub fn is_sampled(&mut self, place: (Origin, Origin)) -> bool {
        let launches = &mut self.places.entry(place).or_default().launches;
        *launches += 1;
        *launches <= EARLY_LAUNCHES || launches.is_power_of_two()
    }

    /// Whether one more single step can be afforded.
    pub fn take_step(&mut self, place: (Origin, Origin)) -> bool {
        let effort = self.places.entry(place).or_default();
        let is_granted = effort.is_within(STEPS_OF_ONE_PLACE) && self.all.is_within(STEPS_OF_ALL);
        effort.steps += u64::from(is_granted);
        self.all.steps += u64::from(is_granted);
        is_granted
    }
}
