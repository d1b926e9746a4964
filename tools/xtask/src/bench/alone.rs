//! The benchmarks that compare this runtime with itself.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::architecture::Architecture;
use xtask::command::Run;

use super::program::{Program, medians};

pub fn threads(prefix: &Path, rounds: usize) -> Result<()> {
    let program = Program::ours("threads", &[], prefix)?;
    println!("| Data | One thread | Each of two | Rate kept |\n|---|--:|--:|--:|");
    for case in ["present", "fresh", "moving"] {
        let times = medians(rounds, &[(&program, &[case, "1"]), (&program, &[case, "2"])])?;
        println!("| `{case}` | {:.0} | {:.0} | {:.0}% |", times[0], times[1], 100.0 * times[0] / times[1]);
    }
    Ok(())
}

pub fn listeners(prefix: &Path, rounds: usize) -> Result<()> {
    let plain = Program::ours("overhead", &["-g"], prefix)?;
    let trace = plain.path.with_extension("json");
    let summary = plain.with("LIBOMPTARGET_SUMMARY_JSON", &trace);
    let profile = plain.with("LIBOMPTARGET_PROFILE", &trace);
    println!("| Case | Nobody listens | The summary adds | The profile adds |\n|---|--:|--:|--:|");
    for case in ["launch_empty", "update_small", "launch_present8", "launch_map8"].map(|case| [case]) {
        let times = medians(rounds, &[(&plain, &case), (&summary, &case), (&profile, &case)])?;
        println!(
            "| `{}` | {:.0} | {:.0} | {:.0} |",
            case[0],
            times[0],
            times[1] - times[0],
            times[2] - times[0]
        );
    }
    Ok(fs::remove_file(trace)?)
}

pub fn advice(prefix: &Path, rounds: usize) -> Result<()> {
    let plain = Program::ours("programs", &["-g"], prefix)?;
    let advised = plain.with("LIBOMPTARGET_ADVISE_JSON", "/dev/null");
    println!("\n| Solver | Plain, ns for each step | With `--advise` | Ratio |\n|---|--:|--:|--:|");
    for case in plain.output(&[])?.lines() {
        let times = medians(rounds, &[(&plain, &[case]), (&advised, &[case])])?;
        println!("| `{case}` | {:.0} | {:.0} | {:.2} |", times[0], times[1], times[1] / times[0]);
    }
    Ok(())
}

pub fn scale(prefix: &Path, rounds: usize) -> Result<()> {
    let program = Program::ours("scale", &[], prefix)?;
    let library = Program::ours("scale", &["-DLIBRARY", "-shared", "-fPIC"], prefix)?;
    let (stripped, mut size) = (program.path.with_extension("stripped"), 0);
    let plugin = format!("omptarget/libomptarget.rtl.{}.so", Architecture::NATIVE.plugin_name());
    for file in ["libomptarget.so", &plugin] {
        Command::new("strip").arg(prefix.join("lib").join(file)).arg("-o").arg(&stripped).run()?;
        size += fs::metadata(&stripped)?.len();
    }
    let peak = program.measure(&["peak", "-"])?;
    let growth = program.measure(&["reload", &library.path.to_string_lossy()])?;
    let bytes = program.measure(&["bytes", "1000000"])?;
    let times = medians(rounds, &[(&program, &["time", "100000"]), (&program, &["time", "1000000"])])?;
    let rows = ["1024", "1100", "2100", "4096", "4200", "8192", "65536"]
        .map(|size| program.measure(&["rows", size]));
    let rows = rows.into_iter().try_fold(0.0, |worst, row| row.map(|row| row.max(worst)))?;
    let frees = medians(rounds, &[(&program, &["evict", "20000"]), (&program, &["evict", "2000000"])])?;
    println!("| Measure | Result |\n|---|--:|");
    println!("| The runtime and the host plugin, stripped | {} KiB |", size >> 10);
    println!("| Peak resident memory of a process with one kernel | {peak:.0} KiB |");
    println!("| Growth over 10,000 cycles of load, run, unload | {growth:.0} KiB |");
    println!("| Bookkeeping for each of 1,000,000 live mappings | {bytes:.0} bytes |");
    println!("| Memory of mapped rows of 1 to 64 KiB, at worst | {:.2} times their size |", rows / 100.0);
    println!(
        "| A free in a full cache beside 2,000,000 blocks | {:.2} times that beside 20,000 |",
        frees[1] / frees[0]
    );
    println!("| Map, find and unmap one of 100,000 | {:.0} ns |", times[0]);
    println!(
        "| Map, find and unmap one of 1,000,000 | {:.0} ns ({:.2} times) |",
        times[1],
        times[1] / times[0]
    );
    Ok(())
}
