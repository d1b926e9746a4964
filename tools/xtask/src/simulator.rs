//! Builds the simulated GPU drivers of `tests/sim`, and lays them out under the real ones' names.

use std::path::PathBuf;

use anyhow::Result;

use crate::command::{Run, cargo};
use crate::files::{link, place};
use crate::recipe::Device;
use crate::target_dir;

/// Builds the driver of `gpu`, and returns the folder to put on `LD_LIBRARY_PATH`. It also holds the other's.
pub fn build(gpu: Device) -> Result<PathBuf> {
    let (package, driver) =
        if gpu == Device::Cuda { ("sim-cuda", "libcuda.so") } else { ("sim-hsa", "libhsa-runtime64.so") };
    cargo(&["build", "--locked", "--package", package, "--package", "sim-worker"]).run()?;

    let (built, folder) = (target_dir().join("debug"), target_dir().join("simulator"));
    place(&built.join("sim-worker"), &folder.join("sim-worker"))?;
    place(&built.join(format!("lib{}.so", package.replace('-', "_"))), &folder.join(format!("{driver}.1")))?;
    // Stock opens only this name.
    link(format!("{driver}.1"), &folder.join(driver))?;
    Ok(folder)
}
