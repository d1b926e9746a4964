//! Builds the runtime and lays it out under a prefix, which can then be moved anywhere.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::command::{Run, cargo};
use crate::files::place;
use crate::{root, target_dir};

/// What follows `libomptarget.so` in the sonames of LLVM's releases.
pub const SONAME_SUFFIXES: [&str; 9] =
    [".15", ".16", ".17", ".18.1", ".19.1", ".20.1", ".21.1", ".22.1", ".23.1"];
/// Each plugin's package, and the name that it is installed under.
const PLUGINS: [(&str, &str); 3] = [("host", std::env::consts::ARCH), ("cuda", "cuda"), ("amdgpu", "amdgpu")];
const HEADERS: [&str; 2] = ["omptarget.h", "omptarget_plugin.h"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Profile {
    Release,
    /// With assertions, the lock order's among them.
    Debug,
}

pub fn install(prefix: &Path, profile: Profile) -> Result<()> {
    let (name, folder) = if profile == Profile::Release { ("release", "release") } else { ("dev", "debug") };
    let packages = PLUGINS.map(|(package, _)| format!("--package=omptarget-{package}"));
    cargo(&["build", "--locked", "--profile", name, "--package=omptarget", "--package=omptarget-cli"])
        .args(packages)
        .run()?;

    let (built, lib) = (target_dir().join(folder), prefix.join("lib"));
    place(&built.join("libomptarget.so"), &lib.join("libomptarget.so"))?;
    place(&built.join("omptarget"), &prefix.join("bin/omptarget"))?;
    for (package, name) in PLUGINS {
        let plugin = lib.join(format!("omptarget/libomptarget.rtl.{name}.so"));
        place(&built.join(format!("libomptarget_{package}.so")), &plugin)?;
    }
    for header in HEADERS {
        place(&root().join("include").join(header), &prefix.join("include").join(header))?;
    }
    SONAME_SUFFIXES.iter().try_for_each(|suffix| forwarder(&lib, &format!("libomptarget.so{suffix}")))
}

/// An empty library that has one of LLVM's sonames and depends on the runtime beside it.
///
/// Unlike a link, it takes that soname when it is preloaded, which keeps LLVM's library out.
fn forwarder(lib: &Path, soname: &str) -> Result<()> {
    Command::new(std::env::var_os("CC").unwrap_or_else(|| "cc".into()))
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
