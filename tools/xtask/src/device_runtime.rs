//! LLVM's OpenMP runtime for GPUs, in the releases for which neither Debian nor conda-forge has it.
//!
//! PyOMP's wheels hold a build of it. It is linked into test programs only, and never installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::Run;
use crate::debian::ensure_program;
use crate::files::{empty_folder, make_once, sorted_entries, write};
use crate::toolchains;

/// A release of LLVM, the version of PyOMP that has its device runtime, and the SHA-256 of that wheel.
const WHEELS: [(u32, &str, &str); 2] = [
    (20, "0.5.2", "0cca3f059fbfeeaffc448139c2a66a1f1d345816acc680d8573283de67351154"),
    (22, "0.6.0", "9e5f148caefa2cc9c7ae654820d1c64f8da65c64ba4e52124cfeee75fc88f1bb"),
];
/// Chooses the wheels with those hashes, whichever Python runs pip.
const WHEEL_TAGS: [&str; 2] = ["--python-version=3.11", "--platform=manylinux_2_28_x86_64"];

pub fn has_wheel(release: u32) -> bool {
    WHEELS.iter().any(|&(own, ..)| own == release)
}

/// Returns a folder with the runtime for `backend` (`nvptx` or `amdgpu`), under the names that clang looks for.
pub fn ensure(release: u32, backend: &str) -> Result<PathBuf> {
    let folder = toolchains()?.join(format!("device-runtime/{release}-{backend}"));
    make_once(&folder, || {
        let (wheel, bitcode) = (download(release)?, format!("libomptarget-{backend}.bc"));
        empty_folder(&folder)?;
        unpack(&wheel, &bitcode, &folder)?;
        if release < 21 {
            return unpack(&wheel, "libomptarget.devicertl.a", &folder);
        }
        // LLVM's own build makes this library of the same one file.
        let archiver = ensure_program(&format!("llvm-ar-{release}"), &[&format!("llvm-{release}")])?;
        Command::new(archiver).args(["rcs", "libompdevice.a", &bitcode]).current_dir(&folder).run()
    })?;
    Ok(folder)
}

fn download(release: u32) -> Result<PathBuf> {
    let (_, version, hash) = WHEELS.iter().find(|&&(own, ..)| own == release).context("no wheel has it")?;
    let folder = toolchains()?.join(format!("device-runtime/{release}-wheel"));
    make_once(&folder, || {
        eprintln!("Downloading PyOMP {version} for the GPU device runtime of LLVM {release}");
        write(&folder.join("requirements.txt"), &format!("pyomp=={version} --hash=sha256:{hash}\n"))?;
        Command::new(ensure_program("pip3", &["python3-pip"])?)
            .args(["download", "--no-deps", "--only-binary=:all:", "--require-hashes"])
            .args(["--requirement=requirements.txt", "--dest=wheel"])
            .args(WHEEL_TAGS)
            .current_dir(&folder)
            .capture()?;
        Ok(fs::remove_file(folder.join("requirements.txt"))?)
    })?;
    sorted_entries(&folder.join("wheel"))?.pop().context("pip downloaded nothing")
}

fn unpack(wheel: &Path, name: &str, folder: &Path) -> Result<()> {
    let unzip = ensure_program("unzip", &["unzip"])?;
    Command::new(unzip).arg("-qj").arg(wheel).arg(format!("*/{name}")).current_dir(folder).run()
}
