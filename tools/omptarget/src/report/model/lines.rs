//! Adds up costs by source line.

use std::collections::BTreeMap;

use omptarget_reports::summary::{Cost, Site, Variable, Volume};

pub type LineTotals = BTreeMap<Site, LineTotal>;

#[derive(Clone, Default)]
pub struct LineTotal {
    pub cost: Cost,
    /// The bytes that were copied for each named variable, in both directions.
    pub variables: BTreeMap<String, u64>,
}

impl LineTotal {
    pub fn new(cost: Cost, variables: Vec<Variable>) -> Self {
        let mut total = Self { cost, variables: BTreeMap::new() };
        for Variable { name, to_device, from_device } in variables {
            name.into_iter()
                .for_each(|name| total.copied(name, to_device.bytes.saturating_add(from_device.bytes)));
        }
        total
    }

    pub fn add(&mut self, other: Self) {
        self.cost += other.cost;
        other.variables.into_iter().for_each(|(name, bytes)| self.copied(name, bytes));
    }

    pub fn copied(&mut self, variable: String, bytes: u64) {
        let sum = self.variables.entry(variable).or_default();
        *sum = sum.saturating_add(bytes);
    }

    pub fn copies(cost: &Cost) -> Volume {
        let mut all = cost.to_device;
        all += cost.from_device;
        all += cost.between_devices;
        all
    }
}
