//! `LIBOMPTARGET_PROFILE`: every construct and all its work, in Chrome's trace format.
//!
//! Each thread writes text into a buffer of its own, from heads that it has rendered once. The file is whole
//! JSON after every buffer, so a program that crashes leaves all but its last events.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::process;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use crate::observe::event::{Action, Construct, Work};
use crate::observe::listeners::Listeners;
use crate::observe::{output, report};
use crate::support::PointerCache;
use crate::support::sync::{Mutex, Rank};
use omptarget_plugin::timing::{self, Interval};

const BUFFER: usize = 128 << 10;
const TRAILER: &[u8] = b"\n]}\n";
/// The format's process numbers: one for the host's threads, then one for each device.
const HOST: usize = 1;
const FIRST_DEVICE: usize = 2;

pub struct Sink {
    path: Option<PathBuf>,
    is_forked: bool,
    state: State,
    /// The names of the devices that have been opened.
    devices: Vec<(u8, String)>,
}

enum State {
    Unopened,
    /// A file that can be sought in always has its trailer.
    Open {
        file: File,
        is_seekable: bool,
    },
    Closed,
}

pub static SINK: Mutex<Sink> = Mutex::new(
    Rank::Profile,
    Sink { path: None, is_forked: false, state: State::Unopened, devices: Vec::new() },
);
static ZERO: AtomicU64 = AtomicU64::new(0);

pub fn start(path: PathBuf) {
    let _ = ZERO.compare_exchange(0, timing::now(), Ordering::Relaxed, Ordering::Relaxed);
    let mut sink = SINK.lock();
    sink.path = Some(path);
    Listeners::PROFILE.switch(true);
    // Now, so that a bad path is reported before a long run and not after it.
    sink.write(b"");
}

pub fn name_device(device: u8, name: &str) {
    SINK.lock().devices.push((device, name.into()));
}

/// Every track has been flushed.
pub fn finish() {
    if let State::Open { mut file, is_seekable: false } =
        std::mem::replace(&mut SINK.lock().state, State::Closed)
    {
        // There is nothing left to save by a warning.
        let _ = file.write_all(TRAILER);
    }
}

fn name_track(what: &str, pid: usize, tid: usize, name: String) -> Value {
    json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}})
}

impl Sink {
    /// A child process writes a file of its own, if it offloads.
    pub fn forget_file(&mut self) {
        (self.state, self.is_forked) = (State::Unopened, true);
    }

    fn write(&mut self, events: &[u8]) {
        let mut header = String::new();
        if let (State::Unopened, Some(path)) = (&self.state, &self.path) {
            let opened = |mut file: File| State::Open { is_seekable: file.stream_position().is_ok(), file };
            self.state = output::create("profile", path, self.is_forked).map_or(State::Closed, opened);
            let host = name_track("process_name", HOST, 0, format!("Host (process {})", process::id()));
            header = format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{host}");
        }
        let State::Open { file, is_seekable } = &mut self.state else {
            return Listeners::PROFILE.switch(false);
        };
        if let Err(error) = append(file, *is_seekable, [header.as_bytes(), events]) {
            report::warn(&format!("the profile ends here, since it cannot be written: {error}"));
            self.state = State::Closed;
        }
    }
}

fn append(file: &mut File, is_seekable: bool, parts: [&[u8]; 2]) -> io::Result<()> {
    if !is_seekable {
        return parts.iter().try_for_each(|part| file.write_all(part));
    }
    let start = file.stream_position()?;
    let written = parts.iter().chain([&TRAILER]).try_for_each(|part| file.write_all(part));
    if written.is_err() {
        // A full disk leaves what was there before.
        let _ = file
            .set_len(start)
            .and_then(|()| file.seek(SeekFrom::Start(start)))
            .and_then(|_| file.write(TRAILER));
    }
    written.and_then(|()| file.seek_relative(-(TRAILER.len() as i64)))
}

/// One thread's events.
pub struct Track {
    thread: usize,
    text: Vec<u8>,
    /// The text of an event up to its bytes: for each construct, and by that one's index for each kind of work.
    heads: Vec<Box<[u8]>>,
    constructs: PointerCache<usize>,
    works: PointerCache<usize>,
    devices: Vec<u8>,
}

/// The category and the name of a kind of work, and a number for it.
fn describe(action: Action) -> (&'static str, &'static str, usize) {
    match action {
        Action::Allocate => ("memory", "allocate", 0),
        Action::Free => ("memory", "free", 1),
        Action::Upload => ("copy", "to device", 2),
        Action::Download => ("copy", "from device", 3),
        Action::Peer(_) => ("copy", "between devices", 4),
        Action::Fill => ("memory", "fill", 5),
        Action::Kernel { .. } => ("kernel", "kernel", 6),
        Action::Associate => ("memory", "associate", 7),
        Action::Disassociate => ("memory", "disassociate", 8),
    }
}

impl Track {
    pub fn new(thread: usize) -> Self {
        let (heads, constructs, works, devices, text) = Default::default();
        Self { thread, text, heads, constructs, works, devices }
    }

    pub fn add(&mut self, construct: &Construct, time: Interval, works: &[Work]) {
        let whole = self.constructs.get(construct.key()).unwrap_or_else(|| self.learn_construct(construct));
        let is_copy = |action| matches!(action, Action::Upload | Action::Download | Action::Peer(_));
        self.write(
            whole,
            works.iter().filter(|work| is_copy(work.action)).map(|work| work.bytes).sum(),
            time,
        );
        for work in works {
            let key = (whole, work.variable.number() << 4 | describe(work.action).2);
            let head = self.works.get(key).unwrap_or_else(|| self.learn_work(key, construct, work));
            self.write(head, work.bytes, work.time);
        }
    }

    #[inline]
    fn write(&mut self, head: usize, bytes: usize, Interval { start, end }: Interval) {
        let (text, mut digits) = (&mut self.text, itoa::Buffer::new());
        text.extend_from_slice(&self.heads[head]);
        text.extend_from_slice(digits.format(bytes).as_bytes());
        // The format counts microseconds.
        text.extend_from_slice(b"},\"ts\":");
        text.extend_from_slice(digits.format(start.saturating_sub(ZERO.load(Ordering::Relaxed))).as_bytes());
        text.extend_from_slice(b"e-3,\"dur\":");
        text.extend_from_slice(digits.format(end - start).as_bytes());
        text.extend_from_slice(b"e-3}");
        if text.len() >= BUFFER {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        if !self.text.is_empty() {
            SINK.lock().write(&self.text);
            self.text.clear();
        }
    }

    #[cold]
    fn learn_construct(&mut self, construct: &Construct) -> usize {
        if !self.devices.contains(&construct.device) {
            self.name_tracks(construct.device);
        }
        let name = construct.kind.name();
        let head = self.render(construct, ("construct", name.into()), HOST, None);
        self.constructs.insert(construct.key(), head);
        head
    }

    #[cold]
    fn learn_work(&mut self, key: (usize, usize), construct: &Construct, work: &Work) -> usize {
        let (category, what, _) = describe(work.action);
        let variable = work.variable.source().variable.map(|variable| variable.0);
        let name = match (work.action, &variable) {
            (Action::Kernel { .. }, _) => construct.kernel.name(),
            (_, Some(variable)) => format!("{what} {variable}"),
            (_, None) => what.into(),
        };
        let head =
            self.render(construct, (category, name), FIRST_DEVICE + usize::from(construct.device), variable);
        self.works.insert(key, head);
        head
    }

    fn render(
        &mut self,
        construct: &Construct,
        (category, name): (&str, String),
        pid: usize,
        variable: Option<String>,
    ) -> usize {
        let field = |key: &str, text: Option<String>| {
            text.map(|text| format!("\"{key}\":{},", json!(text))).unwrap_or_default()
        };
        let source = field("source", construct.site.source().place.map(|place| place.to_string()));
        let (name, tid, variable) = (json!(name), self.thread, field("variable", variable));
        let head = format!(
            ",\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"name\":{name},\"pid\":{pid},\"tid\":{tid},\"args\":{{{variable}{source}\"bytes\":"
        );
        self.heads.push(head.into_bytes().into());
        self.heads.len() - 1
    }

    fn name_tracks(&mut self, device: u8) {
        let known = SINK
            .lock()
            .devices
            .iter()
            .find(|(number, _)| *number == device)
            .map(|(_, name)| format!(": {name}"));
        let (pid, thread) = (FIRST_DEVICE + usize::from(device), || format!("Thread {}", self.thread));
        for name in [
            name_track("thread_name", HOST, self.thread, thread()),
            name_track("process_name", pid, 0, format!("Device {device}{}", known.unwrap_or_default())),
            name_track("thread_name", pid, self.thread, thread()),
        ] {
            self.text.extend(format!(",\n{name}").bytes());
        }
        self.devices.push(device);
    }
}
