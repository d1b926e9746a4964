//! The releases of clang that Debian lacks, from conda-forge, and what each needs in order to offload.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::architecture::Architecture;
use crate::command::Run;
use crate::releases::soname;
use crate::{conda, cross, toolchains};

pub struct CondaClang {
    pub release: u32,
    version: &'static str,
    /// For the host device.
    pub flags: &'static str,
    /// A release without its offload link tools borrows those of a neighbour.
    pub borrows: Option<(u32, [&'static str; 2])>,
}

const fn plain(release: u32, version: &'static str, flags: &'static str) -> CondaClang {
    CondaClang { release, version, flags, borrows: None }
}

const ALL: [CondaClang; 10] = [
    plain(8, "8.0", "-Wl,-z,noexecstack"),
    // Without -Bsymbolic its device globals fail to link.
    plain(9, "9.0.1", "-Wl,-Bsymbolic -Wl,-z,noexecstack"),
    plain(10, "10.0.0", ""),
    CondaClang {
        borrows: Some((10, ["clang-offload-bundler", "clang-offload-wrapper"])),
        ..plain(11, "11.1.0", "")
    },
    plain(12, "12.0.1", ""),
    // These come with no device runtime to link, and 20 with no plugin for link-time optimisation.
    plain(17, "17.0.6", "-nogpulib"),
    plain(18, "18.1.8", "-nogpulib"),
    plain(20, "20.1.8", "-nogpulib -Wl,--device-compiler=-fno-lto"),
    plain(21, "21.1.8", ""),
    CondaClang {
        borrows: Some((22, ["clang-linker-wrapper", "llvm-offload-binary"])),
        ..plain(23, "23.1.3", "--no-default-config --target=x86_64-pc-linux-gnu --sysroot=/")
    },
];

impl CondaClang {
    pub fn of(release: u32) -> Option<&'static Self> {
        ALL.iter().find(|clang| clang.release == release)
    }

    /// Returns the folder that has its `bin`, `include` and `lib`.
    pub fn ensure(&self) -> Result<PathBuf> {
        let tools: &[_] = match self.release {
            _ if self.borrows.is_some() => &[],
            8 => &["clang-tools"],
            _ => &["clang-tools", "llvm-tools"],
        };
        let names = ["clang", "clangxx", "llvm-openmp"].iter().chain(tools);
        let packages: Vec<_> = names.map(|name| format!("{name}={}", self.version)).collect();
        let folder = toolchains()?.join(format!("conda/clang-{}", self.release));
        conda::ensure_environment(&folder, &packages.iter().map(String::as_str).collect::<Vec<_>>())?;
        Ok(folder)
    }

    /// Most come with no libomptarget. This makes an empty one to link against, with their soname and
    /// the names and symbol version of `model`.
    pub fn write_link_stub(&self, model: &Path, folder: &Path) -> Result<()> {
        let symbols = Command::new("nm")
            .args(["--dynamic", "--defined-only", "--format=just-symbols"])
            .arg(model)
            .capture()?;
        let names = symbols.lines().filter_map(|symbol| Some(symbol.split_once('@')?.0));
        let names = names.chain(["__llvm_omp_indirect_call_lookup"]);
        fs::create_dir_all(folder)?;
        fs::write(
            folder.join("stub.c"),
            names.map(|name| format!("void {name}(void) {{}}\n")).collect::<String>(),
        )?;
        fs::write(folder.join("stub.map"), "VERS1.0 { global: *; };\n")?;
        cross::linker(Architecture::NATIVE)?
            .args(["-shared", "-fPIC", "stub.c", "-Wl,--version-script=stub.map", "-o", "libomptarget.so"])
            .arg(format!("-Wl,-soname,{}", soname(self.release)))
            .current_dir(folder)
            .run()
    }
}
