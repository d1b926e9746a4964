//! Decides which case runs with which release, on which kind of device, and on which form of the runtime.

use std::collections::BTreeMap;
use std::env;
use std::sync::Arc;

use anyhow::{Context, Result};
use xtask::recipe::Device;

use crate::build::Build;
use crate::case::{Case, parse_releases};
use crate::job::Job;
use crate::setup::Setup;

/// One release for each generation of the compiler's interface.
const HOST_RELEASES: &str = "14 19 22";
/// One release from before kernel and launch environments, and one with them.
const GPU_RELEASES: &str = "16 19";

fn wanted_releases(device: Device) -> Result<Vec<u32>> {
    let (variable, default) = match device {
        Device::Host => ("OMPTARGET_TEST_CLANG", HOST_RELEASES),
        _ => ("OMPTARGET_TEST_GPU_CLANG", GPU_RELEASES),
    };
    parse_releases(&env::var(variable).unwrap_or_else(|_| default.into())).context(variable)
}

/// Every job. They go setup by setup and device by device, so that few wait for a build that they share.
pub fn plan(cases: Vec<Case>) -> Result<Vec<Job>> {
    let cases: Vec<_> = cases.into_iter().map(Arc::new).collect();
    let mut host_builds = BTreeMap::new();
    let mut pairs = Vec::new();
    for device in Device::ALL {
        let wanted = wanted_releases(device)?;
        for case in cases.iter().filter(|case| case.devices.contains(&device)) {
            for &release in wanted.iter().filter(|release| case.releases.contains(release)) {
                let new = |device| Arc::new(Build::new(Arc::clone(case), release, device));
                let twin = host_builds.entry((&case.name, release)).or_insert_with(|| new(Device::Host));
                let build = if device == Device::Host { Arc::clone(twin) } else { new(device) };
                pairs.push((build, Arc::clone(twin)));
            }
        }
    }
    let jobs = Setup::ALL.into_iter().flat_map(|setup| {
        let pairs = pairs.iter().filter(move |(build, _)| setup.applies_to(build));
        pairs.cloned().map(move |(build, twin)| Job { build, twin, setup })
    });
    Ok(jobs.collect())
}
