//! `cargo xtask package`: one installation as a tarball, a Debian package and a wheel.

mod deb;
mod platform;

use std::fs;
use std::path::{self, Path};
use std::process::Command;

use anyhow::Result;
pub use platform::Platform;
use xtask::command::Run;
use xtask::debian::ensure_program;
use xtask::files::{copy_folder, empty_folder, make_public, sorted_entries};
use xtask::{VERSION, root};

pub fn package(prefix: &Path, out: &Path) -> Result<()> {
    let platform = Platform::of(prefix)?;
    let out = path::absolute(out)?;
    let (work, name) = (out.join(".omptarget-unfinished"), format!("omptarget-{VERSION}"));
    let (copy, made) = (work.join(&name), work.join("made"));
    empty_folder(&work)?;
    empty_folder(&made)?;
    copy_folder(prefix, &copy)?;
    make_public(&copy)?;

    let tarball = made.join(format!("{name}-{}-linux.tar.gz", platform.architecture));
    Command::new("tar")
        .args(["--create", "--gzip", "--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--file"])
        .arg(tarball)
        .arg(name)
        .current_dir(&work)
        .run()?;
    deb::build(&copy, &platform, &work.join("deb"), &made)?;
    Command::new(ensure_program("hatchling", &["python3-hatchling"])?)
        .args(["build", "--target", "wheel", "--directory"])
        .arg(&made)
        .env("OMPTARGET_WHEEL_PREFIX", &copy)
        .current_dir(root())
        .capture()?;

    // Hatchling 1.12 leaves its wheel readable by its owner alone.
    make_public(&made)?;
    for package in sorted_entries(&made)? {
        fs::rename(&package, out.join(package.strip_prefix(&made)?))?;
    }
    fs::remove_dir_all(work)?;
    println!("The packages in {} need glibc {} or later.", out.display(), platform.glibc);
    Ok(())
}
