//! What each release of clang needs in order to build for each kind of device. None of it needs a GPU.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Error, Result};

use crate::architecture::Architecture;
use crate::files::link;
use crate::releases::DEBIAN_RELEASES;
use crate::{conda, cross, debian, device_runtime, toolchains};

/// With a later ptxas, stock 19 cannot read a cubin's architecture and sees no device.
const CUDA_PACKAGES: [&str; 4] =
    ["cuda-version=12.6", "cuda-nvcc-tools", "cuda-nvvm-tools", "cuda-cudart-dev"];

/// A kind of device, and so a plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Device {
    Host,
    Cuda,
    Amdgpu,
    Virtual(Optimization),
    /// The host device of another architecture, in an emulator.
    Foreign(Architecture),
}

/// It replaces a program's own, because the two leave very different code for the virtual GPU to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Optimization {
    O0,
    O2,
}

/// How to call a compiler. Flags are in the shell's syntax.
#[derive(Default)]
pub struct Recipe {
    /// For a GPU, `OFFLOAD_ARCH` in the environment replaces the architecture.
    pub flags: String,
    /// What only clang takes. flang finds the same through `tools` and `libraries`.
    pub clang_flags: String,
    /// What must follow the program's own files.
    pub link_flags: String,
    /// A folder of further programs that it runs.
    pub tools: Option<PathBuf>,
    /// The folder of a device runtime that does not come with libomp.
    pub libraries: Option<PathBuf>,
}

impl Device {
    pub const VIRTUAL: [Self; 2] = [Self::Virtual(Optimization::O0), Self::Virtual(Optimization::O2)];

    pub fn all() -> impl Iterator<Item = Self> {
        let foreign = Architecture::ALL.into_iter().filter(|&each| each != Architecture::NATIVE);
        [Self::Host, Self::Cuda, Self::Amdgpu]
            .into_iter()
            .chain(Self::VIRTUAL)
            .chain(foreign.map(Self::Foreign))
    }

    pub fn is_gpu(self) -> bool {
        self.is_simulated() || Self::VIRTUAL.contains(&self)
    }

    /// Whether its plugin is tested over a simulated driver.
    pub fn is_simulated(self) -> bool {
        matches!(self, Self::Cuda | Self::Amdgpu)
    }

    /// The CPU that its programs are for.
    pub fn cpu(self) -> Architecture {
        if let Self::Foreign(architecture) = self { architecture } else { Architecture::NATIVE }
    }

    /// Whether the libraries that `release` needs for it can be had.
    pub fn is_built_by(self, release: u32) -> bool {
        if Self::VIRTUAL.contains(&self) && release < 19 {
            return false;
        }
        let is_in_debian = DEBIAN_RELEASES.contains(&release) && (14..=19).contains(&release);
        self == Self::Host || is_in_debian || (self.is_gpu() && device_runtime::has_wheel(release))
    }

    /// What `release` builds for by default.
    pub fn architecture(self, release: u32) -> &'static str {
        match self {
            Self::Host | Self::Foreign(_) => self.cpu().plugin_name(),
            Self::Cuda if release < 16 => "sm_80",
            Self::Cuda | Self::Virtual(_) => "sm_90",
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
        let runtime = |backend| {
            device_runtime::has_wheel(release).then(|| device_runtime::ensure(release, backend)).transpose()
        };
        Ok(match self {
            Self::Host => Recipe {
                flags: format!("-fopenmp-targets={}", self.cpu().clang_triple()),
                ..Recipe::default()
            },
            Self::Foreign(cpu) => {
                cross::ensure_gnu_compiler(cpu, "g++")?;
                let triple = cpu.clang_triple();
                Recipe { flags: format!("--target={triple} -fopenmp-targets={triple}"), ..Recipe::default() }
            }
            Self::Cuda => {
                let (kit, libraries) = (cuda_kit()?, runtime("nvptx")?);
                Recipe {
                    flags: choose("nvptx64-nvidia-cuda", 15),
                    clang_flags: format!("'--cuda-path={}'", kit.display()),
                    link_flags: libraries.as_deref().map(search_flags).unwrap_or_default(),
                    tools: Some(kit.join("bin")),
                    libraries,
                }
            }
            Self::Virtual(level) => {
                let cuda = Self::Cuda.recipe(release)?;
                Recipe { link_flags: format!("-fopenmp-target-jit -{level:?} {}", cuda.link_flags), ..cuda }
            }
            Self::Amdgpu => {
                let flags = choose("amdgcn-amd-amdhsa", 16);
                match runtime("amdgpu")? {
                    // Debian's ROCm device libraries are too old for these releases.
                    Some(folder) => {
                        let name = if release < 21 {
                            "-lomptarget.devicertl"
                        } else {
                            "-Xoffload-linker -lompdevice"
                        };
                        Recipe {
                            flags: format!("{flags} -nogpulib"),
                            link_flags: format!("{} {name}", search_flags(&folder)),
                            tools: Some(linker_folder(22)?),
                            libraries: Some(folder),
                            ..Recipe::default()
                        }
                    }
                    None => {
                        let bitcode =
                            rocm_kit()?.join(format!("usr/lib/{}/amdgcn/bitcode", self.cpu().gnu_triple()));
                        let clang_flags = format!("'--rocm-device-lib-path={}'", bitcode.display());
                        Recipe { flags, clang_flags, tools: Some(linker_folder(19)?), ..Recipe::default() }
                    }
                }
            }
        })
    }
}

/// Makes both the host's linker and the device's look in a folder.
fn search_flags(folder: &Path) -> String {
    format!("'-L{0}' -Xoffload-linker '-L{0}'", folder.display())
}

/// NVIDIA's assembler, linker and headers, laid out as clang expects of a CUDA installation.
pub fn cuda_kit() -> Result<PathBuf> {
    let kit = toolchains()?.join("conda/cuda");
    conda::ensure_environment(&kit, &CUDA_PACKAGES)?;
    link("targets/x86_64-linux/include", &kit.join("include"))?;
    link("targets/x86_64-linux/lib", &kit.join("lib64"))?;
    Ok(kit)
}

/// AMD's device libraries.
fn rocm_kit() -> Result<PathBuf> {
    let kit = toolchains()?.join("rocm");
    debian::ensure_unpacked(&kit, "rocm-device-libs").map(|()| kit)
}

/// A folder with lld alone, which links for AMD GPUs for its own release and earlier ones.
fn linker_folder(release: u32) -> Result<PathBuf> {
    let folder = toolchains()?.join(format!("lld-{release}"));
    let linker = debian::ensure_program(&format!("ld.lld-{release}"), &[&format!("lld-{release}")])?;
    ["ld.lld", "lld"].iter().try_for_each(|name| link(&linker, &folder.join(name)))?;
    Ok(folder)
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Host => "host",
            Self::Cuda => "cuda",
            Self::Amdgpu => "amdgpu",
            Self::Virtual(level) => return write!(formatter, "virtual-{level:?}"),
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
