//! What the project's commands, tests and benchmarks share: installing the runtime, and getting compilers.

pub mod architecture;
pub mod command;
pub mod conda;
mod conda_clang;
pub mod cross;
pub mod debian;
mod device_runtime;
pub mod extent;
pub mod files;
pub mod install;
pub mod recipe;
pub mod releases;
pub mod simulator;
pub mod toolchain;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The top of the checkout.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("xtask lies two folders down")
}

/// Where cargo builds, and where everything else that is generated goes.
pub fn target_dir() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Where compilers' files are kept. Checkouts may share it by a link, so that is resolved.
pub fn toolchains() -> Result<PathBuf> {
    let folder = target_dir().join("toolchains");
    fs::create_dir_all(&folder)?;
    Ok(folder.canonicalize()?)
}
