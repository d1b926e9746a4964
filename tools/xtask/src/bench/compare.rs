//! Times a program's cases on this runtime and on LLVM's.

use std::path::Path;
use std::process::{self, Command};

use anyhow::Result;
use xtask::command::Run;
use xtask::toolchain::Runtime;

use super::program::{PEERS, Program, medians};

const STACK: usize = 256 << 20;

/// Gives each case, with the fastest of LLVM's times over ours.
pub fn with_stock(source: &str, prefix: &Path, rounds: usize) -> Result<Vec<(String, f64)>> {
    table(&PEERS, prefix, rounds, |release, runtime| Program::build(release, source, &[], runtime))
}

pub fn large_tables(prefix: &Path, rounds: usize) -> Result<()> {
    for live in [30_000, 300_000] {
        println!("With {live} mappings:\n");
        table(&PEERS, prefix, rounds, |release, runtime| {
            let library = Program::build(release, "tables_library", &["-shared", "-fPIC"], runtime)?;
            Ok(Program::build(release, "tables", &[&format!("-DLIVE={live}")], runtime)?
                .with("BENCH_LIBRARY", library.path))
        })?;
    }
    Ok(())
}

/// `build` makes a release's program for a runtime. Ours runs that of the last release.
pub fn table(
    releases: &[u32],
    prefix: &Path,
    rounds: usize,
    build: impl Fn(u32, Runtime) -> Result<Program>,
) -> Result<Vec<(String, f64)>> {
    // Clang 16's launch code takes more stack on every pass of a loop.
    Command::new("prlimit").arg(format!("--pid={}", process::id())).arg(format!("--stack={STACK}:")).run()?;
    let (stock, ours) = (releases.iter().map(|&release| build(release, Runtime::Stock)), releases.len());
    let programs =
        stock.chain([build(releases[ours - 1], Runtime::Installed(prefix))]).collect::<Result<Vec<_>>>()?;
    let names: String = releases.iter().map(|release| format!(" LLVM {release} |")).collect();
    println!("| Case |{names} omptarget | Ratio |\n|---|{}", "--:|".repeat(programs.len() + 1));
    let mut results = Vec::new();
    for case in programs[ours].output(&[])?.lines().map(|case| [case]) {
        let times =
            medians(rounds, &programs.iter().map(|program| (program, &case[..])).collect::<Vec<_>>())?;
        let ratio = times[..ours].iter().copied().fold(f64::INFINITY, f64::min) / times[ours];
        let cells: String = times.iter().map(|time| format!(" {time:.0} |")).collect();
        println!("| `{}` |{cells} {ratio:.1} |", case[0]);
        results.push((case[0].to_owned(), ratio));
    }
    let ratios = || results.iter().map(|&(_, ratio)| ratio);
    let mean = (ratios().map(f64::ln).sum::<f64>() / results.len() as f64).exp();
    println!("\nGeometric mean {mean:.1}, worst {:.1}.\n", ratios().fold(f64::INFINITY, f64::min));
    Ok(results)
}
