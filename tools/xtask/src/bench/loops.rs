//! Loops on the CPU device, beside the same loops under host OpenMP.

use std::path::Path;
use std::slice;

use anyhow::Result;
use xtask::install::FLANG_LOOPS;

use super::program::{Program, medians};

const LOOPS: [&str; 3] = ["triad", "stencil", "sum"];

pub fn compare_with_host(prefix: &Path, rounds: usize) -> Result<()> {
    let bitcode = prefix.join(FLANG_LOOPS);
    let inlining = ["-Xflang", "-mlink-builtin-bitcode", "-Xflang", &bitcode.to_string_lossy()];
    let programs = [
        ("C", Program::ours("loops", &[], prefix)?),
        ("Fortran, with the package's flags", Program::fortran("loops", "inlined", &inlining, prefix)?),
        ("Fortran, without them", Program::fortran("loops", "plain", &[], prefix)?),
    ];
    println!("| Device's time over host's | `{}` |\n|---|--:|--:|--:|", LOOPS.join("` | `"));
    for (name, program) in programs {
        let measurements = LOOPS.each_ref().map(|name| (&program, slice::from_ref(name)));
        let ratios =
            medians(rounds, &measurements)?.into_iter().map(|percent| format!("{:.2}", percent / 100.0));
        println!("| {name} | {} |", ratios.collect::<Vec<_>>().join(" | "));
    }
    Ok(())
}
