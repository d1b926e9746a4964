//! `omptarget inspect`: finds a file's images and entries, and asks the runtime what it makes of them.

mod binary;
mod descriptor;
mod labels;
mod report;
mod requires;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use omptarget_plugin::bitcode;
use serde::Deserialize;

use self::binary::Binary;
use self::descriptor::Descriptor;
use self::report::{Device, Global, GlobalKind, Image, Report};
use crate::file;
use crate::installation::RUNTIME;
use crate::output::{self, Format};
use crate::runtime::Runtime;

const NO_OFFLOADING: u8 = 3;

/// Show a program's images, kernels and globals, and whether this machine can run it
#[derive(clap::Args)]
#[command(after_help = "\
The file is only read: it is never run or loaded.

Exit status: 0 if this machine can run it; 1 if not; 2 on an error; 3 if it has no device images.")]
pub struct Arguments {
    /// An executable or a shared library
    binary: PathBuf,
    #[command(flatten)]
    format: Format,
}

/// The runtime's answer for one descriptor.
#[derive(Deserialize)]
struct Module {
    images: Vec<Verdict>,
    entries: Vec<Item>,
    requires: Vec<String>,
    devices: Vec<Device>,
}

#[derive(Deserialize)]
struct Verdict {
    target: Option<String>,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Item {
    name: String,
    kind: ItemKind,
    size_bytes: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum ItemKind {
    Kernel,
    Variable,
    Reference,
    Indirect,
    #[serde(other)]
    Other,
}

pub fn run(arguments: &Arguments) -> Result<ExitCode> {
    let path = &arguments.binary;
    let Some(report) = examine(path).with_context(|| format!("cannot inspect {}", path.display()))? else {
        output::error(format_args!(
            "{} has no device images: it was not built with -fopenmp-targets or --offload-arch, or its \
             target regions are in a library",
            path.display()
        ));
        return Ok(NO_OFFLOADING.into());
    };
    arguments.format.print(&report)?;
    Ok(if report.runnable { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// `None` for a sound file with no images.
fn examine(path: &Path) -> Result<Option<Report>> {
    let bytes = file::map(path)?;
    let binary = Binary::parse(&bytes)?;
    let descriptors = descriptor::find_all(&binary);
    if descriptors.is_empty() {
        let registers = binary.import("__tgt_register_lib").is_some();
        ensure!(!registers, "it calls __tgt_register_lib, but its descriptor is damaged or made at run time");
        return Ok(None);
    }
    let mut report = Report {
        path: path.display().to_string(),
        host: binary.machine.to_string(),
        compilers: labels::compilers(binary.bytes),
        generation: labels::generation(&binary, &descriptors),
        soname: binary.needed().iter().find(|name| name.starts_with(RUNTIME)).map(|&name| name.into()),
        requires: requires::as_entry(&binary).map(|_| Vec::new()),
        ..Report::default()
    };
    let runtime = Runtime::open()?;
    for descriptor in &descriptors {
        let mut entries = descriptor.entries(&binary)?;
        entries.extend(requires::as_entry(&binary));
        add(&mut report, descriptor, runtime.describe_module(&descriptor.images, &entries)?);
    }
    for names in report.requires.iter_mut().chain([&mut report.compilers]) {
        names.sort();
        names.dedup();
    }
    // Rust spells one machine differently.
    if report.host != std::env::consts::ARCH.replace("powerpc", "ppc") {
        report.error = Some(format!("its host code is for {}", report.host));
    }
    report.runnable = report.error.is_none();
    Ok(Some(report))
}

fn add(report: &mut Report, descriptor: &Descriptor, module: Module) {
    if module.devices.is_empty() {
        let reasons: Vec<_> = module.images.iter().filter_map(|image| image.error.as_deref()).collect();
        let is_one_reason = reasons.iter().all(|reason| *reason == reasons[0]);
        let reason = reasons.first().filter(|_| is_one_reason);
        report.error = Some(reason.map_or("no device takes any of its images", |reason| reason).into());
    }
    for device in module.devices {
        if report.devices.iter().all(|known| known.uid != device.uid) {
            let (number, image) = (report.devices.len(), report.images.len() + device.image);
            report.devices.push(Device { number, image, ..device });
        }
    }
    for (image, Verdict { target, error }) in descriptor.images.iter().zip(module.images) {
        let code = labels::unwrapped(image);
        report.compilers.extend(labels::compilers(code));
        let (architecture, size_bytes) = (labels::architecture(code), image.len() as u64);
        let bitcode = code.starts_with(bitcode::MAGIC);
        report.images.push(Image { target, architecture, bitcode, size_bytes, error });
    }
    if let Some(requires) = &mut report.requires {
        requires.extend(module.requires);
    }
    for Item { name, kind, size_bytes } in module.entries {
        let global = |name: &str, kind, size_bytes| Global { name: name.into(), kind, size_bytes };
        match kind {
            ItemKind::Kernel => report.kernels.push(labels::kernel(name)),
            ItemKind::Variable => report.globals.push(global(&name, GlobalKind::Variable, Some(size_bytes))),
            ItemKind::Reference => {
                report.globals.push(global(
                    name.trim_end_matches("_decl_tgt_ref_ptr"),
                    GlobalKind::Reference,
                    None,
                ));
            }
            ItemKind::Indirect => report.globals.push(global(&name, GlobalKind::Indirect, None)),
            ItemKind::Other => {}
        }
    }
}
