//! A stencil on the virtual GPU, beside the CPU device.

use std::path::Path;

use anyhow::Result;
use xtask::recipe::{Device, Optimization};
use xtask::target_dir;

use super::program::{Program, medians};

pub fn compare_with_cpu(prefix: &Path, rounds: usize) -> Result<()> {
    let cpu = Program::ours("virtual_gpu", &[], prefix)?;
    let gpu = Program::for_device(Device::Virtual(Optimization::O2), "virtual_gpu", prefix)?
        .with("LIBOMPTARGET_VIRTUAL_GPU", "1")
        .with("LIBOMPTARGET_JIT_CACHE", target_dir().join("jit-cache"));
    let times = medians(rounds, &[(&cpu, &["stencil"]), (&gpu, &["stencil"])])?;
    println!("| CPU device, ms | Virtual GPU, ms | Ratio |\n|--:|--:|--:|");
    println!("| {:.1} | {:.1} | {:.1} |", times[0] / 1e6, times[1] / 1e6, times[1] / times[0]);
    Ok(())
}
