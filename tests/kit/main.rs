//! Makes a folder that checks and times the runtime on a machine with an sm_90 GPU and nothing but its driver.

mod stock;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use offload_tests::build::Build;
use offload_tests::case::{self, Case, TESTS};
use offload_tests::plan::usual_extent;
use offload_tests::shell::quote;
use offload_tests::tools::Tools;
use xtask::architecture::Architecture;
use xtask::command::Run;
use xtask::extent::Extent;
use xtask::files::{copy_folder, empty_folder, link, place, size_in_kib};
use xtask::install::Profile;
use xtask::recipe::{Device, cuda_kit};
use xtask::releases::soname;
use xtask::{simulator, target_dir};

/// Those that build for sm_90 with a device runtime of their own.
const RELEASES: [u32; 4] = [16, 19, 20, 22];
const LIMIT_MIB: u64 = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Hardware,
    /// With twins, and run at once.
    Simulator,
}

struct Kit {
    folder: PathBuf,
    /// What goes into `files.tar.xz`.
    files: PathBuf,
    purpose: Purpose,
    tools: Tools,
}

fn is_in_kit(case: &Case, release: u32) -> bool {
    RELEASES.contains(&release)
        && usual_extent(case, release, Device::Cuda).is_some_and(|of| of < Extent::All)
}

impl Kit {
    /// Adds a case's programs and its source, and the file `case.sh`, which tells `run` about them.
    fn add(&mut self, case: &Arc<Case>, release: u32, name: &str) -> Result<()> {
        self.tools.get_for_case(case, release, Device::Cuda)?;
        let (folder, prefix) =
            (self.files.join(name), self.tools.prefix(Profile::Release, Architecture::NATIVE));
        let build = |device| Build::new(Arc::clone(case), release, device).ensure(&self.tools, prefix);
        copy_folder(&build(Device::Cuda)?, &folder)?;
        if self.purpose == Purpose::Simulator {
            copy_folder(&build(Device::Host)?, &folder.join("twins"))?;
        }
        let source = case.source.file_name().context("no name")?;
        place(&case.source, &folder.join(source))?;
        let runs: Vec<_> = case.runs.iter().map(quote).collect();
        let (source, gpus, seconds, runs) = (quote(source), case.gpus, case.limit.as_secs(), runs.join(" "));
        let needs = case.needs.iter().map(|(program, _)| quote(program)).collect::<Vec<_>>().join(" ");
        let description = format!(
            "RELEASE={release} SRC={source} gpus={gpus} seconds={seconds} needs=({needs}) runs=({runs})\n"
        );
        Ok(fs::write(folder.join("case.sh"), description)?)
    }

    fn fill(&mut self) -> Result<()> {
        let tests = Path::new(TESTS);
        self.tools.get_runtime(Profile::Release, Architecture::NATIVE)?;
        for case in case::find_all()?.into_iter().map(Arc::new) {
            if !case.runs.is_empty() {
                for release in case.releases_for(Device::Cuda).filter(|&release| is_in_kit(&case, release)) {
                    self.add(&case, release, &format!("cases/{}-{release}", case.name.replace("::", ".")))?;
                }
            }
        }
        self.add(&Arc::new(Case::read("kit", &tests.join("kit/timings.c"))?), stock::RELEASE, "timings")?;

        let prefix = self.tools.prefix(Profile::Release, Architecture::NATIVE);
        for file in ["bin/omptarget", "lib/libomptarget.so", "lib/omptarget/libomptarget.rtl.cuda.so"] {
            place(&prefix.join(file), &self.files.join("prefix").join(file))?;
        }
        for release in RELEASES {
            link("libomptarget.so", &self.files.join("prefix/lib").join(soname(release)))?;
            let libomp = self.tools.clang(release, Device::Cuda).stock_lib().join("libomp.so");
            place(&libomp, &self.files.join(format!("libomp/{release}/libomp.so.5")))?;
            link("libomp.so.5", &self.files.join(format!("libomp/{release}/libomp.so")))?;
        }
        stock::add(self.tools.clang(stock::RELEASE, Device::Cuda), &self.folder, &self.files)?;
        place(&tests.join("cases/expect.sh"), &self.files.join("expect.sh"))?;

        let archive = self.folder.join("files.tar.xz");
        Command::new("tar")
            .args(["--sort=name", "-cIxz -T0 -3", "-f"])
            .arg(archive)
            .arg(".")
            .current_dir(&self.files)
            .run()?;
        fs::remove_dir_all(&self.files)?;
        place(&tests.join("kit/run"), &self.folder.join("run"))
    }
}

fn main() -> Result<()> {
    let (purpose, name) = match env::args().nth(1).as_deref() {
        Some("--simulate") => (Purpose::Simulator, "gpu-kit-simulated"),
        _ => (Purpose::Hardware, "gpu-kit"),
    };
    let folder = target_dir().join(name);
    empty_folder(&folder)?;
    Kit { folder: folder.clone(), files: folder.join("files"), purpose, tools: Tools::default() }.fill()?;

    if purpose == Purpose::Simulator {
        eprintln!("Running the kit on the simulator. Its times say nothing about a GPU.");
        let driver = simulator::build(Device::Cuda)?;
        return Command::new(folder.join("run"))
            .env("LD_LIBRARY_PATH", driver)
            .env("SIM_GPUS", "sm_90")
            .env("CUDA_HOME", cuda_kit()?)
            .run();
    }
    let size = size_in_kib(&folder)?.div_ceil(1024);
    ensure!(size < LIMIT_MIB, "the kit takes {size} MiB, and must stay under {LIMIT_MIB}");
    println!("Copy {} ({size} MiB) to the GPU's machine, and start `run` in it.", folder.display());
    Ok(())
}
