//! Counts work that is wasted, and says so at the end if there is enough of it.

use std::collections::BTreeMap;
use std::mem;

use omptarget_notice::{Cause, Origin};
use omptarget_trap::Span;

use super::Checker;
use crate::model::{Fingerprint, History, Mapping};
use crate::report::{Finding, Key, Kind};

/// Copies and allocations of less than this are as cheap as the directive itself.
const MIN_COPIED: usize = 64;
const MIN_ALLOCATED: usize = 256;
/// Needless copies are worth a word from this many on, with this many bytes in all.
const MIN_COPIES: u64 = 3;
const MIN_WASTED: u64 = 2048;
/// So are any that have sent this many bytes again.
const MIN_RESENT: u64 = 64 << 10;
const MIN_ALLOCATIONS: u64 = 8;
const MAX_DEPARTED: usize = 1 << 16;

#[derive(Default)]
pub struct Tally {
    count: u64,
    bytes: u64,
    resent: u64,
    /// The directive whose copy has made the latest of these needless.
    after: Origin,
}

#[derive(Default)]
struct Copies {
    sent: u64,
    fetched: u64,
}

/// The last device copy that some host bytes have had.
#[derive(Default)]
struct Departed {
    bytes: Fingerprint,
    history: History,
    copied_at: Origin,
}

#[derive(Default)]
pub struct Advisor {
    tallies: BTreeMap<Key, Tally>,
    /// How many copies each directive has made of each variable.
    copies: BTreeMap<(Origin, Origin), Copies>,
    /// By device and host bytes.
    departed: BTreeMap<(u32, Span), Departed>,
    /// For each call of `omp_target_alloc`, the size of a block that has been freed since it last ran.
    freed: BTreeMap<Origin, usize>,
}

/// A small part of a mapping may be a Fortran descriptor, which the compiler sends unasked.
fn is_counted(mapping: &Mapping, copied: &[u8]) -> bool {
    copied.len() >= if copied.len() == mapping.host.size() { MIN_COPIED } else { 2 * MIN_ALLOCATED }
}

impl Advisor {
    pub fn count(&mut self, key: Key, bytes: usize) -> &mut Tally {
        let tally = self.tallies.entry(key).or_default();
        tally.count += 1;
        tally.bytes += bytes as u64;
        tally
    }

    /// `host` is about to replace `device`, which are the same part of a mapping.
    pub fn upload(&mut self, site: Origin, mapping: &mut Mapping, host: &[u8], device: &[u8]) {
        let mut history = mem::replace(&mut mapping.history, History::Sent);
        let mut after = mem::replace(&mut mapping.copied_at, site);
        if !is_counted(mapping, host) {
            return;
        }
        self.copies.entry((site, mapping.origin)).or_default().sent += 1;
        let is_known = match self.departed.get_mut(&(mapping.device, mapping.host)) {
            _ if history != History::None => host == device,
            Some(departed) if departed.history != History::None => {
                (history, after) = (departed.history, departed.copied_at);
                departed.bytes.matches(host)
            }
            _ => false,
        };
        if is_known {
            let kind = if history == History::Fetched { Kind::RoundTrip } else { Kind::DuplicateTransfer };
            let tally = self.count((kind, site, mapping.origin), host.len());
            (tally.resent, tally.after) = (tally.resent + host.len() as u64, after);
        }
    }

    /// `device` is about to replace `host`.
    pub fn download(&mut self, site: Origin, mapping: &mut Mapping, host: &[u8], device: &[u8]) {
        let (is_counted, after) = (is_counted(mapping, host), mem::replace(&mut mapping.copied_at, site));
        self.copies.entry((site, mapping.origin)).or_default().fetched += u64::from(is_counted);
        let kind = match mapping.history {
            History::Sent | History::Echoed if is_counted && host == device => Kind::RoundTrip,
            History::Fetched if is_counted && host == device => Kind::DuplicateTransfer,
            _ => return mapping.history = History::Fetched,
        };
        if kind == Kind::RoundTrip {
            mapping.history = History::Echoed;
        }
        self.count((kind, site, mapping.origin), host.len()).after = after;
    }

    pub fn unmapped(&mut self, mapping: &Mapping, device: &[u8]) {
        if device.len() >= MIN_COPIED {
            if self.departed.len() >= MAX_DEPARTED {
                self.departed.clear();
            }
            let is_repeated = self.departed.contains_key(&(mapping.device, mapping.host));
            let departed = self.departed.entry((mapping.device, mapping.host)).or_default();
            (departed.history, departed.copied_at) = (mapping.history, mapping.copied_at);
            if mapping.history != History::None {
                departed.bytes.take(device);
            }
            if is_repeated && device.len() >= MIN_ALLOCATED {
                self.count((Kind::RepeatedAllocation, mapping.origin, mapping.origin), device.len());
            }
        }
    }

    /// The program allocates a block, at `call`.
    pub fn allocated(&mut self, call: Origin, size: usize) {
        if self.freed.remove(&call) == Some(size) && size >= MIN_ALLOCATED {
            self.count((Kind::RepeatedAllocation, call, call), size);
        }
    }

    pub fn freed(&mut self, call: Origin, size: usize) {
        self.freed.insert(call, size);
    }

    fn is_worth_telling(&self, (kind, site, origin): Key, tally: &Tally) -> bool {
        match kind {
            Kind::DuplicateTransfer | Kind::RoundTrip => {
                // Where most copies bring news, the others only happen not to.
                let copies =
                    self.copies.get(&(site, origin)).map_or(0, |copies| copies.sent.max(copies.fetched));
                (tally.count >= MIN_COPIES && tally.bytes >= MIN_WASTED || tally.resent >= MIN_RESENT)
                    && 4 * tally.count >= 3 * (copies - 1)
            }
            Kind::RepeatedAllocation => tally.count >= MIN_ALLOCATIONS,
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
        for (&key, tally) in
            advisor.tallies.iter().filter(|(key, tally)| advisor.is_worth_telling(**key, tally))
        {
            if key.0 == Kind::DroppedWrites && self.report.has_error_about(key.2) {
                continue;
            }
            let (message, fix) = self.words(key, tally);
            let finding =
                Finding { count: tally.count, bytes: Some(tally.bytes), ..self.finding(key, message, fix) };
            self.report.add(key, finding);
        }
    }

    fn words(
        &self,
        (kind, site, origin): Key,
        &Tally { count, bytes, after, .. }: &Tally,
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
