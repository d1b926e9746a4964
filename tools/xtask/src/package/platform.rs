//! What an installation needs of a machine, read from its binaries.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use xtask::architecture::Architecture;
use xtask::command::Run;
use xtask::files::{is_elf, sorted_entries};

/// How the names of the libraries start that the packages may count on: glibc's, libgcc_s and their own.
const EXPECTED_LIBRARIES: [&str; 10] = [
    "ld-linux",
    "ld64.so",
    "libc.so",
    "libdl.so",
    "libm.so",
    "libpthread.so",
    "librt.so",
    "libutil.so",
    "libgcc_s.so",
    "libomptarget.so",
];

pub struct Platform {
    pub architecture: Architecture,
    /// The oldest that has every symbol version which the binaries ask for.
    pub glibc: Glibc,
}

/// Its major and minor version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Glibc(u32, u32);

impl Platform {
    pub fn of(prefix: &Path) -> Result<Self> {
        let runtime = prefix.join("lib/libomptarget.so");
        ensure!(runtime.is_file(), "there is no runtime in {}", prefix.display());
        let header = readelf(&runtime, &["--file-header"])?;
        let architecture = match after(&header, "Machine:").next().map(str::trim) {
            Some("Advanced Micro Devices X86-64") => Architecture::X86_64,
            Some("AArch64") => Architecture::Aarch64,
            Some("PowerPC64") => Architecture::Ppc64le,
            other => bail!("{} is for an unknown machine: {other:?}", runtime.display()),
        };
        Ok(Self { architecture, glibc: glibc_for(prefix)?.context("no binary names a version of glibc")? })
    }

    /// See PEP 600.
    pub fn wheel_tag(&self) -> String {
        format!("manylinux_{}_{}_{}", self.glibc.0, self.glibc.1, self.architecture)
    }
}

/// For a file, or for all that a folder holds.
fn glibc_for(path: &Path) -> Result<Option<Glibc>> {
    if path.is_dir() {
        return sorted_entries(path)?.iter().try_fold(None, |newest, path| Ok(glibc_for(path)?.max(newest)));
    }
    if !is_elf(path) {
        return Ok(None);
    }
    needs(&readelf(path, &["--dynamic", "--version-info"])?).with_context(|| path.display().to_string())
}

fn needs(listing: &str) -> Result<Option<Glibc>> {
    for library in after(listing, "Shared library: [").map(|rest| rest.trim_end_matches(']')) {
        let is_expected = EXPECTED_LIBRARIES.iter().any(|start| library.starts_with(start));
        ensure!(is_expected, "it needs {library}, which the packages neither hold nor ask for");
    }
    after(listing, "Name: GLIBC_").try_fold(None, |newest, rest| {
        let name = rest.split_whitespace().next().unwrap_or_default();
        let version = Glibc::named(name).with_context(|| format!("GLIBC_{name} names no known release"))?;
        Ok(Some(version).max(newest))
    })
}

fn readelf(file: &Path, parts: &[&str]) -> Result<String> {
    Command::new("readelf").env("LC_ALL", "C").arg("--wide").args(parts).arg(file).capture()
}

/// The rest of each line that has `label`.
fn after<'a>(text: &'a str, label: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines().filter_map(move |line| Some(line.split_once(label)?.1))
}

impl Glibc {
    fn named(symbol_version: &str) -> Option<Self> {
        if symbol_version == "ABI_DT_RELR" {
            return Some(Self(2, 36));
        }
        let mut numbers = symbol_version.split('.').map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }
}

impl fmt::Display for Glibc {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_version_counts_and_unknown_needs_are_refused() {
        let listing = "(NEEDED) Shared library: [libc.so.6]\n Name: GLIBC_2.2.5  Flags: none\n \
                       Name: GLIBC_2.34  Flags: none\n Name: GLIBC_2.9  Flags: none\n Name: GCC_4.2.0";
        assert_eq!(needs(listing).unwrap(), Some(Glibc(2, 34)));
        assert!(needs("(NEEDED) Shared library: [libffi.so.8]").is_err());
        assert!(needs("Name: GLIBC_PRIVATE  Flags: none").is_err());
    }
}
