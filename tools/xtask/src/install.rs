//! Builds the runtime and lays it out under a prefix, which can then be moved anywhere.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::architecture::Architecture;
use crate::command::Run;
use crate::files::place;
use crate::root;
use crate::toolchain::RELEASES;

const HEADERS: [&str; 2] = ["omptarget.h", "omptarget_plugin.h"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Profile {
    Release,
    /// With assertions, the lock order's among them.
    Debug,
}

/// The name by which the programs of a release of clang ask for the runtime.
pub fn soname(release: u32) -> String {
    match release {
        ..15 => "libomptarget.so".into(),
        15..18 => format!("libomptarget.so.{release}"),
        18.. => format!("libomptarget.so.{release}.1"),
    }
}

pub fn install(prefix: &Path, profile: Profile, architecture: Architecture) -> Result<()> {
    // Each plugin's package, and the name that it is installed under.
    let plugins = [("host", architecture.plugin_name()), ("cuda", "cuda"), ("amdgpu", "amdgpu")];
    let (name, folder) = if profile == Profile::Release { ("release", "release") } else { ("dev", "debug") };
    let packages = plugins.map(|(package, _)| format!("--package=omptarget-{package}"));
    let (mut build, built) = architecture.cargo_build()?;
    build.args(["--profile", name, "--package=omptarget", "--package=omptarget-cli"]).args(packages).run()?;

    let (built, lib, linker) = (built.join(folder), prefix.join("lib"), architecture.linker()?);
    place(&built.join("libomptarget.so"), &lib.join("libomptarget.so"))?;
    place(&built.join("omptarget"), &prefix.join("bin/omptarget"))?;
    for (package, name) in plugins {
        let plugin = lib.join(format!("omptarget/libomptarget.rtl.{name}.so"));
        place(&built.join(format!("libomptarget_{package}.so")), &plugin)?;
    }
    for header in HEADERS {
        place(&root().join("include").join(header), &prefix.join("include").join(header))?;
    }
    let mut sonames = RELEASES.map(soname).filter(|soname| !soname.ends_with(".so"));
    sonames.try_for_each(|soname| forwarder(&linker, &lib, &soname))
}

/// An empty library that has one of LLVM's sonames and depends on the runtime beside it.
///
/// Unlike a link, it takes that soname when it is preloaded, which keeps LLVM's library out.
fn forwarder(linker: &Path, lib: &Path, soname: &str) -> Result<()> {
    Command::new(linker)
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
