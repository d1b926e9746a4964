//! The GPU plugins beside LLVM's, on drivers that cost nothing.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use xtask::command::Run;
use xtask::recipe::Device;
use xtask::toolchain::Clang;
use xtask::{root, target_dir};

use super::compare;
use super::program::Program;

const RELEASES: [u32; 2] = [19, 22];

struct Driver {
    device: Device,
    source: &'static str,
    file: &'static str,
    /// What its functions' names start with.
    prefix: &'static str,
}

const DRIVERS: [Driver; 2] = [
    Driver { device: Device::Cuda, source: "null_cuda", file: "libcuda.so", prefix: "cu" },
    Driver { device: Device::Amdgpu, source: "null_hsa", file: "libhsa-runtime64.so", prefix: "hsa_" },
];

impl Driver {
    /// Returns its folder. LLVM wants every function that it knows to exist, so the others are made to fail.
    fn build(&self) -> Result<PathBuf> {
        let folder = target_dir().join("bench").join(self.source);
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        let mut stubs = BTreeSet::new();
        for release in RELEASES {
            let stock = fs::read(Clang::ensure(release, self.device)?.stock_lib().join("libomptarget.so"))?;
            let texts = stock.split(|&byte| byte == 0).filter_map(|text| str::from_utf8(text).ok());
            let is_name = |text: &&str| {
                text.starts_with(self.prefix) && text.chars().all(|it| it.is_alphanumeric() || it == '_')
            };
            stubs.extend(
                texts
                    .filter(is_name)
                    .map(|name| format!("__attribute__((weak)) int {name}() {{ return 801; }}\n")),
            );
        }
        fs::write(folder.join("rest.c"), String::from_iter(stubs))?;
        let source = root().join(format!("benches/{}.c", self.source));
        Command::new("cc")
            .args(["-O2", "-shared", "-fPIC", "rest.c", "-o", self.file])
            .arg(source)
            .current_dir(&folder)
            .run()?;
        for name in [&format!("{}.1", self.file), "libnull.so"] {
            symlink(self.file, folder.join(name))?;
        }
        Ok(folder)
    }
}

pub fn compare_with_stock(prefix: &Path, rounds: usize) -> Result<()> {
    for driver in DRIVERS {
        let folder = driver.build()?;
        println!("On {}:\n", driver.source);
        for source in ["gpu", "chains"] {
            compare::table(&RELEASES, prefix, rounds, |release, runtime| {
                let mut program = Program::build_with(
                    &Clang::ensure(release, driver.device)?,
                    source,
                    &["-foffload-lto"],
                    runtime,
                )?;
                for (_, path) in program.environment.iter_mut().filter(|(name, _)| *name == "LD_LIBRARY_PATH")
                {
                    *path = [folder.as_os_str(), path].join(":".as_ref());
                }
                Ok(program)
            })?;
        }
    }
    Ok(())
}
