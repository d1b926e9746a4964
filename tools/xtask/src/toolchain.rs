//! Debian's releases of clang side by side, each able to build for the host device.
//!
//! The compilers are installed. Their libomp and libomptarget packages conflict with each other,
//! so those are only unpacked, under the target folder.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};

use crate::command::{Run, which};
use crate::target_dir;

/// The releases that Debian 12 has.
pub const RELEASES: [u32; 6] = [13, 14, 15, 16, 19, 22];

fn as_root(program: &str) -> Result<Command> {
    let is_root = fs::metadata("/proc/self")?.uid() == 0;
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", program]);
    Ok(command)
}

fn update_package_lists() -> Result<()> {
    static UPDATED: OnceLock<()> = OnceLock::new();
    if UPDATED.get().is_none() {
        ensure!(which("apt-get").is_some(), "a Debian package is needed, and there is no apt-get");
        as_root("apt-get")?.args(["update", "-qq"]).run()?;
        UPDATED.get_or_init(|| ());
    }
    Ok(())
}

/// Installs Debian packages, unless `program` is there already, and returns its path.
pub fn ensure_program(program: &str, packages: &[&str]) -> Result<PathBuf> {
    if which(program).is_none() {
        eprintln!("Installing Debian packages: {}", packages.join(" "));
        update_package_lists()?;
        as_root("apt-get")?
            .args(["install", "-qq", "-y", "--no-install-recommends"])
            .args(packages)
            .capture()?;
    }
    which(program).with_context(|| format!("{program} is missing even after installing {packages:?}"))
}

/// Which runtime a program is to find, and how.
#[derive(Clone, Copy, Debug)]
pub enum Runtime<'a> {
    /// Ours, under this prefix, with LLVM's out of reach.
    Installed(&'a Path),
    /// Ours, preloaded over LLVM's.
    Preloaded(&'a Path),
    Stock,
}

#[derive(Clone, Debug)]
pub struct Clang {
    pub release: u32,
    folder: PathBuf,
}

impl Clang {
    pub fn is_installed(release: u32) -> bool {
        which(&format!("clang-{release}")).is_some()
    }

    /// Gets whatever is missing of this release.
    pub fn ensure(release: u32) -> Result<Self> {
        ensure!(RELEASES.contains(&release), "clang {release} is not among the known releases, {RELEASES:?}");
        let packages = ["clang", "clang-tools", "llvm"].map(|package| format!("{package}-{release}"));
        let packages = packages.each_ref().map(String::as_str);
        ensure_program(&format!("llvm-ar-{release}"), &packages)?;
        let check = ensure_program(&format!("clang-check-{release}"), &packages)?.canonicalize()?;
        let tools = check.parent().context("no folder")?;

        let clang = Self { release, folder: target_dir().join(format!("toolchains/{release}")) };
        let ready = clang.folder.join("ready");
        if !ready.exists() {
            clang.unpack_runtimes()?;
            fs::write(ready, "")?;
        }
        clang.link_libomp()?;
        for driver in ["clang", "clang++"] {
            clang.write_driver(tools, driver)?;
        }
        Ok(clang)
    }

    /// A compiler that has host offloading switched on.
    pub fn driver(&self, name: &str) -> PathBuf {
        self.folder.join(format!("offload-{name}"))
    }

    /// The folder with this release's libomp and libomptarget.
    pub fn stock_lib(&self) -> PathBuf {
        self.folder.join(format!("usr/lib/llvm-{}/lib", self.release))
    }

    /// The variables under which this release's programs use `runtime`, and never fall back to the host.
    pub fn environment(&self, runtime: Runtime) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![("OMP_TARGET_OFFLOAD", "MANDATORY".into())];
        let search_path = match runtime {
            Runtime::Stock => self.stock_lib().into(),
            Runtime::Preloaded(prefix) => {
                variables.push(("LD_PRELOAD", prefix.join("lib/libomptarget.so").into()));
                self.stock_lib().into()
            }
            Runtime::Installed(prefix) => {
                [prefix.join("lib").into_os_string(), self.folder.join("libomp").into()].join(":".as_ref())
            }
        };
        variables.push(("LD_LIBRARY_PATH", search_path));
        variables
    }

    fn unpack_runtimes(&self) -> Result<()> {
        let packages = match self.release {
            // Debian pairs 22 with 19's libomp.
            22 => "libomp-22-dev liboffload-22 liboffload-22-dev libomp5-19".into(),
            release => format!("libomp-{release}-dev libomp5-{release}"),
        };
        eprintln!("Unpacking Debian packages into {}: {packages}", self.folder.display());
        let downloads = self.folder.join("downloads");
        fs::create_dir_all(&downloads)?;
        let download = || {
            Command::new("apt-get")
                .args(["download", "-qq"])
                .args(packages.split(' '))
                .current_dir(&downloads)
                .capture()
        };
        download().or_else(|_| update_package_lists().and_then(|()| download()))?;
        for package in fs::read_dir(&downloads)? {
            Command::new("dpkg").arg("-x").arg(package?.path()).arg(&self.folder).run()?;
        }
        Ok(fs::remove_dir_all(downloads)?)
    }

    /// Makes a folder with libomp alone, so that nothing can fall through to LLVM's libomptarget.
    fn link_libomp(&self) -> Result<()> {
        let folder = self.folder.join("libomp");
        fs::create_dir_all(&folder)?;
        for link in ["libomp.so", "libomp.so.5"]
            .map(|soname| folder.join(soname))
            .iter()
            .filter(|link| !link.is_symlink())
        {
            symlink(format!("../usr/lib/llvm-{}/lib/libomp.so", self.release), link)?;
        }
        Ok(())
    }

    fn write_driver(&self, tools: &Path, name: &str) -> Result<()> {
        let lib = self.stock_lib();
        let headers =
            fs::read_dir(lib.join("clang"))?.next().context("libomp has no headers")??.path().join("include");
        let (lib, tools, headers) = (lib.display(), tools.display(), headers.display());
        let script = format!(
            "#!/bin/sh\nLIBRARY_PATH='{lib}' PATH='{tools}':$PATH exec '{tools}/{name}' -fopenmp \
             -fopenmp-targets=x86_64-pc-linux-gnu -Wno-unused-command-line-argument '-I{headers}' \"$@\" '-L{lib}'\n"
        );
        let path = self.driver(name);
        if fs::read_to_string(&path).ok().as_ref() != Some(&script) {
            fs::write(&path, script)?;
            fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
        }
        Ok(())
    }
}
