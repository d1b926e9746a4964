//! Runs the programs in `benches/`, and prints tables in Markdown.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use xtask::command::Run;
use xtask::recipe::Device;
use xtask::toolchain::{Clang, Runtime};
use xtask::{root, target_dir};

/// Each runs its own clang's build on its own runtime. Ours runs the last one's.
const PEERS: [u32; 4] = [14, 16, 19, 22];
const OURS: u32 = PEERS[PEERS.len() - 1];

struct Program {
    path: PathBuf,
    environment: Vec<(&'static str, OsString)>,
}

impl Program {
    fn build(release: u32, source: &str, flags: &[&str], runtime: Runtime) -> Result<Self> {
        let (clang, folder) = (Clang::ensure(release, Device::Host)?, target_dir().join("bench"));
        fs::create_dir_all(&folder)?;
        let path = folder.join(format!("{source}-{release}{}", flags.concat()));
        let source = root().join(format!("benches/{source}.c"));
        Command::new(clang.driver("clang")).arg("-O2").args(flags).arg(source).arg("-o").arg(&path).run()?;
        Ok(Self { path, environment: clang.environment(runtime) })
    }

    fn output(&self, arguments: &[&str]) -> Result<String> {
        Command::new(&self.path).args(arguments).envs(self.environment.iter().cloned()).capture()
    }

    fn measure(&self, arguments: &[&str]) -> Result<f64> {
        let start = Instant::now();
        let figure = self.output(arguments)?.trim().parse()?;
        Ok(if arguments == ["process"] { start.elapsed().as_nanos() as f64 } else { figure })
    }
}

/// The median of each measurement. They take turns, so that a slow spell of the machine hits all alike.
fn medians(rounds: usize, measurements: &[(&Program, &[&str])]) -> Result<Vec<f64>> {
    let mut samples = vec![Vec::new(); measurements.len()];
    for _ in 0..rounds {
        for ((program, arguments), samples) in measurements.iter().zip(&mut samples) {
            samples.push(program.measure(arguments)?);
        }
    }
    samples.iter_mut().for_each(|samples| samples.sort_by(f64::total_cmp));
    Ok(samples.iter().map(|samples| samples[rounds / 2]).collect())
}

pub fn overhead(prefix: &Path, rounds: usize) -> Result<()> {
    let stock = PEERS.iter().map(|&release| Program::build(release, "overhead", &[], Runtime::Stock));
    let programs = stock
        .chain([Program::build(OURS, "overhead", &[], Runtime::Installed(prefix))])
        .collect::<Result<Vec<_>>>()?;
    println!("| Case |{} omptarget | Ratio |", PEERS.map(|release| format!(" LLVM {release} |")).concat());
    println!("|---|{}", "--:|".repeat(programs.len() + 1));
    let mut ratios = Vec::new();
    for case in programs[PEERS.len()].output(&[])?.lines().map(|case| [case]) {
        let times =
            medians(rounds, &programs.iter().map(|program| (program, &case[..])).collect::<Vec<_>>())?;
        let ratio = times[..PEERS.len()].iter().copied().fold(f64::INFINITY, f64::min) / times[PEERS.len()];
        println!(
            "| `{}` |{} {ratio:.1} |",
            case[0],
            times.iter().map(|time| format!(" {time:.0} |")).collect::<String>()
        );
        ratios.push(ratio);
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!(
        "\nGeometric mean {mean:.1}, worst {:.1}.",
        ratios.iter().copied().fold(f64::INFINITY, f64::min)
    );
    Ok(())
}

pub fn scale(prefix: &Path, rounds: usize) -> Result<()> {
    let runtime = Runtime::Installed(prefix);
    let program = Program::build(OURS, "scale", &[], runtime)?;
    let library = Program::build(OURS, "scale", &["-DLIBRARY", "-shared", "-fPIC"], runtime)?;
    let growth = program.measure(&["reload", &library.path.to_string_lossy()])?;
    let bytes = program.measure(&["bytes", "1000000"])?;
    let times = medians(rounds, &[(&program, &["time", "100000"]), (&program, &["time", "1000000"])])?;
    println!("| Measure | Result |\n|---|--:|");
    println!("| Growth over 10,000 cycles of load, run, unload | {growth:.0} KiB |");
    println!("| Bookkeeping for each of 1,000,000 live mappings | {bytes:.0} bytes |");
    println!("| Map, find and unmap one of 100,000 | {:.0} ns |", times[0]);
    println!(
        "| Map, find and unmap one of 1,000,000 | {:.0} ns ({:.2} times) |",
        times[1],
        times[1] / times[0]
    );
    Ok(())
}
