//! What each release of clang needs in order to build for each kind of device. None of it needs a GPU.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Error, Result};

use crate::architecture::Architecture;
use crate::files::link;
use crate::releases::DEBIAN_RELEASES;
use crate::{conda, cross, debian, toolchains};

/// With a later ptxas, stock 19 cannot read a cubin's architecture and sees no device.
const CUDA_PACKAGES: [&str; 4] =
    ["cuda-version=12.6", "cuda-nvcc-tools", "cuda-nvvm-tools", "cuda-cudart-dev"];

/// A kind of device, and so a plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Device {
    Host,
    Cuda,
    Amdgpu,
    /// The host device of another architecture, in an emulator.
    Foreign(Architecture),
}

/// How to call a compiler.
pub struct Recipe {
    /// In the shell's syntax. For a GPU, `OFFLOAD_ARCH` in the environment replaces the architecture.
    pub flags: String,
    /// A folder of further programs that it runs.
    pub tools: Option<PathBuf>,
}

impl Device {
    pub fn all() -> impl Iterator<Item = Self> {
        let foreign = Architecture::ALL.into_iter().filter(|&each| each != Architecture::NATIVE);
        [Self::Host, Self::Cuda, Self::Amdgpu].into_iter().chain(foreign.map(Self::Foreign))
    }

    pub fn is_gpu(self) -> bool {
        matches!(self, Self::Cuda | Self::Amdgpu)
    }

    /// The CPU that its programs are for.
    pub fn cpu(self) -> Architecture {
        if let Self::Foreign(architecture) = self { architecture } else { Architecture::NATIVE }
    }

    /// Only these of Debian's releases have the libraries for anything but the host.
    pub fn is_built_by(self, release: u32) -> bool {
        self == Self::Host || (DEBIAN_RELEASES.contains(&release) && (14..=19).contains(&release))
    }

    /// What `release` builds for by default.
    pub fn architecture(self, release: u32) -> &'static str {
        match self {
            Self::Host | Self::Foreign(_) => self.cpu().plugin_name(),
            Self::Cuda if release < 16 => "sm_80",
            Self::Cuda => "sm_90",
            Self::Amdgpu => "gfx90a",
        }
    }

    /// Gets whatever is missing.
    pub fn recipe(self, release: u32) -> Result<Recipe> {
        let architecture = format!("${{OFFLOAD_ARCH:-{}}}", self.architecture(release));
        let choose = |triple: &str, first_with_offload_arch: u32| {
            if release >= first_with_offload_arch {
                format!("--offload-arch={architecture}")
            } else {
                format!("-fopenmp-targets={triple} -Xopenmp-target={triple} -march={architecture}")
            }
        };
        Ok(match self {
            Self::Host => {
                Recipe { flags: format!("-fopenmp-targets={}", self.cpu().clang_triple()), tools: None }
            }
            Self::Foreign(cpu) => {
                cross::ensure_gnu_compiler(cpu, "g++")?;
                let triple = cpu.clang_triple();
                Recipe { flags: format!("--target={triple} -fopenmp-targets={triple}"), tools: None }
            }
            Self::Cuda => {
                let (target, kit) = (choose("nvptx64-nvidia-cuda", 15), cuda_kit()?);
                Recipe { flags: format!("{target} '--cuda-path={}'", kit.display()), tools: None }
            }
            Self::Amdgpu => {
                let (target, kit) = (choose("amdgcn-amd-amdhsa", 16), rocm_kit()?);
                let bitcode = kit.join(format!("usr/lib/{}/amdgcn/bitcode", self.cpu().gnu_triple()));
                let flags = format!("{target} '--rocm-device-lib-path={}'", bitcode.display());
                Recipe { flags, tools: Some(kit.join("bin")) }
            }
        })
    }
}

/// NVIDIA's assembler, linker and headers, laid out as clang expects of a CUDA installation.
pub fn cuda_kit() -> Result<PathBuf> {
    let toolchains = toolchains()?;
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
fn rocm_kit() -> Result<PathBuf> {
    let kit = toolchains()?.join("rocm");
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
            Self::Foreign(architecture) => return architecture.fmt(formatter),
        })
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::all().find(|device| device.to_string() == name);
        found.with_context(|| {
            let names: Vec<_> = Self::all().map(|device| device.to_string()).collect();
            format!("{name:?} is not one of {}", names.join(", "))
        })
    }
}
