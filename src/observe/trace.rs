//! The one record of a construct, which every listener reads: its changes to the table, its work, and their times.

use std::mem;
use std::ops::Range;

use omptarget_plugin::timing::{self, Interval};

use super::event::{Action, Backing, Change, Construct, Event, Mapping, RefcountChange, Work};
use super::listeners::Listeners;
use super::names::{Items, Names};
use super::recorder::Recorder;
use super::sinks::{check, debug, info, ompt};
use super::work_times;
use crate::abi::{MapArrays, Wait};

/// A construct is compiled twice: with a trace, and with [`NoTrace`], which leaves no code behind.
pub trait MaybeTrace {
    fn get(&self) -> Option<&Trace> {
        None
    }

    fn slot(&mut self) -> Option<&mut Option<Box<Trace>>> {
        None
    }

    fn get_mut(&mut self) -> Option<&mut Trace> {
        self.slot()?.as_deref_mut()
    }
}

pub struct NoTrace;

impl MaybeTrace for NoTrace {}

impl MaybeTrace for &mut Option<Box<Trace>> {
    fn get(&self) -> Option<&Trace> {
        self.as_deref()
    }

    fn slot(&mut self) -> Option<&mut Option<Box<Trace>>> {
        Some(self)
    }
}

/// Reusable, so that a construct allocates nothing once its vectors have grown.
#[derive(Default)]
pub struct Trace {
    pub construct: Construct,
    /// Settled when the construct begins.
    listeners: Listeners,
    changes: Vec<Change>,
    /// One of them makes or removes a mapping.
    changes_memory: bool,
    /// How many of `changes` are in `names` and `works`.
    recorded: usize,
    /// How many of them the callbacks know. They learn of removals last.
    announced: usize,
    works: Vec<Work>,
    /// When the running batch started, and the index in it of each of the last `works`.
    batch_start: u64,
    running: Vec<usize>,
    /// What the plugin says of each operation of that batch.
    times: Vec<Interval>,
    names: Names,
    tool: ompt::Scope,
    recorder: Recorder,
}

impl Trace {
    /// A routine has no `items`.
    #[inline]
    pub fn begin(&mut self, construct: Construct, items: Option<(&MapArrays, Items)>) {
        (self.construct, self.listeners) = (construct, Listeners::current());
        (self.recorded, self.announced, self.changes_memory) = (0, 0, false);
        self.changes.clear();
        self.works.clear();
        self.running.clear();
        self.recorder.begin(&construct, self.listeners);
        if self.has_callbacks() {
            self.tell_begin(items);
        }
    }

    #[inline(never)]
    fn tell_begin(&mut self, items: Option<(&MapArrays, Items)>) {
        self.names.clear();
        let mut list_items = Vec::new();
        if let Some((arrays, mut items)) = items {
            if self.names_early() {
                self.names.add_items(&mut items);
            }
            list_items.extend(arrays.list_items().map(|item| (item, items.origin(item.name))));
        }
        self.call_back(Event::Begin(&list_items));
    }

    pub fn has_callbacks(&self) -> bool {
        self.listeners.intersects(Listeners::WITH_CALLBACKS)
    }

    /// Whether a copy needs its variable's name when it starts, and not only when the construct ends.
    fn names_early(&self) -> bool {
        self.listeners.contains(Listeners::INFO)
    }

    /// Whether a listener has to run between one operation and the next.
    pub fn splits_batches(&self) -> bool {
        self.listeners.contains(Listeners::CHECK)
            || self.listeners.contains(Listeners::OMPT) && ompt::brackets_operations()
    }

    /// The caller holds no lock, unless there are no callbacks.
    #[inline]
    pub fn tell(&mut self, event: Event) {
        if self.has_callbacks() {
            self.call_back(event);
        }
    }

    #[inline(never)]
    fn call_back(&mut self, event: Event) {
        if self.listeners.contains(Listeners::DEBUG) {
            debug::on_event(&self.construct, event);
        }
        if self.listeners.contains(Listeners::INFO) {
            info::on_event(&self.construct, event);
        }
        if self.listeners.contains(Listeners::OMPT) {
            self.tool.on_event(&self.construct, event);
        }
        if self.listeners.contains(Listeners::CHECK) {
            check::on_event(&self.construct, event);
        }
    }

    /// May be called under a lock. `announce_changes` follows.
    #[inline]
    pub fn add_change(&mut self, change: Change) {
        self.changes_memory |= matches!(change.refcount, RefcountChange::Created | RefcountChange::Removed);
        self.changes.push(change);
    }

    #[inline]
    pub fn announce_changes(&mut self) {
        self.record_changes();
        if self.has_callbacks() {
            self.announce_first(self.changes.len());
        }
    }

    #[inline]
    fn record_changes(&mut self) {
        if self.recorded < self.changes.len() && (self.changes_memory || self.names_early()) {
            self.record_new_changes();
        }
    }

    fn record_new_changes(&mut self) {
        let first = mem::replace(&mut self.recorded, self.changes.len());
        if self.names_early() {
            self.names.add_mappings(&self.changes[first..]);
        }
        self.record_memory(Action::Allocate, first);
    }

    fn announce_first(&mut self, count: usize) {
        while self.announced < count {
            let change = self.changes[self.announced];
            self.announced += 1;
            if change.refcount != RefcountChange::Removed {
                self.call_back(Event::Changed(&change));
                self.tell_memory_work(Action::Allocate, &change);
            }
        }
    }

    /// LLVM tells of each new mapping just before its upload, and tools expect that order.
    fn announce_before(&mut self, work: &Work) {
        let waiting = &self.changes[self.announced..];
        let is_for = |Change { mapping, .. }: &Change| {
            work.address.wrapping_sub(mapping.address) < mapping.host.size()
        };
        let keeps_order = matches!(work.action, Action::Upload) && !self.listeners.contains(Listeners::CHECK);
        let last = keeps_order.then(|| waiting.iter().position(is_for)).flatten();
        self.announce_first(last.map_or(self.changes.len(), |last| self.announced + last + 1));
    }

    fn tell_memory_work(&mut self, action: Action, change: &Change) {
        if let Some(work) = memory_work(action, change, self.time()) {
            self.call_back(Event::Started(&work));
            self.call_back(Event::Finished(&work));
        }
    }

    fn time(&self) -> u64 {
        if self.listeners.intersects(Listeners::WITH_TIMES) { timing::now() } else { 0 }
    }

    /// Records the allocations or the releases of the changes from `first` on.
    #[inline]
    fn record_memory(&mut self, action: Action, first: usize) {
        let works =
            |now| self.changes[first..].iter().filter_map(move |change| memory_work(action, change, now));
        let (count, bytes) = works(0).fold((0, 0), |(count, bytes), work| (count + 1, bytes + work.bytes));
        if count > 0 {
            let now = self.time();
            if self.listeners.intersects(Listeners::PROFILE | Listeners::ADVICE) {
                self.works.extend(works(now));
            }
            self.recorder.add_memory(action, count, bytes, now);
        }
    }

    /// The works from `first` on, if there are callbacks to tell of them.
    fn works_to_tell(&self, first: usize) -> Range<usize> {
        if self.has_callbacks() { first..self.works.len() } else { 0..0 }
    }

    /// Comes before a batch of `count` operations, of which `works` gives the indices and descriptions.
    /// Gives the place for the plugin's times, if anybody wants them.
    #[inline]
    pub fn start_batch(
        &mut self,
        count: usize,
        works: impl Iterator<Item = (usize, Work)>,
    ) -> Option<&mut [Interval]> {
        self.record_changes();
        let first = self.works.len();
        works.for_each(|(index, work)| {
            self.works.push(work);
            self.running.push(index);
        });
        if self.is_only_counted() { None } else { self.watch_batch(first, count) }
    }

    /// True for most calls under the summary alone.
    #[inline]
    fn is_only_counted(&self) -> bool {
        self.listeners == Listeners::SUMMARY && !self.recorder.is_timed()
    }

    #[inline(never)]
    fn watch_batch(&mut self, first: usize, count: usize) -> Option<&mut [Interval]> {
        if self.names_early() {
            self.works[first..].iter_mut().for_each(|work| work.variable = self.names.of(work));
        }
        for index in self.works_to_tell(first) {
            let work = self.works[index];
            self.announce_before(&work);
            self.call_back(Event::Started(&work));
        }
        if !self.is_timed() {
            return None;
        }
        // A kernel alone, or copies alone, take the time of their batch. That is enough for the summary.
        let has_kernel =
            || self.works[first..].iter().any(|work| matches!(work.action, Action::Kernel { .. }));
        let asks_plugin = self.listeners.intersects(Listeners::WITH_TIMES)
            || (count > 1 || self.construct.wait == Wait::Nowait) && has_kernel();
        self.times.clear();
        self.times.resize(if asks_plugin { count } else { 0 }, Interval::default());
        self.batch_start = timing::now();
        asks_plugin.then_some(&mut self.times[..])
    }

    #[inline]
    fn is_timed(&self) -> bool {
        self.listeners.intersects(Listeners::WITH_TIMES) || self.recorder.is_timed()
    }

    /// The batch has succeeded.
    #[inline]
    pub fn finish_batch(&mut self) {
        if self.is_only_counted() { self.running.clear() } else { self.finish_watched_batch() }
    }

    #[inline(never)]
    fn finish_watched_batch(&mut self) {
        let first = self.works.len() - self.running.len();
        if self.is_timed() {
            let works = &mut self.works[first..];
            works
                .iter_mut()
                .zip(&self.running)
                .for_each(|(work, &index)| work.time = self.times.get(index).copied().unwrap_or_default());
            work_times::fill_in(works, Interval { start: self.batch_start, end: timing::now() });
        }
        if self.listeners.contains(Listeners::ADVICE) {
            self.recorder.examine_copies(&self.works, first);
        }
        self.running.clear();
        for index in self.works_to_tell(first) {
            self.call_back(Event::Finished(&{ self.works[index] }));
        }
    }

    /// Has a routine's work done by `act`, which gives its device address.
    pub fn perform<E>(&mut self, work: Work, act: impl FnOnce() -> Result<usize, E>) -> Result<usize, E> {
        self.start_batch(1, [(0, work)].into_iter());
        let address = act()?;
        self.works.last_mut().expect("it has started").address = address;
        self.finish_batch();
        if matches!(work.action, Action::Allocate | Action::Free) {
            self.recorder.add_memory(work.action, 1, work.bytes, self.time());
        }
        Ok(address)
    }

    /// The caller holds no lock. A routine has no `items`.
    pub fn end(&mut self, items: Option<Items>) {
        // Work that has failed is left out.
        self.works.truncate(self.works.len() - self.running.len());
        self.announce_changes();
        if self.changes_memory {
            self.record_memory(Action::Free, 0);
            // In reverse, as LLVM does.
            for index in if self.has_callbacks() { 0..self.changes.len() } else { 0..0 }.rev() {
                let change = self.changes[index];
                if change.refcount == RefcountChange::Removed {
                    self.call_back(Event::Changed(&change));
                }
                self.tell_memory_work(Action::Free, &change);
            }
        }
        self.tell(Event::End);
        if self.listeners.intersects(Listeners::WITH_ROWS) {
            let end = timing::now();
            if let Some(items) = items.filter(|_| !self.names_early()) {
                self.names.name_copies(&mut self.works, &self.changes, items);
            }
            self.recorder.end(end, &self.works);
        }
    }
}

/// The allocation or release that a change stands for. Memory comes from the cache, so it takes no time of its own.
fn memory_work(action: Action, change: &Change, now: u64) -> Option<Work> {
    let Mapping { host, address, backing, origin, .. } = change.mapping;
    let is_due = match action {
        Action::Allocate => change.refcount == RefcountChange::Created,
        _ => change.refcount == RefcountChange::Removed || backing == Backing::Private,
    };
    let time = Interval { start: now, end: now };
    (is_due && matches!(backing, Backing::Allocated | Backing::Private)).then_some(Work {
        action,
        variable: origin,
        other: host.start,
        address,
        bytes: host.size(),
        is_contiguous: false,
        time,
    })
}
