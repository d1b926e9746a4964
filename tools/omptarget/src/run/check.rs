//! What only `omptarget run --check` needs.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::{self, Command};
use std::time::UNIX_EPOCH;

use anyhow::{Result, anyhow, ensure};
use omptarget_notice::{JOB, LIBRARY};
use omptarget_reports::suppressions::Suppressions;

#[derive(clap::Args)]
pub struct Options {
    /// Write what --check finds to FILE as SARIF 2.1.0, for code review
    #[arg(long, value_name = "FILE", requires = "check", conflicts_with = "advise")]
    pub sarif: Option<PathBuf>,
    /// Leave out the findings of --check that FILE lists
    #[arg(long, value_name = "FILE", requires = "check", conflicts_with = "advise")]
    suppressions: Option<PathBuf>,
    /// Add a line to FILE for each finding of --check, for use with --suppressions
    #[arg(long, value_name = "FILE", requires = "check", conflicts_with = "advise")]
    write_suppressions: Option<PathBuf>,
}

impl Options {
    pub fn set_variables(&self, command: &mut Command) -> Result<()> {
        // The program's idle threads and its device's would otherwise spin on each other's processors.
        if ["KMP_BLOCKTIME", "OMP_WAIT_POLICY"].iter().all(|name| env::var_os(name).is_none()) {
            command.env("KMP_BLOCKTIME", "1");
        }
        // Within another checked command, that one decides whether anything was checked.
        if env::var_os(JOB).is_none() {
            command.env(JOB, job()?);
        }
        if let Some(file) = &self.suppressions {
            Suppressions::read(file).map_err(|why| anyhow!("cannot read the suppressions: {why}"))?;
            command.env("LIBOMPTARGET_CHECK_SUPPRESSIONS", path::absolute(file)?);
        }
        if let Some(file) = &self.write_suppressions {
            command.env("LIBOMPTARGET_CHECK_WRITE_SUPPRESSIONS", path::absolute(file)?);
        }
        Ok(())
    }
}

/// The program keeps this process's id.
fn job() -> Result<OsString> {
    let (id, now) = (process::id(), UNIX_EPOCH.elapsed()?.as_nanos());
    let folder = Some(env::temp_dir()).filter(|folder| folder.is_dir()).unwrap_or("/tmp".into());
    let mut job = OsString::from(format!("{id}:"));
    job.push(path::absolute(folder.join(format!("omptarget-check-{id}-{now}")))?);
    Ok(job)
}

/// The checker's library, from the runtime's folder.
pub fn library_in(folder: &Path) -> Result<&'static Path> {
    ensure!(cfg!(target_arch = "x86_64"), "--check works only on x86_64, and this is {}", env::consts::ARCH);
    let file = folder.join(LIBRARY);
    ensure!(file.is_file(), "--check needs {}, which is missing", file.display());
    Ok(Path::new(LIBRARY))
}
