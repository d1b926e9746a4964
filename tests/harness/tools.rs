//! Gets what the selected trials need: compilers, other programs, simulated drivers, and the runtime itself.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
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
    release_prefix: Option<PathBuf>,
    debug_prefix: Option<PathBuf>,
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
        case.needs.iter().try_for_each(|(program, package)| ensure_program(program, &[package]).map(drop))
    }

    pub fn get_simulator(&mut self, device: Device) -> Result<()> {
        if device != Device::Host
            && let Entry::Vacant(entry) = self.simulators.entry(device)
        {
            entry.insert(simulator::build(device)?);
        }
        Ok(())
    }

    pub fn get_runtime(&mut self, profile: Profile) -> Result<()> {
        let (prefix, variable) = match profile {
            Profile::Debug => (&mut self.debug_prefix, "OMPTARGET_TEST_DEBUG_PREFIX"),
            Profile::Release => (&mut self.release_prefix, "OMPTARGET_TEST_PREFIX"),
        };
        if prefix.is_none() {
            *prefix = Some(find_or_install(variable, profile)?);
        }
        Ok(())
    }

    pub fn clang(&self, release: u32, device: Device) -> &Clang {
        &self.compilers[&(release, device)]
    }

    pub fn simulator(&self, gpu: Device) -> &Path {
        &self.simulators[&gpu]
    }

    pub fn prefix(&self, profile: Profile) -> &Path {
        let prefix = if profile == Profile::Debug { &self.debug_prefix } else { &self.release_prefix };
        prefix.as_deref().expect("every selected job was prepared")
    }
}

fn find_or_install(variable: &str, profile: Profile) -> Result<PathBuf> {
    if let Some(given) = env::var_os(variable) {
        let prefix = xtask::root().join(given);
        ensure!(
            prefix.join("lib/libomptarget.so").exists(),
            "{variable}: no runtime in {}",
            prefix.display()
        );
        return Ok(prefix);
    }
    let prefix = xtask::target_dir().join("test-prefix").join(format!("{profile:?}").to_lowercase());
    install(&prefix, profile)?;
    Ok(prefix)
}
