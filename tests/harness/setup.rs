//! The ways in which a program meets the runtime, and which cases get each.

use xtask::install::Profile;
use xtask::recipe::Device;
use xtask::releases::DEBIAN_RELEASES;

use crate::build::Build;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Setup {
    Installed,
    /// Over LLVM's runtime.
    Preloaded,
    /// Installed, and built with assertions.
    Debug,
    /// Installed, over a CUDA driver whose downloads to pageable memory end before they return.
    Blocking,
    /// Installed, under the checker.
    Checked,
}

impl Setup {
    pub const ALL: [Self; 5] = [Self::Installed, Self::Preloaded, Self::Debug, Self::Blocking, Self::Checked];

    pub fn name(self) -> &'static str {
        match self {
            Self::Installed => "installed",
            Self::Preloaded => "preloaded",
            Self::Debug => "debug",
            Self::Blocking => "blocking",
            Self::Checked => "checked",
        }
    }

    pub fn profile(self) -> Profile {
        if self == Self::Debug { Profile::Debug } else { Profile::Release }
    }

    pub fn applies_to(self, build: &Build) -> bool {
        let group = build.case.group.as_str();
        let on_host = build.device == Device::Host;
        let has_stock = DEBIAN_RELEASES.contains(&build.release);
        match self {
            Self::Installed => true,
            Self::Preloaded => on_host && has_stock && matches!(group, "mapping" | "api"),
            Self::Debug if on_host => {
                matches!(group, "lifecycle" | "faults" | "plugins") && build.release == 22
            }
            Self::Debug => {
                build.device.is_simulated()
                    && matches!(group, "lifecycle" | "faults" | "gpu")
                    && build.release == 19
            }
            Self::Blocking => build.device == Device::Cuda && matches!(group, "mapping" | "api" | "gpu"),
            Self::Checked => on_host && build.release == 22 && matches!(group, "mapping" | "api" | "fortran"),
        }
    }
}
