//! What an option of `omptarget run` costs a whole process.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};

use super::program::{Program, median};

/// Its kernels take 10 ms.
pub fn stencil(option: &str, prefix: &Path, rounds: usize) -> Result<()> {
    let program = Program::ours("stencil", &["-g", "-lm"], prefix)?;
    let side = program.output(&[])?;
    println!("With a side of {}:\n", side.trim());
    let forms = ["resident", "monitored", "remapped"].map(|form| vec![form, side.trim()]);
    compare(&program, &forms, option, prefix, rounds)
}

pub fn short_kernels(option: &str, prefix: &Path, rounds: usize) -> Result<()> {
    let forms = ["launches", "sums", "mappings"].map(|form| vec![form]);
    compare(&Program::ours("checker", &["-g"], prefix)?, &forms, option, prefix, rounds)
}

/// Each form is the program's arguments, with which it prints a checksum.
fn compare(program: &Program, forms: &[Vec<&str>], option: &str, prefix: &Path, rounds: usize) -> Result<()> {
    let file = program.path.to_string_lossy();
    let command = Program { path: prefix.join("bin/omptarget"), ..program.clone() };
    println!("| Form | Plain, ms | With `{option}`, ms | Ratio |\n|---|--:|--:|--:|");
    for form in forms {
        let (mut times, mut checksums) = ([Vec::new(), Vec::new()], Vec::new());
        for _ in 0..rounds {
            for (flag, times) in [None, Some(option)].into_iter().zip(&mut times) {
                let words: Vec<_> =
                    ["run"].into_iter().chain(flag).chain([&*file]).chain(form.iter().copied()).collect();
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
        println!("| `{}` | {plain:.0} | {watched:.0} | {:.2} |", form[0], watched / plain);
    }
    println!();
    Ok(())
}
