//! Builds and times the programs in `benches/`.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use xtask::command::Run;
use xtask::recipe::Device;
use xtask::toolchain::{Clang, Runtime};
use xtask::{root, target_dir};

/// Each runs its own clang's build on its own runtime. Ours runs the last one's.
pub const PEERS: [u32; 4] = [14, 16, 19, 22];
const OURS: u32 = PEERS[PEERS.len() - 1];

#[derive(Clone)]
pub struct Program {
    pub path: PathBuf,
    pub environment: Vec<(&'static str, OsString)>,
}

impl Program {
    pub fn build(release: u32, source: &str, flags: &[&str], runtime: Runtime) -> Result<Self> {
        Self::build_with(&Clang::ensure(release, Device::Host)?, source, flags, runtime)
    }

    pub fn for_device(device: Device, source: &str, prefix: &Path) -> Result<Self> {
        Self::build_with(&Clang::ensure(OURS, device)?, source, &[], Runtime::Installed(prefix))
    }

    pub fn build_with(clang: &Clang, source: &str, flags: &[&str], runtime: Runtime) -> Result<Self> {
        let folder = target_dir().join("bench");
        fs::create_dir_all(&folder)?;
        let path = folder.join(format!("{source}-{}-{}{}", clang.release, clang.device, flags.concat()));
        let source = root().join(format!("benches/{source}.c"));
        Command::new(clang.driver("clang")).arg("-O2").args(flags).arg(source).arg("-o").arg(&path).run()?;
        Ok(Self { path, environment: clang.environment(runtime) })
    }

    /// As the newest compiler builds it, on this runtime.
    pub fn ours(source: &str, flags: &[&str], prefix: &Path) -> Result<Self> {
        Self::build(OURS, source, flags, Runtime::Installed(prefix))
    }

    /// The same for flang. `variant` tells builds of one source apart.
    pub fn fortran(source: &str, variant: &str, flags: &[&str], prefix: &Path) -> Result<Self> {
        let (clang, folder) = (Clang::ensure(OURS, Device::Host)?, target_dir().join("bench"));
        clang.ensure_flang()?;
        fs::create_dir_all(&folder)?;
        let path = folder.join(format!("{source}-flang-{variant}"));
        let source = root().join(format!("benches/{source}.f90"));
        let mut flang = Command::new(clang.driver("flang"));
        flang.env("PREFIX", prefix).current_dir(&folder);
        flang.arg("-O2").args(flags).arg(source).arg("-o").arg(&path).run()?;
        Ok(Self { path, environment: clang.environment(Runtime::Installed(prefix)) })
    }

    pub fn with(&self, variable: &'static str, value: impl Into<OsString>) -> Self {
        let mut program = self.clone();
        program.environment.push((variable, value.into()));
        program
    }

    pub fn output(&self, arguments: &[&str]) -> Result<String> {
        Command::new(&self.path).args(arguments).envs(self.environment.iter().cloned()).capture()
    }

    pub fn measure(&self, arguments: &[&str]) -> Result<f64> {
        let start = Instant::now();
        let figure = self.output(arguments)?.trim().parse()?;
        Ok(if arguments == ["process"] { start.elapsed().as_nanos() as f64 } else { figure })
    }
}

/// The median of each measurement. They take turns, so that a slow spell of the machine hits all alike.
pub fn medians(rounds: usize, measurements: &[(&Program, &[&str])]) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); measurements.len()];
    for _ in 0..rounds {
        for ((program, arguments), samples) in measurements.iter().zip(&mut samples) {
            samples.push(program.measure(arguments)?);
        }
    }
    Ok(samples.into_iter().map(median).collect())
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
