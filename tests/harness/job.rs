//! One run of a built case, under one setup.

use std::env;
use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Result, ensure};
use xtask::files::{copy_folder, empty_folder};
use xtask::recipe::{Device, cuda_kit};
use xtask::toolchain::Runtime;

use crate::build::Build;
use crate::setup::Setup;
use crate::shell::quote;
use crate::tools::Tools;

/// How a simulated driver says that one of its rules was broken.
const VIOLATION: &str = "sim: violation:";

#[derive(Clone)]
pub struct Job {
    pub build: Arc<Build>,
    /// The same case built for the host device. A simulated GPU runs these kernels in place of its own.
    pub twin: Arc<Build>,
    pub setup: Setup,
}

impl Job {
    pub fn name(&self) -> String {
        let Build { case, release, device, .. } = &*self.build;
        format!("{}::clang{release}::{}::{device}", case.name, self.setup.name())
    }

    /// Gets whatever it needs and `tools` lacks.
    pub fn prepare(&self, tools: &mut Tools) -> Result<()> {
        let Build { case, release, device, .. } = &*self.build;
        tools.get_for_case(case, *release, *device)?;
        tools.get_simulator(*device)?;
        tools.get_runtime(self.setup.profile(), device.cpu())
    }

    /// Returns what the commands printed.
    pub fn run(&self, tools: &Tools) -> Result<String> {
        let prefix = tools.prefix(self.setup.profile(), self.build.device.cpu());
        let built = self.build.ensure(tools, prefix)?;
        let folder = self.build.folder().join(self.setup.name());
        empty_folder(&folder)?;
        copy_folder(&built, &folder)?;

        let mut shell = self.build.shell(tools, prefix, folder)?;
        shell.set(self.environment(tools)?);
        shell.save_environment()?;
        if self.setup == Setup::Checked {
            // As if within another checked command, because some commands run no region.
            shell.set([(omptarget_notice::JOB, "0:".into())]);
            shell.launcher = vec![prefix.join("bin/omptarget").into(), "run".into(), "--check".into()];
        }
        let case = &self.build.case;
        let simulated = case.simulated.iter().filter(|_| self.build.device.is_simulated());
        let output = case
            .runs
            .iter()
            .chain(simulated)
            .map(|line| shell.run(&self.command(line), case.limit))
            .collect::<Result<String>>()?;
        // A case that expects its program to fail would otherwise hide one.
        ensure!(!output.contains(VIOLATION), "folder: {}\n{output}", shell.folder.display());
        Ok(output)
    }

    /// Under the checker, a case that makes mistakes on purpose is to get those errors and no others.
    fn command(&self, line: &str) -> String {
        match self.build.case.mistake.as_ref().filter(|_| self.setup == Setup::Checked) {
            Some(kinds) => format!("has_only_errors {} eval {}", quote(kinds), quote(format!("({line})"))),
            None => line.into(),
        }
    }

    /// The variables that lead a program to the runtime, and the runtime to a simulated driver.
    fn environment(&self, tools: &Tools) -> Result<Vec<(&'static str, OsString)>> {
        let Build { case, release, device, .. } = &*self.build;
        let prefix = tools.prefix(self.setup.profile(), self.build.device.cpu());
        let runtime = match self.setup {
            Setup::Preloaded => Runtime::Preloaded(prefix),
            _ => Runtime::Installed(prefix),
        };
        let mut variables = tools.clang(*release, *device).environment(runtime);
        if device.is_gpu() {
            variables.push(("LIBOMPTARGET_JIT_CACHE", xtask::target_dir().join("jit-cache").into()));
        }
        let (list, features) = match device {
            Device::Host | Device::Foreign(_) => return Ok(variables),
            Device::Virtual(_) => {
                variables.push(("LIBOMPTARGET_VIRTUAL_GPU", case.gpus.to_string().into()));
                return Ok(variables);
            }
            Device::Cuda => {
                variables.push(("CUDA_HOME", cuda_kit()?.into()));
                ("SIM_GPUS", "")
            }
            Device::Amdgpu => ("SIM_AGENTS", ":sramecc+:xnack-"),
        };
        let simulator = tools.simulator(*device);
        for (_, path) in variables.iter_mut().filter(|(name, _)| *name == "LD_LIBRARY_PATH") {
            *path = [simulator.as_os_str(), path].join(":".as_ref());
        }
        let gpu = format!("{}{features}", device.architecture(*release));
        variables.extend([
            ("SIM", simulator.into()),
            (list, vec![gpu; case.gpus].join(",").into()),
            ("SIM_TWINS", env::join_paths(self.twin.binaries(tools, prefix)?)?),
            ("SIM_DOWNLOADS", if self.setup == Setup::Blocking { "blocking" } else { "deferred" }.into()),
        ]);
        Ok(variables)
    }
}
