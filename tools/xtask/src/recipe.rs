//! What each release of clang needs in order to build for each kind of device. None of it needs a GPU.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Error, Result};

use crate::files::link;
use crate::{conda, debian};

/// With a later ptxas, stock 19 cannot read a cubin's architecture and sees no device.
const CUDA_PACKAGES: [&str; 4] =
    ["cuda-version=12.6", "cuda-nvcc-tools", "cuda-nvvm-tools", "cuda-cudart-dev"];

/// A kind of device, and so a plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Device {
    Host,
    Cuda,
    Amdgpu,
}

/// How to call a compiler.
pub struct Recipe {
    /// In the shell's syntax. For a GPU, `OFFLOAD_ARCH` in the environment replaces the architecture.
    pub flags: String,
    /// A folder of further programs that it runs.
    pub tools: Option<PathBuf>,
}

impl Device {
    pub const ALL: [Self; 3] = [Self::Host, Self::Cuda, Self::Amdgpu];

    /// Debian's 13 and 22 come with no device runtime for the GPUs here.
    pub fn is_built_by(self, release: u32) -> bool {
        self == Self::Host || (14..=19).contains(&release)
    }

    pub fn needs_conda(self) -> bool {
        self == Self::Cuda
    }

    /// What `release` builds for by default.
    pub fn architecture(self, release: u32) -> &'static str {
        match self {
            Self::Host => "x86_64",
            Self::Cuda if release < 16 => "sm_80",
            Self::Cuda => "sm_90",
            Self::Amdgpu => "gfx90a",
        }
    }

    /// Gets whatever is missing into `toolchains`.
    pub fn recipe(self, release: u32, toolchains: &Path) -> Result<Recipe> {
        let architecture = format!("${{OFFLOAD_ARCH:-{}}}", self.architecture(release));
        let choose = |triple: &str, first_with_offload_arch: u32| {
            if release >= first_with_offload_arch {
                format!("--offload-arch={architecture}")
            } else {
                format!("-fopenmp-targets={triple} -Xopenmp-target={triple} -march={architecture}")
            }
        };
        Ok(match self {
            Self::Host => Recipe { flags: "-fopenmp-targets=x86_64-pc-linux-gnu".into(), tools: None },
            Self::Cuda => {
                let (target, kit) = (choose("nvptx64-nvidia-cuda", 15), cuda_kit(toolchains)?);
                Recipe { flags: format!("{target} '--cuda-path={}'", kit.display()), tools: None }
            }
            Self::Amdgpu => {
                let (target, kit) = (choose("amdgcn-amd-amdhsa", 16), rocm_kit(toolchains)?);
                let bitcode = kit.join("usr/lib/x86_64-linux-gnu/amdgcn/bitcode");
                let flags = format!("{target} '--rocm-device-lib-path={}'", bitcode.display());
                Recipe { flags, tools: Some(kit.join("bin")) }
            }
        })
    }
}

/// NVIDIA's assembler, linker and headers, laid out as clang expects of a CUDA installation.
pub fn cuda_kit(toolchains: &Path) -> Result<PathBuf> {
    conda::ensure_environment(&toolchains.join("conda/cuda"), &CUDA_PACKAGES)?;
    let kit = toolchains.join("cuda");
    for (name, source) in [
        ("bin", "bin"),
        ("nvvm", "nvvm"),
        ("include", "targets/x86_64-linux/include"),
        ("lib64", "targets/x86_64-linux/lib"),
    ] {
        link(format!("../conda/cuda/{source}"), &kit.join(name))?;
    }
    Ok(kit)
}

/// AMD's device libraries, and one linker that serves every release.
fn rocm_kit(toolchains: &Path) -> Result<PathBuf> {
    let kit = toolchains.join("rocm");
    debian::ensure_unpacked(&kit, "rocm-device-libs")?;
    let linker = debian::ensure_program("ld.lld-19", &["lld-19"])?;
    ["ld.lld", "lld"].iter().try_for_each(|name| link(&linker, &kit.join("bin").join(name)))?;
    Ok(kit)
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Host => "host",
            Self::Cuda => "cuda",
            Self::Amdgpu => "amdgpu",
        })
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|device| device.to_string() == name);
        found.with_context(|| format!("{name:?} is not host, cuda or amdgpu"))
    }
}
