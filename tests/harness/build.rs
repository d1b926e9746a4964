//! One case built with one release of clang, for one kind of device.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow};
use xtask::architecture::Architecture;
use xtask::cross::ensure_emulator;
use xtask::files::{empty_folder, is_elf, sorted_entries, write_script};
use xtask::recipe::{Device, cuda_kit};

use crate::case::{COMPILERS, Case, TESTS};
use crate::shell::Shell;
use crate::tools::Tools;

const LIMIT: Duration = Duration::from_secs(300);

pub struct Build {
    pub case: Arc<Case>,
    pub release: u32,
    pub device: Device,
    outcome: OnceLock<Result<()>>,
}

impl Build {
    pub fn new(case: Arc<Case>, release: u32, device: Device) -> Self {
        Self { case, release, device, outcome: OnceLock::new() }
    }

    /// Holds what is built, and a folder for each run.
    pub fn folder(&self) -> PathBuf {
        let case = self.case.name.replace("::", "/");
        xtask::target_dir().join(format!("cases/{case}-{}-{}", self.release, self.device))
    }

    /// Builds, unless that was done before, and returns the folder with the result.
    pub fn ensure(&self, tools: &Tools, prefix: &Path) -> Result<PathBuf> {
        let built = self.folder().join("built");
        let outcome = self.outcome.get_or_init(|| self.make(tools, prefix, &built));
        outcome.as_ref().map(|()| built).map_err(|why| anyhow!("build for {}: {why:#}", self.device))
    }

    /// The programs and libraries that it makes.
    pub fn binaries(&self, tools: &Tools, prefix: &Path) -> Result<Vec<PathBuf>> {
        elf_files(&self.ensure(tools, prefix)?)
    }

    /// A shell with the variables that every command of the case gets.
    pub fn shell(&self, tools: &Tools, prefix: &Path, folder: PathBuf) -> Result<Shell> {
        let clang = tools.clang(self.release, self.device);
        let mut shell = Shell { launcher: Vec::new(), folder, variables: Vec::new() };
        shell.set([
            ("SRC", OsString::from(&self.case.source)),
            ("TESTS", TESTS.into()),
            ("PREFIX", prefix.into()),
            ("STOCK", clang.stock_lib().into()),
            ("DEVICE", self.device.to_string().into()),
            ("RELEASE", self.release.to_string().into()),
        ]);
        if self.case.devices == [Device::Cuda] {
            shell.set([("CUDA", cuda_kit()?.into())]);
        }
        for release in self.case.named_releases() {
            shell.set([(&*format!("STOCK{release}"), tools.clang(release, self.device).stock_lib().into())]);
        }
        for (name, driver) in COMPILERS {
            shell.set([(name, clang.driver(driver).into())]);
            for release in self.case.named_releases() {
                let driver = tools.clang(release, self.device).driver(driver);
                shell.set([(&*format!("{name}{release}"), driver.into())]);
            }
        }
        Ok(shell)
    }

    fn make(&self, tools: &Tools, prefix: &Path, built: &Path) -> Result<()> {
        let stamp = self.folder().join("stamp");
        if self.is_newer_than_its_inputs(tools, &stamp)? {
            return Ok(());
        }
        let started = SystemTime::now();
        empty_folder(&self.folder())?;
        fs::create_dir(built)?;
        let shell = self.shell(tools, prefix, built.into())?;
        self.case.builds.iter().try_for_each(|command| shell.run(command, LIMIT).map(drop))?;
        if let Device::Foreign(architecture) = self.device {
            wrap_in_emulator(built, architecture)?;
        }
        Ok(File::create(stamp)?.set_modified(started)?)
    }

    fn is_newer_than_its_inputs(&self, tools: &Tools, stamp: &Path) -> Result<bool> {
        let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified());
        let has_unknown_inputs = |line: &String| line.contains("$PREFIX") || line.contains("$TESTS");
        let Ok(made) = modified(stamp) else { return Ok(false) };
        if self.case.builds.iter().any(has_unknown_inputs) {
            return Ok(false);
        }
        let cases = Path::new(TESTS).join("cases");
        let group = self.case.source.parent().context("no folder")?;
        let mut inputs = [sorted_entries(&cases)?, sorted_entries(group)?].concat();
        inputs.retain(|path| {
            path.extension().is_some_and(|ending| ending == "h") || path.ends_with("expect.sh")
        });
        inputs.extend([self.case.source.clone(), tools.clang(self.release, self.device).driver("clang")]);
        Ok(inputs.iter().all(|input| modified(input).is_ok_and(|changed| changed < made)))
    }
}

fn elf_files(folder: &Path) -> Result<Vec<PathBuf>> {
    Ok(sorted_entries(folder)?.into_iter().filter(|path| is_elf(path)).collect())
}

/// Puts a script in the place of each program, so that a case's commands work unchanged.
fn wrap_in_emulator(folder: &Path, architecture: Architecture) -> Result<()> {
    let script = format!("#!/bin/sh\nexec {} \"$0.elf\" \"$@\"\n", ensure_emulator(architecture)?);
    for program in elf_files(folder)?.iter().filter(|path| path.extension().is_none()) {
        fs::rename(program, program.with_extension("elf"))?;
        write_script(program, &script)?;
    }
    Ok(())
}
