//! Decides which case runs with which release, and on which form of the runtime.

use std::env;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::case::{Case, parse_releases};
use crate::job::Job;

/// One release for each generation of the compiler's interface.
const DEFAULT_RELEASES: &str = "14 19 22";

/// How a program meets the runtime.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setup {
    Installed,
    /// Over LLVM's runtime.
    Preloaded,
    /// Installed, and built with assertions.
    Debug,
}

impl Setup {
    pub fn name(self) -> &'static str {
        match self {
            Self::Installed => "installed",
            Self::Preloaded => "preloaded",
            Self::Debug => "debug",
        }
    }

    fn applies_to(self, job: &Job) -> bool {
        let group = job.case.group.as_str();
        match self {
            Self::Installed => true,
            Self::Preloaded => matches!(group, "mapping" | "api"),
            Self::Debug => matches!(group, "lifecycle" | "faults") && job.release == 22,
        }
    }
}

/// Every trial. They go setup by setup, so that two which share a scratch folder seldom wait for each other.
pub fn plan(cases: Vec<Case>) -> Result<Vec<(Arc<Job>, Setup)>> {
    let wanted = env::var("OMPTARGET_TEST_CLANG").unwrap_or_else(|_| DEFAULT_RELEASES.into());
    let wanted = parse_releases(&wanted).context("OMPTARGET_TEST_CLANG")?;

    let mut jobs = Vec::new();
    for case in cases.into_iter().map(Arc::new) {
        let releases = case.releases.iter().filter(|release| wanted.contains(release));
        jobs.extend(releases.map(|&release| Arc::new(Job::new(Arc::clone(&case), release))));
    }
    let mut trials = Vec::new();
    for setup in [Setup::Installed, Setup::Preloaded, Setup::Debug] {
        trials.extend(jobs.iter().filter(|job| setup.applies_to(job)).map(|job| (Arc::clone(job), setup)));
    }
    Ok(trials)
}
