//! Gets what the selected trials need: compilers, other programs, simulated drivers, and the runtime itself.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xtask::architecture::Architecture;
use xtask::cross::ensure_emulator;
use xtask::debian::ensure_program;
use xtask::install::{Profile, install};
use xtask::recipe::Device;
use xtask::simulator;
use xtask::toolchain::Clang;

use crate::case::Case;

#[derive(Default)]
pub struct Tools {
    compilers: BTreeMap<(u32, Device), Clang>,
    simulators: BTreeMap<Device, PathBuf>,
    prefixes: BTreeMap<(Profile, Architecture), PathBuf>,
}

impl Tools {
    /// Gets the compilers of a case and of its twin, and the programs that it runs.
    pub fn get_for_case(&mut self, case: &Case, release: u32, device: Device) -> Result<()> {
        for release in case.named_releases().chain([release]) {
            for device in [Device::Host, device] {
                if let Entry::Vacant(entry) = self.compilers.entry((release, device)) {
                    entry.insert(Clang::ensure(release, device)?);
                }
            }
        }
        if case.uses_flang() {
            [Device::Host, device]
                .iter()
                .try_for_each(|&device| self.clang(release, device).ensure_flang())?;
        }
        if let Device::Foreign(architecture) = device {
            ensure_emulator(architecture)?;
        }
        case.needs.iter().try_for_each(|(program, package)| ensure_program(program, &[package]).map(drop))
    }

    pub fn get_simulator(&mut self, device: Device) -> Result<()> {
        if device.is_simulated()
            && let Entry::Vacant(entry) = self.simulators.entry(device)
        {
            entry.insert(simulator::build(device)?);
        }
        Ok(())
    }

    pub fn get_runtime(&mut self, profile: Profile, architecture: Architecture) -> Result<()> {
        if let Entry::Vacant(entry) = self.prefixes.entry((profile, architecture)) {
            entry.insert(find_or_install(profile, architecture)?);
        }
        Ok(())
    }

    pub fn clang(&self, release: u32, device: Device) -> &Clang {
        &self.compilers[&(release, device)]
    }

    pub fn simulator(&self, gpu: Device) -> &Path {
        &self.simulators[&gpu]
    }

    pub fn prefix(&self, profile: Profile, architecture: Architecture) -> &Path {
        &self.prefixes[&(profile, architecture)]
    }
}

fn find_or_install(profile: Profile, architecture: Architecture) -> Result<PathBuf> {
    let (name, variable) = match profile {
        _ if architecture != Architecture::NATIVE => (architecture.to_string(), None),
        Profile::Release => ("release".into(), Some("OMPTARGET_TEST_PREFIX")),
        Profile::Debug => ("debug".into(), Some("OMPTARGET_TEST_DEBUG_PREFIX")),
    };
    if let Some(variable) = variable
        && let Some(given) = env::var_os(variable)
    {
        let prefix = xtask::root().join(given);
        ensure!(
            prefix.join("lib/libomptarget.so").exists(),
            "{variable}: no runtime in {}",
            prefix.display()
        );
        return Ok(prefix);
    }
    let prefix = xtask::target_dir().join("test-prefix").join(name);
    install(&prefix, profile, architecture)?;
    Ok(prefix)
}
