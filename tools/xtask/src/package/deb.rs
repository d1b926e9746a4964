//! The Debian package. It keeps the installation whole in a folder of its own, where the loader does
//! not look, so it shares no file with LLVM's packages and changes no program by being installed.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::VERSION;
use xtask::command::Run;
use xtask::files::{copy_folder, link, make_public, place, size_in_kib, write};
use xtask::install::{CMAKE_FOLDER, LICENCE_FILE, PKG_CONFIG_FILES};

use super::platform::Platform;

const HOME: &str = "usr/lib/omptarget";

/// Lays the package out in `tree`, and writes it into the folder `out`.
pub fn build(prefix: &Path, platform: &Platform, tree: &Path, out: &Path) -> Result<()> {
    let (home, usr) = (Path::new("/").join(HOME), tree.join("usr"));
    copy_folder(prefix, &tree.join(HOME))?;
    link("../lib/omptarget/bin/omptarget", &usr.join("bin/omptarget"))?;
    link(Path::new("../omptarget").join(CMAKE_FOLDER), &usr.join(CMAKE_FOLDER))?;
    place(&prefix.join(LICENCE_FILE), &usr.join("share/doc/omptarget/copyright"))?;
    // Not links, since pkg-config would work out the prefix from where a link is.
    for file in PKG_CONFIG_FILES {
        let relocatable = fs::read_to_string(prefix.join(file))?;
        write(&usr.join(file), &relocatable.replace("${pcfiledir}/../..", &home.to_string_lossy()))?;
    }

    let control = format!(
        "Package: omptarget\n\
         Version: {VERSION}\n\
         Architecture: {}\n\
         Maintainer: The omptarget project\n\
         Installed-Size: {}\n\
         Depends: libc6 (>= {}), libgcc-s1\n\
         Section: devel\n\
         Priority: optional\n\
         Description: drop-in replacement for LLVM's OpenMP offload runtime\n \
         Runs the target regions of programs that clang or flang has compiled.\n \
         Start one with \"omptarget run\", or link it through CMake or pkg-config.\n",
        platform.architecture.debian_name(),
        size_in_kib(&usr)?,
        platform.glibc,
    );
    write(&tree.join("DEBIAN/control"), &control)?;
    make_public(tree)?;
    Command::new("dpkg-deb").args(["--root-owner-group", "-Zgzip", "--build"]).args([tree, out]).capture()?;
    Ok(())
}
