//! `cargo xtask`: the project's commands.

mod bench;
mod package;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use xtask::architecture::Architecture;
use xtask::command::{Run, cargo};
use xtask::extent::Extent;
use xtask::files::empty_folder;
use xtask::install::{Profile, install};
use xtask::recipe::Device;
use xtask::releases::DEBIAN_RELEASES;
use xtask::toolchain::{Clang, Runtime};
use xtask::{conda, root, target_dir};

use crate::bench::Benchmark;

/// The release that `demo` installs when there is none.
const DEMO_RELEASE: u32 = 19;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Builds, installs and checks omptarget")]
enum Task {
    /// Build the runtime and install it
    Install {
        /// The folder that gets bin/, lib/, include/ and share/
        #[arg(long)]
        prefix: PathBuf,
        /// Build for another architecture: aarch64-unknown-linux-gnu or powerpc64le-unknown-linux-gnu
        #[arg(long, value_name = "TRIPLE")]
        target: Option<Architecture>,
    },
    /// Make a tarball, a Debian package and a wheel, installing Debian's hatchling if there is none
    Package {
        /// An installation to package, in place of a new one
        #[arg(long, value_name = "PREFIX")]
        from: Option<PathBuf>,
        /// The folder that gets them, in place of the checkout's dist/
        #[arg(long, value_name = "FOLDER")]
        out: Option<PathBuf>,
    },
    /// Print the platform tag of a wheel that holds an installation. The wheel's build asks for it
    #[command(hide = true)]
    WheelPlatform { prefix: PathBuf },
    /// Build everything and run an example on it, installing Debian's clang if there is none
    Demo,
    /// Run the tests, installing the Debian packages that they need
    Test {
        /// Add those that need packages from conda-forge, such as the CUDA plugin's. Needs micromamba
        #[arg(long)]
        conda: bool,
        /// Run them with every compiler, and on every architecture in an emulator. Needs micromamba
        #[arg(long)]
        all: bool,
    },
    /// Run benchmarks, installing the Debian packages that it needs
    Bench {
        /// All, if none is named
        which: Vec<Benchmark>,
        /// Each figure is the median of this many runs
        #[arg(long, default_value = "5")]
        rounds: NonZeroUsize,
    },
    /// Make a folder that checks and times the runtime on a machine with an sm_90 GPU. Needs micromamba
    GpuKit {
        /// Make it for the simulated driver, and run it there
        #[arg(long)]
        simulate: bool,
    },
    /// Get a release of clang ready to build for a kind of device, and print the path of its driver
    Toolchain {
        release: u32,
        /// host, cuda, amdgpu, or the host device of aarch64 or ppc64le
        #[arg(default_value = "host")]
        device: Device,
    },
    /// Make the bindings of plugins/amdgpu/hsa-sys again. Needs micromamba
    HsaBindings,
    /// Make the headers in include/ again
    Headers {
        /// Only fail if they would change
        #[arg(long)]
        check: bool,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Install { prefix, target } => {
            install(&prefix, Profile::Release, target.unwrap_or(Architecture::NATIVE))
        }
        Task::Package { from, out } => package::package(
            &from.map_or_else(install_here, Ok)?,
            &out.unwrap_or_else(|| root().join("dist")),
        ),
        Task::WheelPlatform { prefix } => {
            package::Platform::of(&prefix).map(|platform| println!("{}", platform.wheel_tag()))
        }
        Task::Demo => demo(),
        Task::Bench { which, rounds } => {
            let (prefix, all) = (install_here()?, Benchmark::value_variants());
            let chosen = if which.is_empty() { all } else { &which };
            chosen.iter().try_for_each(|benchmark| benchmark.run(&prefix, rounds.get()).map(|()| println!()))
        }
        Task::Test { all: true, .. } => test(Extent::All),
        Task::Test { conda: true, .. } => test(Extent::Conda),
        Task::Test { .. } => test(Extent::Debian),
        Task::GpuKit { simulate } => {
            cargo(&["run", "--locked", "--quiet", "--package", "offload-tests", "--"])
                .args(simulate.then_some("--simulate"))
                .run()
        }
        Task::Toolchain { release, device } => {
            Clang::ensure(release, device).map(|clang| println!("{}", clang.driver("clang").display()))
        }
        // Crates of their own, so that installing does not have to build bindgen or cbindgen.
        Task::HsaBindings => cargo(&["run", "--quiet", "--package", "hsa-bindings"]).run(),
        Task::Headers { check } => {
            cargo(&["run", "--quiet", "--package", "headers", "--"]).args(check.then_some("--check")).run()
        }
    }
}

fn test(extent: Extent) -> Result<()> {
    if extent > Extent::Debian {
        // Now, and not after the minutes that the other tests take.
        conda::micromamba()?;
    }
    cargo(&["test", "--locked", "--workspace", "--exclude", "offload-tests"]).run()?;
    cargo(&["test", "--locked", "--lib", "--features", "model-check", "interleavings"]).run()?;
    detect_races()?;
    // Last, because it ends by saying what it did not select.
    let mut cases = cargo(&["test", "--locked", "--package", "offload-tests"]);
    cases.envs(extent.variable().map(|name| (name, "1"))).run()
}

/// Runs the tests of the real lock under ThreadSanitizer. The model checker puts its own lock in that one's place.
fn detect_races() -> Result<()> {
    let flags = "-Zsanitizer=thread -Cunsafe-allow-abi-mismatch=sanitizer";
    // With a target named, the flags do not reach build scripts.
    cargo(&["test", "--locked", "--lib", "--target", &Architecture::NATIVE.rust_triple(), "--target-dir"])
        .arg(target_dir().join("thread-sanitizer"))
        .args(["fast_mutex", "--", "--test-threads=1"])
        .env(
            "TSAN_OPTIONS",
            format!("suppressions='{}'", root().join("tests/support/thread_sanitizer.supp").display()),
        )
        .envs([("RUSTC_BOOTSTRAP", "1"), ("RUSTFLAGS", flags)])
        .run()
}

fn install_here() -> Result<PathBuf> {
    let prefix = target_dir().join("install");
    empty_folder(&prefix)?;
    install(&prefix, Profile::Release, Architecture::NATIVE).map(|()| prefix)
}

fn demo() -> Result<()> {
    let prefix = install_here()?;
    let installed = DEBIAN_RELEASES.into_iter().rev().find(|&release| Clang::is_installed(release));
    let clang = Clang::ensure(installed.unwrap_or(DEMO_RELEASE), Device::Host)?;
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
