//! What an option of `omptarget run` costs a stencil whose kernels take 10 ms.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::program::{Program, median};

pub fn with_option(option: &str, prefix: &Path, rounds: usize) -> Result<()> {
    let program = Program::ours("stencil", &["-g", "-lm"], prefix)?;
    let (side, file) = (program.output(&[])?, program.path.to_string_lossy());
    let command = Program { path: prefix.join("bin/omptarget"), ..program.clone() };
    println!(
        "| Form, with a side of {} | Plain, ms | With `{option}`, ms | Ratio |\n|---|--:|--:|--:|",
        side.trim()
    );
    for form in ["resident", "monitored", "remapped"] {
        let (mut times, mut checksums) = ([Vec::new(), Vec::new()], Vec::new());
        for _ in 0..rounds {
            for (flag, times) in [None, Some(option)].into_iter().zip(&mut times) {
                let words: Vec<_> =
                    ["run"].into_iter().chain(flag).chain([&file, form, side.trim()]).collect();
                let start = Instant::now();
                checksums.push(command.output(&words)?);
                times.push(start.elapsed().as_secs_f64() * 1e3);
            }
        }
        ensure!(
            checksums.iter().all(|checksum| *checksum == checksums[0]),
            "the results differ: {checksums:?}"
        );
        let [plain, watched] = times.map(median);
        println!("| `{form}` | {plain:.0} | {watched:.0} | {:.2} |", watched / plain);
    }
    Ok(())
}
