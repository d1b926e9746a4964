//! Loops on the CPU device, beside the same loops under host OpenMP.

use std::path::Path;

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
        print!("| {name} |");
        for name in LOOPS {
            let (device, host) = (format!("{name}_device"), format!("{name}_host"));
            let times = medians(rounds, &[(&program, &[&device]), (&program, &[&host])])?;
            print!(" {:.2} |", times[0] / times[1]);
        }
        println!();
    }
    Ok(())
}
