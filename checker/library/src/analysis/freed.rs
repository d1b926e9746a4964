//! Host memory that is freed while it is mapped.
//!
//! That alone only leaks the device copy, and many programs end so. It is an error once the old mapping has an effect.

use std::collections::BTreeMap;

use omptarget_notice::{Cause, Origin, Phase};
use omptarget_trap::Span;

use super::Checker;
use crate::model::{Mapping, host};
use crate::report::{Finding, Kind};

#[derive(Clone, Copy)]
struct FreedMapping {
    origin: Origin,
    /// The call of `free`.
    call: Origin,
}

#[derive(Default)]
pub struct FreedMappings {
    /// By device address.
    all: BTreeMap<usize, FreedMapping>,
    /// The device address of the latest from each list item.
    latest: BTreeMap<Origin, usize>,
}

impl FreedMappings {
    pub fn remove(&mut self, mapping: &Mapping) {
        self.all.remove(&mapping.address);
    }
}

impl Checker {
    pub fn host_freed(&mut self, bytes: Span) {
        let mapped = self.mappings.of_host(bytes).filter(|mapping| mapping.cause == Cause::Map);
        for (address, origin) in Vec::from_iter(mapped.map(|mapping| (mapping.address, mapping.origin))) {
            // A stack trace is slow, so one has to do for all the mappings of a list item.
            let earlier =
                self.freed.latest.insert(origin, address).and_then(|earlier| self.freed.all.get(&earlier));
            let call = earlier.map(|earlier| earlier.call).unwrap_or_else(|| self.sources.of_call());
            self.freed.all.entry(address).or_insert(FreedMapping { origin, call });
        }
    }

    /// The current directive finds such a mapping, in place of one for the new data at that address.
    pub(super) fn check_use_of_freed(&mut self) {
        if self.freed.all.is_empty()
            || self.directive().is_some_and(|directive| directive.phase == Phase::Exit)
        {
            return;
        }
        let spans = self.items().map(|item| Span::sized(item.begin, item.size.max(1)));
        let reused = spans.filter(|span| host::memory().block_at(span.start).is_some());
        let found = reused
            .flat_map(|span| self.mappings.of_host(span))
            .find_map(|mapping| self.freed.all.get(&mapping.address).copied());
        if let Some(freed) = found {
            self.report_freed(freed, "finds its old device copy, for the new data at that address");
        }
    }

    pub(super) fn check_copy_of_freed(&mut self, device: Span) {
        let found = self
            .mappings
            .overlapping(device)
            .find_map(|mapping| self.freed.all.get(&mapping.address).copied());
        if let Some(freed) = found {
            self.report_freed(freed, "copies it");
        }
    }

    /// Whether the allocator gives the same address again is chance, so a repeat counts as if it had.
    pub(super) fn check_repeat_of_freed(&mut self, origin: Origin) {
        if let Some(&freed) = self.freed.latest.get(&origin).and_then(|address| self.freed.all.get(address)) {
            self.report_freed(
                freed,
                "maps new data, which gets the old device copy whenever it has the same address",
            );
        }
    }

    fn report_freed(&mut self, FreedMapping { origin, call }: FreedMapping, effect: &str) {
        let (key, site) = ((Kind::FreedWhileMapped, call, origin), self.site_or_call());
        if !self.report.repeat(key) {
            let (name, item) = (self.sources.name(origin), self.sources.item(origin));
            let (at, later) = (self.sources.at(call), self.sources.at(site));
            let message =
                format!("the host{at} frees {name} while it is mapped, and the directive{later} {effect}");
            let fix =
                format!("unmap it first, with `target exit data map(delete: {item})` or `map(from: {item})`");
            let finding = self.finding((key.0, site, origin), message, fix);
            self.report.add(key, Finding { access: self.sources.line(call), ..finding });
        }
    }
}
