//! Counts wasted work, and reports it at exit if there is enough of it.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use omptarget_notice::{Cause, Origin};
use omptarget_reports::advice::{self, Advice, LastTransfer, MAX_SMALL_COPY, MIN_ALLOCATED, Subject, Waste};
use omptarget_trap::Span;

use super::Checker;
use crate::model::{Block, Fingerprint, Mapping, Purpose};
use crate::report::{Finding, Key, Kind};

const MIN_UNUSED: usize = 4096;
const MAX_PREVIOUS: usize = 1 << 16;

#[derive(Default)]
pub struct Tally {
    waste: Waste,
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
    wasted: BTreeMap<Key, Tally>,
    /// How many copies each directive has made of each variable.
    copies: BTreeMap<(Origin, Origin), Copies>,
    /// By device and host bytes.
    previous: BTreeMap<(u32, Span), PreviousCopy>,
    /// For each call site of `omp_target_alloc`, the size of a block from it that was freed since the last
    /// call.
    freed: BTreeMap<Origin, usize>,
    /// The list items of which a kernel has used at least one mapping.
    used: BTreeSet<Origin>,
}

/// A small partial copy is not counted: it may be a Fortran descriptor, which the compiler uploads
/// implicitly.
fn is_counted(mapping: &Mapping, copied: &[u8]) -> bool {
    copied.len() == mapping.host.size() || copied.len() >= 2 * MIN_ALLOCATED
}

impl Advisor {
    pub fn count(&mut self, key: Key, bytes: usize) -> &mut Tally {
        let tally = self.wasted.entry(key).or_default();
        tally.waste.count += 1;
        tally.waste.bytes += bytes as u64;
        tally
    }

    fn count_if_small(&mut self, site: Origin, mapping: &Mapping, bytes: usize) {
        if bytes <= MAX_SMALL_COPY {
            self.count((Kind::Waste(Advice::FrequentSmallCopies), site, mapping.origin), bytes);
        }
    }

    /// Called before `host` is copied over `device`. Both are the same part of the mapping.
    pub fn upload(&mut self, site: Origin, mapping: &mut Mapping, host: &[u8], device: &[u8]) {
        self.count_if_small(site, mapping, host.len());
        mapping.uploaded += host.len();
        let mut after = mem::replace(&mut mapping.copied_at, site);
        let is_counted = is_counted(mapping, host);
        self.copies.entry((site, mapping.origin)).or_default().uploads += u64::from(is_counted);
        let is_same = match self.previous.get_mut(&(mapping.device, mapping.host)) {
            _ if !is_counted => false,
            _ if mapping.last_transfer != LastTransfer::None => host == device,
            Some(previous) if previous.last_transfer != LastTransfer::None => {
                (mapping.last_transfer, after) = (previous.last_transfer, previous.copied_at);
                previous.bytes.matches(host)
            }
            _ => false,
        };
        if let Some(advice) = mapping.last_transfer.upload(is_same) {
            let tally = self.count((Kind::Waste(advice), site, mapping.origin), host.len());
            (tally.waste.resent, tally.after) = (tally.waste.resent + host.len() as u64, after);
        }
    }

    /// Called before `device` is copied over `host`.
    pub fn download(&mut self, site: Origin, mapping: &mut Mapping, host: &[u8], device: &[u8]) {
        self.count_if_small(site, mapping, host.len());
        let (is_counted, after) = (is_counted(mapping, host), mem::replace(&mut mapping.copied_at, site));
        self.copies.entry((site, mapping.origin)).or_default().downloads += u64::from(is_counted);
        if let Some(advice) = mapping.last_transfer.download(is_counted && host == device) {
            self.count((Kind::Waste(advice), site, mapping.origin), host.len()).after = after;
        }
    }

    pub fn unmapped(&mut self, mapping: &Mapping, device: &[u8]) {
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
            self.count(
                (Kind::Waste(Advice::RepeatedAllocation), mapping.origin, mapping.origin),
                device.len(),
            );
        }
    }

    /// The program allocates a block at call site `call`.
    pub fn allocated(&mut self, call: Origin, size: usize) {
        if self.freed.remove(&call) == Some(size) && size >= MIN_ALLOCATED {
            self.count((Kind::Waste(Advice::RepeatedAllocation), call, call), size);
        }
    }

    pub fn freed(&mut self, call: Origin, size: usize) {
        self.freed.insert(call, size);
    }

    fn is_worth_reporting(&self, (kind, site, origin): Key) -> bool {
        let Kind::Waste(advice) = kind else {
            return kind != Kind::UnusedTransfer || !self.used.contains(&origin);
        };
        let copies =
            self.copies.get(&(site, origin)).map_or(0, |copies| copies.uploads.max(copies.downloads));
        let waste = |advice| self.wasted.get(&(Kind::Waste(advice), site, origin)).map(|tally| tally.waste);
        advice.is_worth_reporting(&|advice| waste(advice).unwrap_or_default(), copies)
    }
}

impl Checker {
    /// Call this when a mapping ends.
    pub(super) fn note_use(&mut self, mapping: &Mapping) {
        let is_unused =
            |block: &mut Block| block.purpose == Purpose::Map && block.last_launch == 0 && !block.is_exposed;
        if !self.arena.block(mapping.address).is_some_and(is_unused) {
            self.advisor.used.insert(mapping.origin);
        } else if mapping.uploaded >= MIN_UNUSED {
            self.advisor.count((Kind::UnusedTransfer, mapping.origin, mapping.origin), mapping.uploaded);
        }
    }

    /// A routine reads this device memory, which counts as a use like a kernel's.
    pub(super) fn note_read_by_routine(&mut self, device: Span) {
        self.advisor.used.extend(self.mappings.overlapping(device).map(|mapping| mapping.origin));
    }

    pub(super) fn advise(&mut self) {
        for mapping in
            Vec::from_iter(self.mappings.iter().filter(|mapping| mapping.cause == Cause::Map).copied())
        {
            self.advisor.count((Kind::LeakedMapping, mapping.origin, mapping.origin), mapping.host.size());
            self.note_use(&mapping);
        }
        let advisor = mem::take(&mut self.advisor);
        for (&key, tally) in advisor.wasted.iter().filter(|(key, _)| advisor.is_worth_reporting(**key)) {
            if !matches!(key.0, Kind::DroppedWrites | Kind::UnusedTransfer)
                || !self.report.has_error_about(key.2)
            {
                self.report.add(key, self.advice(key, tally));
            }
        }
    }

    fn advice(&self, key @ (kind, site, origin): Key, &Tally { waste, after }: &Tally) -> Finding {
        let (name, item, at) = (self.sources.name(origin), self.sources.item(origin), self.sources.at(site));
        let (times, bytes) = (advice::times(waste.count), waste.bytes);
        let (message, fix) = match kind {
            Kind::Waste(advice) => {
                let subject = Subject {
                    variable: self.sources.variable(origin),
                    line: self.sources.line(site),
                    since: self.sources.line(after).filter(|_| after != site),
                    is_call: self.sources.is_call(site),
                };
                return Finding { mapped: self.sources.line(origin), ..advice.finding(subject, waste) };
            }
            Kind::UnusedTransfer => (
                format!(
                    "{name} is mapped{at} and sent to the device ({times}, {bytes} bytes), and no region uses it there"
                ),
                format!("do not map `{item}`, unless other inputs need it"),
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
        };
        Finding { count: waste.count, bytes: Some(bytes), ..self.finding(key, message, fix) }
    }
}
