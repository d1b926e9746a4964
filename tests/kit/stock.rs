//! Packs LLVM's runtime into the kit, so that both can be timed on one GPU.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use xtask::command::Run;
use xtask::debian::download;
use xtask::files::{make_once, place, sorted_entries};
use xtask::toolchain::Clang;
use xtask::toolchains;

pub const RELEASE: u32 = 22;
const RUNTIME: &str = "libomptarget.so.22.1";
const SYSTEM_LIBRARIES: [&str; 4] = ["libffi.so.8", "libstdc++.so.6", "libz.so.1", "libzstd.so.1"];
/// libLLVM links these, and the runtime calls none. With theirs they would not fit, so empty ones stand in.
const UNUSED_LIBRARIES: [&str; 3] = ["libedit.so.2", "libxml2.so.2", "libz3.so.4"];
/// Functions are bound lazily. The loader insists only on these symbols and these versions.
const STAND_IN_SOURCE: &str = "void *xmlFree, *history;";
const STAND_IN_VERSIONS: &str = "LIBXML2_2.4.30 { xmlFree; }; LIBXML2_2.6.0 {};";

/// Makes `stock/` among the kit's `files`, and `libllvm.tar.xz`, which `run` unpacks into it.
pub fn add(clang: &Clang, kit: &Path, files: &Path) -> Result<()> {
    let (folder, cache) = (files.join("stock"), toolchains()?.join(format!("libllvm{RELEASE}")));
    make_once(&cache, || {
        download(&cache.join("download"), &format!("libllvm{RELEASE}"))?;
        let package = sorted_entries(&cache.join("download"))?.pop().context("nothing was downloaded")?;
        Command::new("ar").arg("x").arg(package).arg("data.tar.xz").current_dir(&cache).run()?;
        Ok(fs::remove_dir_all(cache.join("download"))?)
    })?;
    place(&cache.join("data.tar.xz"), &kit.join("libllvm.tar.xz"))?;
    place(&clang.stock_lib().join(RUNTIME), &folder.join(RUNTIME))?;
    for name in SYSTEM_LIBRARIES {
        place(&Path::new("/usr/lib/x86_64-linux-gnu").join(name), &folder.join(name))?;
    }

    fs::write(folder.join("stand-in.c"), STAND_IN_SOURCE)?;
    fs::write(folder.join("stand-in.map"), STAND_IN_VERSIONS)?;
    UNUSED_LIBRARIES.iter().try_for_each(|name| {
        let flags = ["-shared", "-nostdlib", "-Wl,--version-script=stand-in.map", "stand-in.c", "-o", name];
        Command::new("cc").args(flags).current_dir(&folder).run()
    })
}
