//! Decides which case runs with which release, on which kind of device, and on which form of the runtime.

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;

use anyhow::{Context, Result};
use xtask::extent::Extent;
use xtask::recipe::{Device, Optimization};

use crate::build::Build;
use crate::case::{Case, parse_releases};
use crate::job::Job;
use crate::setup::Setup;

/// One release for each generation of the compiler's interface.
const HOST_RELEASES: [u32; 3] = [14, 19, 22];
/// One release from before kernel and launch environments, one with them, and one with the RPC client.
const GPU_RELEASES: [u32; 3] = [16, 19, 22];
/// One release for each of clang's two offload drivers.
const FOREIGN_RELEASES: [u32; 2] = [14, 19];

/// The smallest run that has a release at all. With the usual ones, these cover every form of call.
fn extent_with(release: u32) -> Extent {
    match release {
        14 | 15 | 16 | 19 | 22 => Extent::Debian,
        10 | 18 | 23 => Extent::Conda,
        _ => Extent::All,
    }
}

/// The releases that the environment asks for in place of the usual ones.
fn chosen_releases(device: Device) -> Result<Option<Vec<u32>>> {
    let variable = if device.is_gpu() { "OMPTARGET_TEST_GPU_CLANG" } else { "OMPTARGET_TEST_CLANG" };
    env::var(variable).ok().map(|list| parse_releases(&list).context(variable)).transpose()
}

/// The smallest run that builds a case with this release, if any does.
pub fn usual_extent(case: &Case, release: u32, device: Device) -> Option<Extent> {
    let usual_if = |is_usual| Some(if is_usual { Extent::Debian } else { Extent::All });
    match device {
        Device::Host if case.uses_flang() => usual_if(release == 22),
        Device::Host if matches!(case.group.as_str(), "generations" | "cpu") => Some(extent_with(release)),
        Device::Host => usual_if(HOST_RELEASES.contains(&release)),
        // A case gets 20 only by asking for it, and then has a reason.
        Device::Cuda | Device::Amdgpu if release == 20 && case.group == "gpu" => Some(Extent::Conda),
        Device::Cuda | Device::Amdgpu => usual_if(GPU_RELEASES.contains(&release)),
        Device::Virtual(level) => {
            usual_if(release == 22 && (level == Optimization::O2 || case.group == "virtual"))
        }
        Device::Foreign(_) => FOREIGN_RELEASES.contains(&release).then_some(Extent::All),
    }
}

/// The smallest run that has what a case needs beside its own compiler.
fn needed_extent(case: &Case, device: Device) -> Extent {
    let for_device = match device {
        Device::Host | Device::Amdgpu => Extent::Debian,
        Device::Cuda | Device::Virtual(_) => Extent::Conda,
        Device::Foreign(_) => Extent::All,
    };
    case.named_releases().map(extent_with).fold(for_device, Extent::max)
}

/// Every job, with the smallest run that includes it.
///
/// They go setup by setup and device by device, so that few wait for a build that they share.
pub fn plan(cases: Vec<Case>) -> Result<Vec<(Job, Extent)>> {
    let cases: Vec<_> = cases.into_iter().map(Arc::new).collect();
    let mut host_builds = BTreeMap::new();
    let mut pairs = Vec::new();
    for device in Device::all() {
        let chosen = chosen_releases(device)?;
        for case in &cases {
            for release in case.releases_for(device) {
                let extent = match &chosen {
                    Some(chosen) => chosen.contains(&release).then_some(Extent::Debian),
                    None => usual_extent(case, release, device),
                };
                let Some(extent) = extent else { continue };
                let new = |device| Arc::new(Build::new(Arc::clone(case), release, device));
                let twin = host_builds.entry((&case.name, release)).or_insert_with(|| new(Device::Host));
                let build = if device == Device::Host { Arc::clone(twin) } else { new(device) };
                pairs.push((build, Arc::clone(twin), extent.max(needed_extent(case, device))));
            }
        }
    }
    let jobs = Setup::ALL.into_iter().flat_map(|setup| {
        let pairs = pairs.iter().filter(move |(build, ..)| setup.applies_to(build));
        pairs.cloned().map(move |(build, twin, extent)| (Job { build, twin, setup }, extent))
    });
    Ok(jobs.collect())
}
