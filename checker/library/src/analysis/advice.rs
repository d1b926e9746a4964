//! Counts wasted work, and reports it at exit if there is enough of it.

use std::collections::BTreeMap;
use std::mem;

use omptarget_notice::{Cause, Origin};
use omptarget_trap::Span;

use super::Checker;
use crate::model::{Fingerprint, LastTransfer, Mapping};
use crate::report::{Finding, Key, Kind};

/// Smaller copies and allocations cost no more than the directive itself.
const MIN_COPIED: usize = 64;
const MIN_ALLOCATED: usize = 256;
/// Needless copies are reported if there are at least this many, with at least this many bytes in total.
const MIN_COPIES: u64 = 3;
const MIN_WASTED: u64 = 2048;
/// They are also reported if they uploaded at least this many bytes again.
const MIN_RESENT: u64 = 64 << 10;
const MIN_ALLOCATIONS: u64 = 8;
const MAX_PREVIOUS: usize = 1 << 16;

#[derive(Default)]
pub struct Waste {
    count: u64,
    bytes: u64,
    resent: u64,
    /// The directive whose earlier copy made the latest one needless.
    after: Origin,
}

#[derive(Default)]
struct Copies {
    uploads: u64,
    downloads: u64,
}

/// The last device copy of a host range, remembered after it was unmapped.
#[derive(Default)]
struct PreviousCopy {
    bytes: Fingerprint,
    last_transfer: LastTransfer,
    copied_at: Origin,
}

#[derive(Default)]
pub struct Advisor {
    wasted: BTreeMap<Key, Waste>,
    /// How many copies each directive has made of each variable.
    copies: BTreeMap<(Origin, Origin), Copies>,
    /// By device and host bytes.
    previous: BTreeMap<(u32, Span), PreviousCopy>,
    /// For each call site of `omp_target_alloc`, the size of a block from it that was freed since the last
    /// call.
    freed: BTreeMap<Origin, usize>,
}

/// A small partial copy is not counted: it may be a Fortran descriptor, which the compiler uploads
/// implicitly.
fn is_counted(mapping: &Mapping, copied: &[u8]) -> bool {
    copied.len() >= if copied.len() == mapping.host.size() { MIN_COPIED } else { 2 * MIN_ALLOCATED }
}

impl Advisor {
    pub fn count(&mut self, key: Key, bytes: usize) -> &mut Waste {
        let waste = self.wasted.entry(key).or_default();
        waste.count += 1;
        waste.bytes += bytes as u64;
        waste
    }

    /// Called before `host` is copied over `device`. Both are the same part of the mapping.
    pub fn upload(&mut self, site: Origin, mapping: &mut Mapping, host: &[u8], device: &[u8]) {
        let mut last_transfer = mem::replace(&mut mapping.last_transfer, LastTransfer::Uploaded);
        let mut after = mem::replace(&mut mapping.copied_at, site);
        if !is_counted(mapping, host) {
            return;
        }
        self.copies.entry((site, mapping.origin)).or_default().uploads += 1;
        let is_known = match self.previous.get_mut(&(mapping.device, mapping.host)) {
            _ if last_transfer != LastTransfer::None => host == device,
            Some(previous) if previous.last_transfer != LastTransfer::None => {
                (last_transfer, after) = (previous.last_transfer, previous.copied_at);
                previous.bytes.matches(host)
            }
            _ => false,
        };
        if is_known {
            let kind = if last_transfer == LastTransfer::Downloaded {
                Kind::RoundTrip
            } else {
                Kind::DuplicateTransfer
            };
            let waste = self.count((kind, site, mapping.origin), host.len());
            (waste.resent, waste.after) = (waste.resent + host.len() as u64, after);
        }
    }

    /// Called before `device` is copied over `host`.
    pub fn download(&mut self, site: Origin, mapping: &mut Mapping, host: &[u8], device: &[u8]) {
        let (is_counted, after) = (is_counted(mapping, host), mem::replace(&mut mapping.copied_at, site));
        self.copies.entry((site, mapping.origin)).or_default().downloads += u64::from(is_counted);
        let kind = match mapping.last_transfer {
            LastTransfer::Uploaded | LastTransfer::DownloadedUnchanged if is_counted && host == device => {
                Kind::RoundTrip
            }
            LastTransfer::Downloaded if is_counted && host == device => Kind::DuplicateTransfer,
            _ => return mapping.last_transfer = LastTransfer::Downloaded,
        };
        if kind == Kind::RoundTrip {
            mapping.last_transfer = LastTransfer::DownloadedUnchanged;
        }
        self.count((kind, site, mapping.origin), host.len()).after = after;
    }

    pub fn unmapped(&mut self, mapping: &Mapping, device: &[u8]) {
        if device.len() >= MIN_COPIED {
            if self.previous.len() >= MAX_PREVIOUS {
                self.previous.clear();
            }
            let is_repeated = self.previous.contains_key(&(mapping.device, mapping.host));
            let previous = self.previous.entry((mapping.device, mapping.host)).or_default();
            (previous.last_transfer, previous.copied_at) = (mapping.last_transfer, mapping.copied_at);
            if mapping.last_transfer != LastTransfer::None {
                previous.bytes.take(device);
            }
            if is_repeated && device.len() >= MIN_ALLOCATED {
                self.count((Kind::RepeatedAllocation, mapping.origin, mapping.origin), device.len());
            }
        }
    }

    /// The program allocates a block at call site `call`.
    pub fn allocated(&mut self, call: Origin, size: usize) {
        if self.freed.remove(&call) == Some(size) && size >= MIN_ALLOCATED {
            self.count((Kind::RepeatedAllocation, call, call), size);
        }
    }

    pub fn freed(&mut self, call: Origin, size: usize) {
        self.freed.insert(call, size);
    }

    fn is_worth_reporting(&self, (kind, site, origin): Key, waste: &Waste) -> bool {
        match kind {
            Kind::DuplicateTransfer | Kind::RoundTrip => {
                // If most copies carry new data, the others are unchanged only by chance.
                let copies =
                    self.copies.get(&(site, origin)).map_or(0, |copies| copies.uploads.max(copies.downloads));
                (waste.count >= MIN_COPIES && waste.bytes >= MIN_WASTED || waste.resent >= MIN_RESENT)
                    && 4 * waste.count >= 3 * (copies - 1)
            }
            Kind::RepeatedAllocation => waste.count >= MIN_ALLOCATIONS,
            _ => true,
        }
    }
}

fn times(count: u64) -> String {
    if count == 1 { "once".into() } else { format!("{count} times") }
}

impl Checker {
    pub(super) fn advise(&mut self) {
        for mapping in self.mappings.iter().filter(|mapping| mapping.cause == Cause::Map) {
            self.advisor.count((Kind::LeakedMapping, mapping.origin, mapping.origin), mapping.host.size());
        }
        let advisor = mem::take(&mut self.advisor);
        for (&key, waste) in
            advisor.wasted.iter().filter(|(key, waste)| advisor.is_worth_reporting(**key, waste))
        {
            if key.0 == Kind::DroppedWrites && self.report.has_error_about(key.2) {
                continue;
            }
            let (message, fix) = self.message_and_fix(key, waste);
            let finding =
                Finding { count: waste.count, bytes: Some(waste.bytes), ..self.finding(key, message, fix) };
            self.report.add(key, finding);
        }
    }

    fn message_and_fix(
        &self,
        (kind, site, origin): Key,
        &Waste { count, bytes, after, .. }: &Waste,
    ) -> (String, String) {
        let (name, item, at, times) =
            (self.sources.name(origin), self.sources.item(origin), self.sources.at(site), times(count));
        let since = self
            .sources
            .line(after)
            .filter(|_| after != site)
            .map_or_else(String::new, |line| format!(" since {line}"));
        let keep = |clause| {
            format!("keep it on the device with `target data map({clause}: {item})` around these directives")
        };
        match kind {
            Kind::DuplicateTransfer => (
                format!(
                    "the directive{at} copies {name} again, unchanged{since}, {times}: {bytes} bytes wasted"
                ),
                format!("{}, and update it only when it changes", keep("to")),
            ),
            Kind::RoundTrip => (
                format!(
                    "the directive{at} copies {name} back to where it came from, unchanged{since}, {times}: {bytes} bytes wasted"
                ),
                format!("{}; if no region changes it, map it `to`", keep("tofrom")),
            ),
            Kind::RepeatedAllocation if self.sources.is_call(site) => (
                format!(
                    "the call{at} allocates the same size again {times}: {bytes} bytes allocated and freed needlessly"
                ),
                "allocate the block once, and keep it".into(),
            ),
            Kind::RepeatedAllocation => (
                format!(
                    "the directive{at} allocates {name} again {times}: {bytes} bytes allocated and freed needlessly"
                ),
                keep("alloc"),
            ),
            Kind::LeakedMapping => (
                format!(
                    "{name} is mapped{at} and never unmapped ({times}): {bytes} bytes of device memory are left"
                ),
                format!("add `target exit data map(release: {item})`, or `map(from: {item})` for its values"),
            ),
            _ => (
                format!(
                    "the device changes {name}, and the directive{at} drops the changes ({times}, {bytes} bytes)"
                ),
                format!(
                    "if they are results, use `map(tofrom: {item})`; scratch data needs only `alloc` or `firstprivate`"
                ),
            ),
        }
    }
}
