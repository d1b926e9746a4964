//! Debian's releases of clang side by side, with a driver script for each kind of device.
//!
//! The compilers are installed. Their libomp and libomptarget packages conflict with each other,
//! so those are only unpacked, under the target folder.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::command::which;
use crate::debian::{ensure_program, ensure_unpacked};
use crate::files::{link, write_script};
use crate::recipe::Device;
use crate::target_dir;

/// The releases that Debian 12 has.
pub const RELEASES: [u32; 6] = [13, 14, 15, 16, 19, 22];

/// Where compilers' files are kept. Checkouts may share it by a link, so that is resolved.
pub fn toolchains() -> Result<PathBuf> {
    let folder = target_dir().join("toolchains");
    fs::create_dir_all(&folder)?;
    Ok(folder.canonicalize()?)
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
    pub device: Device,
    folder: PathBuf,
}

impl Clang {
    pub fn is_installed(release: u32) -> bool {
        which(&format!("clang-{release}")).is_some()
    }

    /// Gets whatever this release lacks to build for `device`.
    pub fn ensure(release: u32, device: Device) -> Result<Self> {
        ensure!(RELEASES.contains(&release), "clang {release} is not among the known releases, {RELEASES:?}");
        ensure!(device.is_built_by(release), "Debian's clang {release} cannot build for {device}");
        let packages = ["clang", "clang-tools", "llvm"].map(|package| format!("{package}-{release}"));
        let packages = packages.each_ref().map(String::as_str);
        ensure_program(&format!("llvm-ar-{release}"), &packages)?;
        let check = ensure_program(&format!("clang-check-{release}"), &packages)?.canonicalize()?;

        let clang = Self { release, device, folder: toolchains()?.join(release.to_string()) };
        clang.unpack_runtimes()?;
        clang.write_drivers(check.parent().context("no folder")?)?;
        Ok(clang)
    }

    /// `clang` or `clang++`, with offloading to this kind of device switched on.
    pub fn driver(&self, name: &str) -> PathBuf {
        self.folder.join(match self.device {
            Device::Host => format!("offload-{name}"),
            gpu => format!("offload-{gpu}-{name}"),
        })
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
        ensure_unpacked(&self.folder, &packages)?;
        // A folder with libomp alone, so that nothing can fall through to LLVM's libomptarget.
        let libomp = format!("../usr/lib/llvm-{}/lib/libomp.so", self.release);
        ["libomp.so", "libomp.so.5"]
            .iter()
            .try_for_each(|name| link(&libomp, &self.folder.join("libomp").join(name)))
    }

    fn write_drivers(&self, tools: &Path) -> Result<()> {
        let recipe = self.device.recipe(self.release, &toolchains()?)?;
        let lib = self.stock_lib();
        let headers =
            fs::read_dir(lib.join("clang"))?.next().context("libomp has no headers")??.path().join("include");
        let path = env::join_paths([tools].into_iter().chain(recipe.tools.as_deref()))?;
        let (lib, tools, headers, path) = (lib.display(), tools.display(), headers.display(), path.display());
        // Allowing undefined symbols keeps ld from reading all of libLLVM, which takes longer than compiling.
        ["clang", "clang++"].iter().try_for_each(|name| {
            let script = format!(
                "#!/bin/sh\nLIBRARY_PATH='{lib}' PATH='{path}':$PATH exec '{tools}/{name}' -fopenmp {} \
                 -Wno-unused-command-line-argument -Wl,--allow-shlib-undefined '-I{headers}' \"$@\" '-L{lib}'\n",
                recipe.flags
            );
            write_script(&self.driver(name), &script)
        })
    }
}
