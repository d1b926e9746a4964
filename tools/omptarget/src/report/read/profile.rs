//! Turns the events of a profile into the figures that a summary has.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use omptarget_reports::Process;
use omptarget_reports::summary::{Cost, Running, Site, Volume};
use serde::Deserialize;

use super::site::locate;
use super::{Damage, Detail, Flow};
use crate::report::model::{Activity, Ending, LineTotal, Part, Profile, Timing};

/// Times are in microseconds.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    ph: Phase,
    cat: Category,
    name: String,
    tid: u64,
    ts: f64,
    dur: f64,
    args: Arguments,
}

#[derive(Clone, Copy, Default, Deserialize)]
enum Phase {
    #[serde(rename = "X")]
    Complete,
    #[serde(rename = "i")]
    Instant,
    #[serde(rename = "C")]
    Counter,
    #[serde(rename = "M")]
    Metadata,
    #[default]
    #[serde(other)]
    Other,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Category {
    Construct,
    Kernel,
    Copy,
    Memory,
    Startup,
    Running,
    Process,
    #[default]
    #[serde(other)]
    Other,
}

/// Those of every kind of event. `Process` is not flattened in, since that makes serde buffer each event.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    source: Option<String>,
    function: Option<String>,
    variable: Option<String>,
    bytes: u64,
    name: Option<String>,
    job: Option<String>,
    rank: Option<u32>,
    host: Option<String>,
    process: Option<u32>,
    program: Option<String>,
    #[serde(rename = "beginningOfTime")]
    beginning_of_time: Option<f64>,
}

/// One thread's events are in order, and work follows its construct.
#[derive(Default)]
struct Thread {
    /// The latest construct. It is held back since without `-g` only its kernel tells its line.
    construct: Option<(Site, LineTotal)>,
    last_end: u64,
    /// The latest construct that was seen running, and when.
    running: Option<(Site, u64)>,
}

pub struct ProfileReader {
    detail: Detail,
    /// `None` until the event that names the process.
    process: Option<Process>,
    clock: Option<u64>,
    threads: BTreeMap<u64, Thread>,
    activity: Activity,
    last_time: u64,
    timing: Timing,
}

fn nanoseconds(microseconds: f64) -> u64 {
    (microseconds * 1e3).round() as u64
}

impl Event {
    fn time(&self) -> Range<u64> {
        let start = nanoseconds(self.ts);
        start..start.saturating_add(nanoseconds(self.dur))
    }

    fn into_site(self) -> Site {
        let place = self.args.source.and_then(|mut source| {
            let (file, line) = source.rsplit_once(':')?;
            let line: u32 = line.parse().ok()?;
            source.truncate(file.len());
            Some((source, line))
        });
        let (file, line) = place.unzip();
        Site { file, line, function: self.args.function, construct: self.name, kernel: None }
    }
}

impl ProfileReader {
    pub fn new(detail: Detail) -> Self {
        let (process, clock, threads, activity, last_time, timing) = Default::default();
        Self { detail, process, clock, threads, activity, last_time, timing }
    }

    /// Other programs write Chrome's format too, LLVM's own runtime among them.
    pub fn is_recognized(&self) -> bool {
        self.process.is_some()
    }

    pub fn add(&mut self, event: Event) -> Flow {
        if !self.is_recognized() {
            self.identify(event.args);
            return if self.is_recognized() { Flow::Continue(()) } else { Flow::Break(()) };
        }
        let time = event.time();
        let duration = time.end - time.start;
        self.last_time = self.last_time.max(time.end);
        match (event.ph, event.cat) {
            (Phase::Complete, Category::Construct) => {
                self.plot(Part::Undivided, time.clone());
                let thread = self.threads.entry(event.tid).or_default();
                thread.last_end = thread.last_end.max(time.end);
                let cost = Cost { calls: 1, nanoseconds: duration, ..Cost::default() };
                let previous =
                    thread.construct.replace((event.into_site(), LineTotal::new(cost, Vec::new())));
                self.count(previous);
            }
            (Phase::Complete, Category::Kernel) => {
                self.plot(Part::Kernels, time);
                if let Some((site, total)) = self.construct_on(event.tid) {
                    total.cost += Cost { kernels: 1, kernel_nanoseconds: duration, ..Cost::default() };
                    site.kernel = site.line.is_none().then_some(event.name);
                }
            }
            (Phase::Complete, Category::Copy) => {
                self.plot(Part::Copies, time);
                self.add_copy(event, duration);
            }
            (Phase::Complete, Category::Memory) if event.name.starts_with("allocate") => {
                if let Some((_, total)) = self.construct_on(event.tid) {
                    total.cost.allocations += Volume { count: 1, bytes: event.args.bytes };
                }
            }
            (Phase::Complete, Category::Startup) => {
                self.plot(Part::Startup, time);
                self.timing.startup = self.timing.startup.saturating_add(duration);
            }
            (Phase::Instant, Category::Running) => {
                let thread = self.threads.entry(event.tid).or_default();
                thread.running = Some((event.into_site(), time.start));
            }
            (Phase::Instant, Category::Process) if event.name == "exit" => {
                self.timing.ending = Ending::Finished
            }
            (Phase::Counter, _) if event.name == "device memory" => {
                self.timing.peak_bytes = self.timing.peak_bytes.max(Some(event.args.bytes));
            }
            _ => {}
        }
        Flow::Continue(())
    }

    pub fn finish(mut self, path: &Path, damage: Option<&Damage>) -> Timing {
        for Thread { construct, last_end, running } in std::mem::take(&mut self.threads).into_values() {
            self.count(construct);
            if let Some((site, since)) = running.filter(|&(_, since)| last_end <= since) {
                self.timing.running.push(Running { site, nanoseconds: self.last_time - since });
            }
        }
        // An old profile never says that its process finished, and a damaged one may have said so.
        let would_tell = self.clock.is_some() && damage.is_none();
        if self.timing.ending == Ending::Unknown && (would_tell || !self.timing.running.is_empty()) {
            self.timing.ending = Ending::Unfinished;
        }
        Timing {
            process: self.process.unwrap_or_default(),
            wall: Some(self.last_time),
            profile: Some(Profile { path: path.into(), clock: self.clock, activity: self.activity }),
            ..self.timing
        }
    }

    /// From the first event.
    fn identify(&mut self, arguments: Arguments) {
        let Arguments { name, job, rank, host, process: id, program, beginning_of_time, .. } = arguments;
        if beginning_of_time.is_some() {
            self.process = Some(Process { job, rank, host, id, program });
            // As a float it would be too large to be exact in nanoseconds.
            self.clock = beginning_of_time.map(|microseconds| (microseconds as u64).saturating_mul(1000));
        } else {
            // An old profile has only this name.
            let id =
                name.and_then(|name| name.strip_prefix("Host (process ")?.strip_suffix(')')?.parse().ok());
            self.process = id.map(|id| Process { id: Some(id), ..Process::default() });
        }
    }

    fn add_copy(&mut self, event: Event, duration: u64) {
        let Some((_, total)) = self.construct_on(event.tid) else { return };
        let mut cost = Cost { copy_nanoseconds: duration, ..Cost::default() };
        let direction = match &event.name {
            name if name.starts_with("to device") => &mut cost.to_device,
            name if name.starts_with("from device") => &mut cost.from_device,
            _ => &mut cost.between_devices,
        };
        *direction = Volume { count: 1, bytes: event.args.bytes };
        total.cost += cost;
        if let Some(variable) = event.args.variable {
            total.copied(variable, event.args.bytes);
        }
    }

    fn construct_on(&mut self, thread: u64) -> Option<&mut (Site, LineTotal)> {
        self.threads.get_mut(&thread)?.construct.as_mut()
    }

    fn count(&mut self, construct: Option<(Site, LineTotal)>) {
        if let Some((site, total)) = construct {
            self.timing.total += total.cost;
            self.timing.lines.entry(locate(site)).or_default().add(total);
        }
    }

    fn plot(&mut self, part: Part, time: Range<u64>) {
        if self.detail == Detail::Timeline {
            self.activity.add(part, time);
        }
    }
}
