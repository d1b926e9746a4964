//! One trace of all processes on one clock, for Perfetto. It reads each profile a second time.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::report::job::Job;
use crate::report::read::{Document, Flow, MERGED};

/// In a profile this process number is the host's, and the higher ones are devices.
const HOST: u64 = 1;

#[derive(Deserialize, Serialize)]
struct Event {
    #[serde(default)]
    pid: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    ts: Option<f64>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Event {
    /// Each process has a "Device 0".
    fn name_owner(&mut self, label: &str) {
        if self.pid != HOST
            && self.rest.get("name").is_some_and(|name| name == "process_name")
            && let Some(Value::String(name)) = self.rest.get_mut("args").and_then(|args| args.get_mut("name"))
        {
            *name += &format!(" ({label})");
        }
    }
}

pub fn write(job: &Job, path: &Path) -> Result<()> {
    ensure!(job.profiles().next().is_some(), "none of the files is a profile");
    let mut out = BufWriter::new(File::create(path)?);
    write!(out, r#"{{"{MERGED}":"omptarget report","displayTimeUnit":"ns","traceEvents":["#)?;
    let (mut numbers, mut separator) = (HashMap::new(), "\n");
    for (index, profile, offset) in job.profiles() {
        let mut written = Ok(());
        let copy = |mut event: Event| {
            event.name_owner(&job.labels[index]);
            let next = numbers.len() as u64 + 1;
            event.pid = *numbers.entry((index, event.pid)).or_insert(next);
            event.ts = event.ts.map(|ts| ((ts * 1e3).round() + offset as f64) / 1e3);
            written = append(&mut out, std::mem::replace(&mut separator, ",\n"), &event);
            if written.is_ok() { Flow::Continue(()) } else { Flow::Break(()) }
        };
        Document::read(&profile.path, copy).context("a profile can no longer be read")?;
        written?;
    }
    out.write_all(b"\n]}\n")?;
    Ok(out.flush()?)
}

fn append(out: &mut impl Write, separator: &str, event: &Event) -> io::Result<()> {
    out.write_all(separator.as_bytes())?;
    Ok(serde_json::to_writer(out, event)?)
}
