//! The device copies that the runtime has reported.

use std::collections::BTreeMap;

use omptarget_notice::{Cause, Origin};
use omptarget_reports::advice::LastTransfer;
use omptarget_trap::Span;

#[derive(Clone, Copy)]
pub struct Mapping {
    pub device: u32,
    pub host: Span,
    /// Where the device's copy starts.
    pub address: usize,
    pub origin: Origin,
    pub cause: Cause,
    pub last_transfer: LastTransfer,
    /// The directive of the latest copy.
    pub copied_at: Origin,
    pub uploaded: usize,
}

impl Mapping {
    pub fn on_device(&self) -> Span {
        Span::sized(self.address, self.host.size())
    }
}

#[derive(Default)]
pub struct Mappings {
    by_address: BTreeMap<usize, Mapping>,
    /// For each device, the host ranges that it has copies of, and where those are, by start address. Private copies are left out.
    by_host: BTreeMap<u32, BTreeMap<usize, (Span, usize)>>,
}

impl Mappings {
    pub fn insert(&mut self, mapping: Mapping) {
        self.by_address.insert(mapping.address, mapping);
        if mapping.cause != Cause::Private {
            self.by_host
                .entry(mapping.device)
                .or_default()
                .insert(mapping.host.start, (mapping.host, mapping.address));
        }
    }

    pub fn remove(&mut self, mapping: &Mapping) {
        self.by_address.remove(&mapping.address);
        if mapping.cause != Cause::Private {
            self.by_host.entry(mapping.device).or_default().remove(&mapping.host.start);
        }
    }

    /// Whether some other device has a copy of any of its host bytes.
    pub fn is_on_other_device(&self, &Mapping { device, host, .. }: &Mapping) -> bool {
        let others = self.by_host.iter().filter(|&(&other, _)| other != device);
        others
            .filter_map(|(_, spans)| spans.range(..host.end).next_back())
            .any(|(_, (span, _))| span.meets(host))
    }

    /// The mappings of any of these host bytes, on all devices.
    pub fn of_host(&self, host: Span) -> impl Iterator<Item = &Mapping> {
        let earlier =
            self.by_host.values().map(move |spans| spans.range(..host.end).rev().map(|(_, found)| found));
        let found = earlier.flat_map(move |spans| spans.take_while(move |(span, _)| span.meets(host)));
        found.filter_map(|(_, address)| self.by_address.get(address))
    }

    /// The mappings that overlap `device`, highest address first.
    pub fn overlapping(&self, device: Span) -> impl Iterator<Item = &Mapping> {
        let earlier = self.by_address.range(..device.end).rev().map(|(_, mapping)| mapping);
        earlier.take_while(move |mapping| mapping.on_device().meets(device))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mapping> {
        self.by_address.values()
    }

    /// The mapping in which `device` is the copy of `host`.
    pub fn between(&mut self, host: Span, device: Span) -> Option<&mut Mapping> {
        let (address, mapping) = self.by_address.range_mut(..=device.start).next_back()?;
        let is_copy = mapping.host.covers(host) && host.start - mapping.host.start == device.start - address;
        (is_copy && mapping.cause != Cause::Private).then_some(mapping)
    }
}
