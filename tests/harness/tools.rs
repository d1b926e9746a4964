//! Gets what the selected trials need: compilers, other programs, and the runtime itself.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use xtask::debian::ensure_program;
use xtask::install::{Profile, install};
use xtask::recipe::Device;
use xtask::toolchain::Clang;

use crate::job::Job;
use crate::plan::Setup;

#[derive(Default)]
pub struct Tools {
    compilers: BTreeMap<u32, Clang>,
    release_prefix: Option<PathBuf>,
    debug_prefix: Option<PathBuf>,
}

impl Tools {
    pub fn prepare(trials: &[(Arc<Job>, Setup)]) -> Result<Self> {
        let mut tools = Self::default();
        for (job, setup) in trials {
            for release in job.case.named_releases().chain([job.release]) {
                if let Entry::Vacant(entry) = tools.compilers.entry(release) {
                    entry.insert(Clang::ensure(release, Device::Host)?);
                }
            }
            for (program, package) in &job.case.needs {
                ensure_program(program, &[package])?;
            }
            let (prefix, variable, profile) = match setup {
                Setup::Debug => (&mut tools.debug_prefix, "OMPTARGET_TEST_DEBUG_PREFIX", Profile::Debug),
                _ => (&mut tools.release_prefix, "OMPTARGET_TEST_PREFIX", Profile::Release),
            };
            if prefix.is_none() {
                *prefix = Some(find_or_install(variable, profile)?);
            }
        }
        Ok(tools)
    }

    pub fn clang(&self, release: u32) -> &Clang {
        &self.compilers[&release]
    }

    pub fn prefix(&self, setup: Setup) -> &Path {
        let prefix = if setup == Setup::Debug { &self.debug_prefix } else { &self.release_prefix };
        prefix.as_deref().expect("every selected setup was prepared")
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
