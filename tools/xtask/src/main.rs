//! `cargo xtask`: the project's commands.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::Parser;
use xtask::command::{Run, cargo};
use xtask::install::{Profile, install};
use xtask::toolchain::{Clang, RELEASES, Runtime};
use xtask::{root, target_dir};

/// The release that `demo` installs when there is none.
const DEMO_RELEASE: u32 = 19;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Builds, installs and checks omptarget")]
enum Task {
    /// Build the runtime and install it
    Install {
        /// The folder that gets lib/ and include/
        #[arg(long)]
        prefix: PathBuf,
    },
    /// Build everything and run an example on it, installing Debian's clang if there is none
    Demo,
    /// Run every test, installing the Debian packages that they need
    Test,
    /// Make the headers in include/ again
    Headers {
        /// Only fail if they would change
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Install { prefix } => install(&prefix, Profile::Release),
        Task::Demo => demo(),
        Task::Test => {
            cargo(&["test", "--locked", "--workspace"]).run()?;
            cargo(&["test", "--locked", "--lib", "--features", "model-check", "interleavings"]).run()
        }
        // A crate of its own, so that installing does not have to build cbindgen.
        Task::Headers { check } => {
            cargo(&["run", "--quiet", "--package", "headers", "--"]).args(check.then_some("--check")).run()
        }
    }
}

fn demo() -> Result<()> {
    let prefix = target_dir().join("install");
    install(&prefix, Profile::Release)?;
    let installed = RELEASES.into_iter().rev().find(|&release| Clang::is_installed(release));
    let clang = Clang::ensure(installed.unwrap_or(DEMO_RELEASE))?;
    let program = target_dir().join("saxpy");
    Command::new(clang.driver("clang"))
        .args(["-O2", "-g"])
        .arg(root().join("examples/saxpy.c"))
        .arg("-o")
        .arg(&program)
        .run()?;
    eprintln!(
        "Running examples/saxpy.c, built by clang {}, on {}",
        clang.release,
        prefix.join("lib").display()
    );
    Command::new(program).envs(clang.environment(Runtime::Installed(&prefix))).run()
}
