//! One compilation, in a temporary folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use omptarget_plugin::{Fault, log};
use tempfile::TempDir;

use super::Jit;
use super::settings::settings;
use crate::Result;

pub struct Job<'c> {
    pub clang: &'c Path,
    pub input: PathBuf,
    pub output: PathBuf,
    folder: TempDir,
}

fn file_error(file: &Path) -> impl Fn(std::io::Error) -> Box<Fault> {
    move |error| Fault::other(format_args!("cannot use {} for compiling: {error}", file.display()))
}

/// Gives what the program printed.
pub(super) fn run(command: &mut Command) -> Result<String> {
    log::debug(&format!("running {command:?}"));
    let name = Path::new(command.get_program()).display().to_string();
    // What is preloaded is meant for the user's program.
    let output = command.env_remove("LD_PRELOAD").output();
    let output = output.map_err(|error| Fault::other(format_args!("cannot run {name}: {error}")))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    log::debug(&errors);
    let first = errors.lines().find(|line| line.to_lowercase().contains("error")).or(errors.lines().next());
    Err(Fault::other(format_args!("{name} failed: {}", first.map_or(output.status.to_string(), Into::into))))
}

impl<'c> Job<'c> {
    pub(super) fn new(clang: &'c Path, bitcode: &[u8]) -> Result<Self> {
        let folder = TempDir::with_prefix("omptarget-").map_err(file_error(&std::env::temp_dir()))?;
        let (input, output) = (folder.path().join("image.bc"), folder.path().join("image"));
        fs::write(&input, bitcode).map_err(file_error(&input))?;
        Ok(Self { clang, input: settings().replacement_module.clone().unwrap_or(input), output, folder })
    }

    pub(super) fn finish(self, gpu: &dyn Jit) -> Result<Vec<u8>> {
        gpu.compile(&self)?;
        if let Some(file) = &settings().saved_image {
            fs::copy(&self.output, file).map_err(file_error(file))?;
        }
        fs::read(&self.output).map_err(file_error(&self.output))
    }

    /// A place for a step's result.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Gives what the program printed.
    pub fn run(&self, command: &mut Command) -> Result<String> {
        run(command)
    }

    /// Optimises a module and compiles it.
    pub fn run_clang(&self, flags: &[&str], module: &Path, output: &Path) -> Result<()> {
        let clang = |more: &[&str], output: &Path| {
            let mut command = Command::new(self.clang);
            command.arg("-w").args(flags).args(settings().optimization()).args(more);
            run(command.args(["-x", "ir"]).arg(module).arg("-o").arg(output)).map(drop)
        };
        if let Some(file) = &settings().ir_before {
            clang(&["-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes"], file)?;
        }
        if let Some(file) = &settings().ir_after {
            clang(&["-S", "-emit-llvm"], file)?;
        }
        clang(&[], output)
    }
}
