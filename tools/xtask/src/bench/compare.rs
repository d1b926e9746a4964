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
    // Clang 16's launch code takes more stack on every pass of a loop.
    Command::new("prlimit").arg(format!("--pid={}", process::id())).arg(format!("--stack={STACK}:")).run()?;
    let stock = PEERS.iter().map(|&release| Program::build(release, source, &[], Runtime::Stock));
    let programs = stock.chain([Program::ours(source, &[], prefix)]).collect::<Result<Vec<_>>>()?;
    println!("| Case |{} omptarget | Ratio |", PEERS.map(|release| format!(" LLVM {release} |")).concat());
    println!("|---|{}", "--:|".repeat(programs.len() + 1));
    let mut results = Vec::new();
    for case in programs[PEERS.len()].output(&[])?.lines().map(|case| [case]) {
        let times =
            medians(rounds, &programs.iter().map(|program| (program, &case[..])).collect::<Vec<_>>())?;
        let ratio = times[..PEERS.len()].iter().copied().fold(f64::INFINITY, f64::min) / times[PEERS.len()];
        let cells: String = times.iter().map(|time| format!(" {time:.0} |")).collect();
        println!("| `{}` |{cells} {ratio:.1} |", case[0]);
        results.push((case[0].to_owned(), ratio));
    }
    let ratios = || results.iter().map(|&(_, ratio)| ratio);
    let mean = (ratios().map(f64::ln).sum::<f64>() / results.len() as f64).exp();
    println!("\nGeometric mean {mean:.1}, worst {:.1}.", ratios().fold(f64::INFINITY, f64::min));
    Ok(results)
}
