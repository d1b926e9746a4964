//! Builds the runtime and lays it out under a prefix, which can then be moved anywhere.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::architecture::Architecture;
use crate::command::Run;
use crate::files::{place, write};
use crate::releases::{RELEASES, soname};
use crate::{VERSION, cross, root};

pub const PKG_CONFIG_FILES: [&str; 2] = ["lib/pkgconfig/omptarget.pc", "lib/pkgconfig/omptarget-fortran.pc"];
/// The CPU device's loop routines, for flang to inline.
pub const FLANG_LOOPS: &str = "lib/omptarget/flang_loops.bc";
pub const CMAKE_FOLDER: &str = "lib/cmake/omptarget";
pub const LICENCE_FILE: &str = "share/doc/omptarget/LICENSE";
const HEADERS: [&str; 2] = ["omptarget.h", "omptarget_plugin.h"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Profile {
    Release,
    /// With assertions, the lock order's among them.
    Debug,
}

pub fn install(prefix: &Path, profile: Profile, architecture: Architecture) -> Result<()> {
    // Each plugin's package, and the name that it is installed under.
    let plugins = [("host", architecture.plugin_name()), ("cuda", "cuda"), ("amdgpu", "amdgpu")];
    let (name, folder) = if profile == Profile::Release { ("release", "release") } else { ("dev", "debug") };
    let packages = plugins.map(|(package, _)| format!("--package=omptarget-{package}"));
    let (mut build, built) = cross::cargo_build(architecture)?;
    // The debug build is only for tests of the runtime.
    let has_checker = architecture == Architecture::X86_64 && profile == Profile::Release;
    // Its worker, like the checker's, is written for x86_64.
    let has_virtual_gpu = has_checker;
    build.args(["--package=omptarget-checker", "--package=omptarget-worker"].iter().filter(|_| has_checker));
    build.args(
        ["--package=omptarget-virtual", "--package=omptarget-virtual-gpu"].iter().filter(|_| has_virtual_gpu),
    );
    build.args(["--profile", name, "--package=omptarget", "--package=omptarget-cli"]).args(packages).run()?;

    let (built, lib) = (built.join(folder), prefix.join("lib"));
    place(&built.join("libomptarget.so"), &lib.join("libomptarget.so"))?;
    place(&built.join("omptarget"), &prefix.join("bin/omptarget"))?;
    for (package, name) in plugins {
        let plugin = lib.join(format!("omptarget/libomptarget.rtl.{name}.so"));
        place(&built.join(format!("libomptarget_{package}.so")), &plugin)?;
    }
    place(&root().join("plugins/host/flang_loops.bc"), &prefix.join(FLANG_LOOPS))?;
    if has_checker {
        let (library, worker) = (lib.join(omptarget_notice::LIBRARY), omptarget_notice::WORKER);
        place(&built.join("libomptarget_checker.so"), &library)?;
        place(&built.join(worker), &library.with_file_name(worker))?;
    }
    if has_virtual_gpu {
        let plugin = lib.join("omptarget/virtual/libomptarget.rtl.virtual.so");
        place(&built.join("libomptarget_virtual.so"), &plugin)?;
        place(&built.join("omptarget-virtual-gpu"), &plugin.with_file_name("omptarget-virtual-gpu"))?;
    }
    for header in HEADERS {
        place(&root().join("include").join(header), &prefix.join("include").join(header))?;
    }
    place(&root().join("LICENSE"), &prefix.join(LICENCE_FILE))?;
    describe_to_build_systems(prefix, architecture)?;
    let mut sonames = RELEASES.map(soname).filter(|soname| !soname.ends_with(".so"));
    sonames.try_for_each(|soname| forwarder(architecture, &lib, &soname))
}

/// Fills in the templates for pkg-config and CMake.
fn describe_to_build_systems(prefix: &Path, architecture: Architecture) -> Result<()> {
    let cmake = ["config", "config-version"].map(|part| format!("{CMAKE_FOLDER}/omptarget-{part}.cmake"));
    for file in PKG_CONFIG_FILES.into_iter().chain(cmake.iter().map(String::as_str)).map(Path::new) {
        let template =
            fs::read_to_string(root().join("packaging").join(file.file_name().unwrap_or_default()))?;
        let text = template.replace("@VERSION@", VERSION).replace("@TRIPLE@", &architecture.clang_triple());
        write(&prefix.join(file), &text)?;
    }
    Ok(())
}

/// An empty library that has one of LLVM's sonames and depends on the runtime beside it.
///
/// Unlike a link, it takes that soname when it is preloaded, which keeps LLVM's library out.
fn forwarder(architecture: Architecture, lib: &Path, soname: &str) -> Result<()> {
    cross::linker(architecture)?
        .args(["-shared", "-nostdlib", "-s", "-o"])
        .arg(lib.join(soname))
        .arg(format!("-Wl,-soname,{soname},--no-as-needed,-z,noexecstack,-z,noseparate-code"))
        // An RPATH, not a RUNPATH: it must win over a `libomptarget.so` of LLVM's on LD_LIBRARY_PATH.
        .arg("-Wl,--disable-new-dtags,-rpath,$ORIGIN")
        .args(["-Xlinker", "--version-script", "-Xlinker"])
        .arg(root().join("versions.map"))
        .arg(lib.join("libomptarget.so"))
        .run()
}
