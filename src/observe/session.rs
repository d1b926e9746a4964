//! One thread's way to the listeners.

use super::clock::{self, Interval};
use super::count::Count;
use super::event::{Action, Construct, Event, Work};
use super::ledger::Ledger;
use super::listeners::Listeners;
use super::summary::Amounts;
use super::{check, debug, info, occupancy, ompt};
use crate::abi::Listed;

/// What a thread keeps from one construct to the next.
#[derive(Default)]
pub struct Session {
    ledger: Ledger,
    /// The running construct's work, for the profile.
    done: Vec<(Work, Interval)>,
}

/// A running construct. Who listens to it is settled when it begins.
pub struct Watch<'s> {
    session: &'s mut Session,
    pub construct: Construct,
    pub listeners: Listeners,
    /// When it began, and the latest reading of the clock.
    time: Interval,
    amounts: Amounts,
    tool: ompt::Scope,
}

impl Session {
    /// `items` is called only if somebody wants them.
    #[inline]
    pub fn begin(&mut self, construct: Construct, items: impl FnOnce() -> Vec<Listed>) -> Watch<'_> {
        let (listeners, start) = (Listeners::current(), clock::now());
        self.done.clear();
        let (time, amounts, tool) =
            (Interval { start, end: start }, Amounts::default(), ompt::Scope::default());
        let mut watch = Watch { session: self, construct, listeners, time, amounts, tool };
        if watch.is_prompt() {
            watch.tell(Event::Begin(&items()));
        }
        watch
    }

    /// Ends a construct that was only counted.
    #[inline]
    pub fn record(&mut self, construct: &Construct, mut count: Count) {
        count.publish_memory();
        let time = Interval { start: count.start, end: clock::now() };
        self.ledger.page().tally.add(construct, time, &count.amounts);
    }
}

impl Watch<'_> {
    #[inline]
    pub fn is_prompt(&self) -> bool {
        self.listeners.intersects(Listeners::PROMPT)
    }

    /// Tells those that listen promptly.
    #[inline]
    pub fn tell(&mut self, event: Event) {
        if self.is_prompt() {
            self.tell_each(event);
        }
    }

    #[inline(never)]
    fn tell_each(&mut self, event: Event) {
        if self.listeners.contains(Listeners::DEBUG) {
            debug::hear(&self.construct, event);
        }
        if self.listeners.contains(Listeners::INFO) {
            info::hear(&self.construct, event);
        }
        if self.listeners.contains(Listeners::OMPT) {
            self.tool.hear(&self.construct, event);
        }
        if self.listeners.contains(Listeners::CHECK) {
            check::hear(&self.construct, event);
        }
    }

    /// Comes before a run of `perform`, each of which then starts where the last one ended.
    #[inline]
    pub fn begin_work(&mut self) {
        if self.listeners.contains(Listeners::PROFILE) {
            self.time.end = clock::now();
        }
    }

    /// Has `work` done, and tells of it if that succeeds. `act` may fill in what was not known before.
    #[inline]
    pub fn perform<R, E>(
        &mut self,
        mut work: Work,
        act: impl FnOnce(&mut Work) -> Result<R, E>,
    ) -> Result<R, E> {
        self.tell(Event::Started(&work));
        let is_profiled = self.listeners.contains(Listeners::PROFILE);
        let start = if is_profiled && self.is_prompt() { clock::now() } else { self.time.end };
        let result = act(&mut work)?;
        if is_profiled {
            self.time.end = clock::now();
        }
        self.finish(work, start);
        Ok(result)
    }

    /// Tells of work that is not timed by itself.
    #[inline]
    pub fn note(&mut self, work: Work) {
        self.tell(Event::Started(&work));
        self.finish(work, self.time.end);
    }

    #[inline]
    fn finish(&mut self, work: Work, start: u64) {
        self.tell(Event::Finished(&work));
        self.amounts.count(&work);
        if self.listeners.contains(Listeners::SUMMARY) {
            match work.action {
                Action::Allocate => occupancy::add(self.construct.device, work.bytes),
                Action::Free => occupancy::remove(self.construct.device, work.bytes),
                _ => {}
            }
        }
        if self.listeners.contains(Listeners::PROFILE) {
            self.session.done.push((work, Interval { start, end: self.time.end }));
        }
    }

    /// The caller holds no lock.
    #[inline]
    pub fn end(mut self) {
        self.tell(Event::End);
        if self.listeners.intersects(Listeners::SUMMARY | Listeners::PROFILE) {
            self.time.end = clock::now();
            let Session { ledger, done } = self.session;
            let mut page = ledger.page();
            if self.listeners.contains(Listeners::SUMMARY) {
                page.tally.add(&self.construct, self.time, &self.amounts);
            }
            if self.listeners.contains(Listeners::PROFILE) {
                page.track.add(&self.construct, self.time, done);
            }
        }
    }
}
