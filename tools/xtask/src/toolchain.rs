//! Every release of clang side by side, with a driver script for each kind of device.
//!
//! Debian's compilers are installed. Their libomp and libomptarget packages conflict with each other,
//! so those are only unpacked, under the target folder. The other releases lie there whole.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::command::which;
use crate::conda_clang::CondaClang;
use crate::debian::{ensure_program, ensure_unpacked_for};
use crate::files::{link, make_once, write_script};
use crate::recipe::{Device, Recipe};
use crate::releases::{FLANG_RELEASES, RELEASES};
use crate::toolchains;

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
    /// The folder of its programs.
    tools: PathBuf,
}

impl Clang {
    pub fn is_installed(release: u32) -> bool {
        which(&format!("clang-{release}")).is_some()
    }

    /// Gets whatever this release lacks to build for `device`.
    pub fn ensure(release: u32, device: Device) -> Result<Self> {
        ensure!(RELEASES.contains(&release), "clang {release} is not among the known releases, {RELEASES:?}");
        ensure!(device.is_built_by(release), "clang {release} cannot build for {device} here");
        let folder = toolchains()?.join(match device {
            Device::Foreign(architecture) => format!("{release}-{architecture}"),
            _ => release.to_string(),
        });
        let conda = CondaClang::of(release);
        let tools =
            conda.map_or_else(|| install_from_debian(release), |conda| Ok(conda.ensure()?.join("bin")))?;
        let clang = Self { release, device, folder, tools };
        let flags = conda.map_or_else(|| clang.unpack_runtimes(), |conda| clang.complete(conda))?;
        // A folder with libomp alone, so that nothing can fall through to LLVM's libomptarget.
        for name in ["libomp.so", "libomp.so.5"] {
            link(clang.stock_lib().join("libomp.so"), &clang.folder.join("libomp").join(name))?;
        }
        // Allowing undefined symbols keeps ld from reading all of libLLVM, which takes longer than compiling.
        let common = "-Wno-unused-command-line-argument -Wl,--allow-shlib-undefined";
        let recipe = device.recipe(release)?;
        let flags = format!("{} {common} {flags}", recipe.clang_flags);
        ["clang", "clang++"].iter().try_for_each(|name| clang.write_driver(name, name, &recipe, &flags))?;
        Ok(clang)
    }

    /// Adds the driver `flang`. For the host device it links only against this runtime, found under `$PREFIX`.
    pub fn ensure_flang(&self) -> Result<()> {
        let release = self.release;
        ensure!(FLANG_RELEASES.contains(&release), "flang {release} is not among {FLANG_RELEASES:?}");
        let program = if release < 20 { "flang-new" } else { "flang" };
        ensure_program(&format!("{program}-{release}"), &[&format!("flang-{release}")])?;
        let flags = if self.device.is_gpu() {
            ""
        } else {
            r#""-L${PREFIX:?names no installation of omptarget}/lib""#
        };
        self.write_driver("flang", program, &self.device.recipe(release)?, flags)
    }

    /// `clang`, `clang++` or `flang`, with offloading to this kind of device switched on.
    pub fn driver(&self, name: &str) -> PathBuf {
        self.folder.join(match self.device {
            Device::Host => format!("offload-{name}"),
            other => format!("offload-{other}-{name}"),
        })
    }

    /// The folder with this release's libomp and, for Debian's releases, its libomptarget.
    pub fn stock_lib(&self) -> PathBuf {
        match CondaClang::of(self.release) {
            Some(_) => self.tools.with_file_name("lib"),
            None => self.folder.join(format!("usr/lib/llvm-{}/lib", self.release)),
        }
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

    /// Returns the flags that lead to what it has unpacked.
    fn unpack_runtimes(&self) -> Result<String> {
        let packages = match self.release {
            // Debian pairs 22 with 19's libomp.
            22 => "libomp-22-dev liboffload-22 liboffload-22-dev libomp5-19".into(),
            release => format!("libomp-{release}-dev libomp5-{release}"),
        };
        ensure_unpacked_for(self.device.cpu(), &self.folder, &packages)?;
        let version =
            fs::read_dir(self.stock_lib().join("clang"))?.next().context("libomp has no headers")??;
        Ok(format!("'-I{}'", version.path().join("include").display()))
    }

    /// Adds what one of conda-forge's releases lacks, and returns the flags that lead to it.
    fn complete(&self, conda: &CondaClang) -> Result<String> {
        make_once(&self.folder, || {
            // Alone, since its neighbours would hide the system's headers.
            link(self.tools.with_file_name("include").join("omp.h"), &self.folder.join("include/omp.h"))?;
            if let Some((lender, names)) = conda.borrows {
                let tools = Self::ensure(lender, Device::Host)?.tools;
                names
                    .iter()
                    .try_for_each(|name| link(tools.join(name), &self.folder.join("bin").join(name)))?;
            }
            let model = Self::ensure(22, Device::Host)?.stock_lib().join("libomptarget.so");
            conda.write_link_stub(&model, &self.folder.join("stub"))
        })?;
        let folder = self.folder.display();
        // For a GPU it includes the C library's headers before a source file can define this.
        let flags = if self.device.is_gpu() { "-D_GNU_SOURCE" } else { conda.flags };
        Ok(format!("{flags} '-I{folder}/include' '-B{folder}/bin' '-L{folder}/stub'"))
    }

    fn write_driver(&self, name: &str, program: &str, recipe: &Recipe, flags: &str) -> Result<()> {
        let lib = self.stock_lib();
        let path = env::join_paths([&self.tools].into_iter().chain(&recipe.tools))?;
        let libraries = env::join_paths(recipe.libraries.iter().chain([&lib]))?;
        let (lib, tools, path, libraries) =
            (lib.display(), self.tools.display(), path.display(), libraries.display());
        let script = format!(
            "#!/bin/sh\nLIBRARY_PATH='{libraries}' PATH='{path}':$PATH exec '{tools}/{program}' -fopenmp {} \
             {flags} \"$@\" '-L{lib}' {}\n",
            recipe.flags, recipe.link_flags
        );
        write_script(&self.driver(name), &script)
    }
}

/// Returns the folder of the release's programs.
fn install_from_debian(release: u32) -> Result<PathBuf> {
    let packages = ["clang", "clang-tools", "llvm"].map(|package| format!("{package}-{release}"));
    let packages = packages.each_ref().map(String::as_str);
    ensure_program(&format!("llvm-ar-{release}"), &packages)?;
    let check = ensure_program(&format!("clang-check-{release}"), &packages)?.canonicalize()?;
    Ok(check.parent().context("no folder")?.into())
}
