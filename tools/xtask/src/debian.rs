//! Debian's packages: installed, or only unpacked under the target folder.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

use crate::architecture::Architecture;
use crate::command::{Run, which};
use crate::files::{copy_folder, empty_folder, make_once, write};
use crate::target_dir;

/// Debian 12 has clang 22 only here. Its installer adds this source, and debootstrap does not.
const SECURITY_SUITE: &str = "bookworm-security";

/// Options for apt that add the security suite where the system lacks it, without changing the system's lists.
fn extra_source() -> Result<Vec<String>> {
    ensure!(which("apt-get").is_some(), "a Debian package is needed, and there is no apt-get");
    let suites = Command::new("apt-get")
        .args(["indextargets", "--no-release-info", "--format", "$(RELEASE)"])
        .capture()?;
    let has = |wanted| suites.lines().any(|suite| suite == wanted);
    if !has("bookworm") || has(SECURITY_SUITE) {
        return Ok(Vec::new());
    }
    let (sources, lists) = (target_dir().join("apt/sources"), target_dir().join("apt/lists"));
    empty_folder(&sources)?;
    copy_folder("/etc/apt/sources.list.d".as_ref(), &sources)?;
    let source = format!("deb http://deb.debian.org/debian-security {SECURITY_SUITE} main\n");
    write(&sources.join("omptarget.list"), &source)?;
    fs::create_dir_all(lists.join("partial"))?;
    Ok(vec![
        format!("-oDir::Etc::SourceParts={}", sources.display()),
        format!("-oDir::State::Lists={}", lists.display()),
        "-oDir::Cache::pkgcache=".into(),
        "-oDir::Cache::srcpkgcache=".into(),
    ])
}

fn apt(action: &str) -> Result<Command> {
    let mut apt = Command::new("apt-get");
    apt.args(extra_source()?).args([action, "-qq", "-oDPkg::Lock::Timeout=600"]);
    Ok(apt)
}

fn as_root(command: &Command) -> Result<Command> {
    let is_root = fs::metadata("/proc/self")?.uid() == 0;
    ensure!(is_root || which("sudo").is_some(), "installing a Debian package needs root or sudo");
    let mut as_root = Command::new(if is_root { "env" } else { "sudo" });
    as_root.arg("DEBIAN_FRONTEND=noninteractive").arg(command.get_program()).args(command.get_args());
    Ok(as_root)
}

fn update_package_lists() -> Result<()> {
    static UPDATED: OnceLock<()> = OnceLock::new();
    if UPDATED.get().is_none() {
        // Lists under the target folder must stay the user's, or `cargo clean` could not remove them.
        let mut update = apt("update")?;
        if extra_source()?.is_empty() {
            as_root(&update)?.run()?
        } else {
            update.run()?
        }
        UPDATED.get_or_init(|| ());
    }
    Ok(())
}

/// Installs packages, unless `program` is there already, and returns its path. A library goes by its full path.
pub fn ensure_program(program: &str, packages: &[&str]) -> Result<PathBuf> {
    if which(program).is_none() {
        eprintln!("Installing Debian packages: {}", packages.join(" "));
        update_package_lists()?;
        as_root(apt("install")?.args(["-y", "--no-install-recommends"]).args(packages))?.capture()?;
    }
    which(program).with_context(|| format!("{program} is missing even after installing {packages:?}"))
}

/// Puts the files of packages, which `names` separates by spaces, into `folder`.
pub fn download(folder: &Path, names: &str) -> Result<()> {
    fs::create_dir_all(folder)?;
    let attempt = || apt("download")?.args(names.split(' ')).current_dir(folder).capture();
    attempt().or_else(|_| update_package_lists().and_then(|()| attempt())).map(drop)
}

/// As `download`, for another architecture. It has package lists of its own, so the system is not changed.
fn download_foreign(architecture: Architecture, folder: &Path, names: &str) -> Result<()> {
    let lists = target_dir().join(format!("apt/{architecture}"));
    [folder, &lists.join("partial")].into_iter().try_for_each(fs::create_dir_all)?;
    let settings = [
        format!("APT::Architecture={}", architecture.debian_name()),
        format!("APT::Architectures={}", architecture.debian_name()),
        format!("Dir::State::Lists={}", lists.display()),
        format!("Dir::Cache={}", lists.display()),
        "Dir::State::status=/dev/null".into(),
    ];
    let apt = |command: &str| {
        let mut apt = Command::new("apt-get");
        apt.args(settings.iter().flat_map(|setting| ["-o", setting]))
            .args([command, "-qq"])
            .current_dir(folder);
        apt
    };
    apt("update").capture()?;
    apt("download").args(names.split(' ')).capture().map(drop)
}

/// Unpacks packages into `folder`, unless that was done before.
pub fn ensure_unpacked(folder: &Path, names: &str) -> Result<()> {
    ensure_unpacked_for(Architecture::NATIVE, folder, names)
}

pub fn ensure_unpacked_for(architecture: Architecture, folder: &Path, names: &str) -> Result<()> {
    make_once(folder, || {
        eprintln!("Unpacking Debian packages into {}: {names}", folder.display());
        let downloads = folder.join("downloads");
        if architecture == Architecture::NATIVE {
            download(&downloads, names)?
        } else {
            download_foreign(architecture, &downloads, names)?
        }
        for package in fs::read_dir(&downloads)? {
            Command::new("dpkg").arg("-x").arg(package?.path()).arg(folder).run()?;
        }
        Ok(fs::remove_dir_all(downloads)?)
    })
}
