//! `omptarget info`. The fields of these types are its JSON, which only ever grows.

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::output::{BAD, CAUTION, Format, GOOD, HEADING, Size};
use crate::runtime::Runtime;

/// Show the plugins and their devices, and why any plugin finds none
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 if programs can get a device; 1 if not; 2 on an error.")]
pub struct Arguments {
    #[command(flatten)]
    format: Format,
}

#[derive(Deserialize, Serialize)]
struct Report {
    version: String,
    #[serde(skip_deserializing)]
    runtime: String,
    offload: Offload,
    plugin_path: Vec<String>,
    plugins: Vec<Plugin>,
    skipped: Vec<Skipped>,
    virtual_gpu: VirtualGpu,
}

#[derive(Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum VirtualGpu {
    On,
    Off,
    NotInstalled,
}

#[derive(Deserialize, Serialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Offload {
    Default,
    Mandatory,
    Disabled,
}

#[derive(Deserialize, Serialize)]
struct Plugin {
    name: String,
    path: String,
    target: Option<String>,
    devices: Vec<Device>,
    error: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Device {
    index: u32,
    name: String,
    uid: String,
    memory_bytes: u64,
    group_memory_bytes: u64,
    unified_shared_memory: bool,
    zero_copy: bool,
}

#[derive(Deserialize, Serialize)]
struct Skipped {
    path: String,
    error: String,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let runtime = Runtime::open()?;
    let report = Report { runtime: runtime.path.display().to_string(), ..runtime.describe_devices()? };
    arguments.format.print(&report)?;
    let has_device = report.plugins.iter().any(|plugin| !plugin.devices.is_empty());
    Ok(if has_device && report.offload != Offload::Disabled { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADING}Runtime{HEADING:#}      {} ({})", self.runtime, self.version)?;
        writeln!(f, "{HEADING}Plugin path{HEADING:#}  {}", self.plugin_path.join(":"))?;
        self.plugins.iter().try_for_each(|plugin| write!(f, "\n{plugin}"))?;
        for Skipped { path, error } in &self.skipped {
            writeln!(f, "\n{BAD}Skipped{BAD:#} {path}: {error}")?;
        }
        if self.plugins.is_empty() {
            writeln!(f, "\n{BAD}No plugin{BAD:#} is on the plugin path, so there are no devices.")?;
        }
        if self.virtual_gpu == VirtualGpu::Off {
            writeln!(
                f,
                "\nThe virtual GPU is off. `omptarget run --virtual-gpu` runs NVIDIA GPU code on the CPU."
            )?;
        }
        if self.offload == Offload::Disabled {
            writeln!(f, "\n{BAD}OMP_TARGET_OFFLOAD is DISABLED{BAD:#}, so programs get no devices.")?;
        }
        Ok(())
    }
}

impl fmt::Display for Plugin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{HEADING}{}{HEADING:#}: ", self.name)?;
        match (&self.error, self.devices.len()) {
            (Some(why), _) => writeln!(f, "{CAUTION}no devices{CAUTION:#}: {why}")?,
            (None, 1) => writeln!(f, "{GOOD}1 device{GOOD:#}")?,
            (None, count) => writeln!(f, "{GOOD}{count} devices{GOOD:#}")?,
        }
        for device in &self.devices {
            writeln!(f, "  {}  {}, UID {}", device.index, device.name, device.uid)?;
            write!(f, "     {} of memory", Size(device.memory_bytes))?;
            if device.group_memory_bytes > 0 {
                write!(f, ", {} for each team", Size(device.group_memory_bytes))?;
            }
            let features =
                [(device.unified_shared_memory, "unified shared memory"), (device.zero_copy, "zero copy")];
            features.iter().filter(|(has, _)| *has).try_for_each(|(_, name)| write!(f, ", {name}"))?;
            writeln!(f)?;
        }
        Ok(())
    }
}
