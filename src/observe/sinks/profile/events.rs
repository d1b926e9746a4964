//! The text of the profile's events. Each starts with the comma that parts it from the one before.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::{SystemTime, UNIX_EPOCH};
use std::{io, ptr};

use omptarget_plugin::timing::{self, Interval};
use omptarget_reports::Process;
use omptarget_reports::dwarf::DebugInfo;
use omptarget_reports::symbols::kernel_label;
use serde_json::{Value, json};

use super::file::ProfileFile;
use super::track::{Record, What};
use crate::observe::rows::Row;
use crate::observe::{site, startup};
use crate::support::PointerCache;

/// The format's process numbers: one for the host's threads, then one for each device.
const HOST: usize = 1;
const FIRST_DEVICE: usize = 2;

static DEVICE_NAMES: [OnceLock<Box<str>>; 1 << u8::BITS] = [const { OnceLock::new() }; _];

pub fn name_device(device: u8, name: &str) {
    DEVICE_NAMES[usize::from(device)].get_or_init(|| name.into());
}

pub struct Header {
    pub text: String,
    /// What ends the file after any event.
    pub trailer: String,
}

/// The first event has the beginning of time too, for a reader whose file is cut off.
pub fn header(process: &Process) -> Header {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64;
    let beginning = now.saturating_sub(timing::now() - startup::beginning()) / 1000;
    let who = process.rank.map_or_else(|| "Host".into(), |rank| format!("Rank {rank} on"));
    let (host, id) = (process.host.as_deref().unwrap_or_default(), process.id.unwrap_or_default());
    let mut args = json!(process);
    args["name"] = format!("{who} {host} (process {id})").into();
    args["beginningOfTime"] = beginning.into();
    let first = json!({"ph": "M", "name": "process_name", "pid": HOST, "tid": 0, "args": args});
    Header {
        text: format!("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{first}"),
        trailer: format!("\n],\"beginningOfTime\":{beginning}}}\n"),
    }
}

fn microseconds(time: u64) -> f64 {
    time.saturating_sub(startup::beginning()) as f64 / 1e3
}

pub fn startup(name: &str, Interval { start, end }: Interval) -> String {
    let (ts, dur) = (microseconds(start), (end - start) as f64 / 1e3);
    format!(
        ",\n{}",
        json!({"ph": "X", "cat": "startup", "name": name, "pid": HOST, "tid": 0, "ts": ts, "dur": dur})
    )
}

pub fn of_process(name: &str) -> String {
    let ts = microseconds(timing::now());
    format!(",\n{}", json!({"ph": "i", "cat": "process", "name": name, "pid": HOST, "tid": 0, "ts": ts}))
}

/// Writes records, from heads that it has rendered once.
#[derive(Default)]
pub struct Events {
    /// The text of an event up to its bytes.
    heads: Vec<Box<[u8]>>,
    index: PointerCache<usize>,
    /// The devices and threads whose tracks have names.
    named: BTreeSet<(u8, usize)>,
    text: Vec<u8>,
}

impl Events {
    #[inline]
    pub fn write(
        &mut self,
        record: &Record,
        debug_info: &mut DebugInfo,
        file: &mut ProfileFile,
    ) -> io::Result<()> {
        let key = (ptr::from_ref(record.row).addr(), record.variable.number() << 4 | record.what as usize);
        let head = match self.index.get(key) {
            Some(head) => head,
            None => {
                self.name_tracks(record.row, file)?;
                self.index.insert(key, self.heads.len());
                self.heads.push(head(record, debug_info).into_bytes().into());
                self.heads.len() - 1
            }
        };
        let (text, mut digits) = (&mut self.text, itoa::Buffer::new());
        text.clear();
        text.extend_from_slice(&self.heads[head]);
        text.extend_from_slice(digits.format(record.bytes).as_bytes());
        // The format counts microseconds.
        text.extend_from_slice(b"},\"ts\":");
        text.extend_from_slice(
            digits.format(record.time.start.saturating_sub(startup::beginning())).as_bytes(),
        );
        if record.what != What::Memory {
            text.extend_from_slice(b"e-3,\"dur\":");
            text.extend_from_slice(digits.format(record.time.end - record.time.start).as_bytes());
        }
        text.extend_from_slice(b"e-3}");
        file.add(text)
    }

    pub fn write_running(
        &mut self,
        row: &Row,
        since: u64,
        debug_info: &mut DebugInfo,
        file: &mut ProfileFile,
    ) -> io::Result<()> {
        self.name_tracks(row, file)?;
        let (name, args) = (row.construct.kind.name(), place(row, debug_info));
        let ts = microseconds(since);
        let event = json!({"ph": "i", "cat": "running", "name": name, "pid": HOST, "tid": row.thread, "args": args, "ts": ts});
        file.add(format!(",\n{event}").as_bytes())
    }

    #[cold]
    fn name_tracks(&mut self, row: &Row, file: &mut ProfileFile) -> io::Result<()> {
        let (device, thread) = (row.construct.device, format!("Thread {}", row.thread));
        if !self.named.insert((device, row.thread)) {
            return Ok(());
        }
        let model =
            DEVICE_NAMES[usize::from(device)].get().map(|name| format!(": {name}")).unwrap_or_default();
        let pid = FIRST_DEVICE + usize::from(device);
        let names = [
            ("thread_name", HOST, row.thread, &thread),
            ("process_name", pid, 0, &format!("Device {device}{model}")),
            ("thread_name", pid, row.thread, &thread),
        ];
        names.into_iter().try_for_each(|(what, pid, tid, name)| {
            let event = json!({"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}});
            file.add(format!(",\n{event}").as_bytes())
        })
    }
}

/// The arguments that say where a construct is.
fn place(row: &Row, debug_info: &mut DebugInfo) -> Value {
    let (site, mut args) = (row.site(debug_info), json!({}));
    if let (Some(file), Some(line)) = (&site.file, site.line) {
        args["source"] = format!("{file}:{line}").into();
    }
    site.function.iter().for_each(|function| args["function"] = json!(function));
    args
}

#[cold]
fn head(&Record { row, what, variable, .. }: &Record, debug_info: &mut DebugInfo) -> String {
    let (variable, device) =
        (site::variable_name(variable), FIRST_DEVICE + usize::from(row.construct.device));
    let named =
        |work: &str| variable.as_ref().map_or_else(|| work.into(), |variable| format!("{work} {variable}"));
    let (category, name): (_, String) = match what {
        What::Memory => {
            return format!(
                ",\n{{\"ph\":\"C\",\"name\":\"device memory\",\"pid\":{device},\"args\":{{\"bytes\":"
            );
        }
        What::Construct => ("construct", row.construct.kind.name().into()),
        What::Kernel => ("kernel", kernel_label(&row.construct.kernel.name())),
        What::Upload => ("copy", named("to device")),
        What::Download => ("copy", named("from device")),
        What::Peer => ("copy", named("between devices")),
        What::Allocate => ("memory", named("allocate")),
        What::Free => ("memory", named("free")),
        What::Fill => ("memory", named("fill")),
        What::Associate => ("memory", named("associate")),
        What::Disassociate => ("memory", named("disassociate")),
    };
    let (place, pid) = (place(row, debug_info), if what == What::Construct { HOST } else { device });
    let function = if what == What::Construct { &place["function"] } else { &Value::Null };
    let args: String = [("variable", &json!(variable)), ("source", &place["source"]), ("function", function)]
        .into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| format!("\"{key}\":{value},"))
        .collect();
    let (name, tid) = (json!(name), row.thread);
    format!(
        ",\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"name\":{name},\"pid\":{pid},\"tid\":{tid},\"args\":{{{args}\"bytes\":"
    )
}
