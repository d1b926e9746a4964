//! Counts instructions with callgrind, which gives the same answer on a busy machine.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use xtask::command::Run;
use xtask::debian;

use super::program::Program;

/// Cases of `overhead.c`, and how often each repeats its construct.
const CASES: [(&str, u64); 4] = [
    ("launch_empty", 300_000),
    ("update_small", 300_000),
    ("launch_present8", 100_000),
    ("launch_map8", 40_000),
];

pub fn count(prefix: &Path) -> Result<()> {
    debian::ensure_program("valgrind", &["valgrind"])?;
    let program = Program::ours("overhead", &[], prefix)?;
    let output = program.path.with_extension("callgrind");
    println!("| Case | Instructions in the runtime and the plugin |\n|---|--:|");
    for (case, repeats) in CASES {
        Command::new("valgrind")
            .args(["--quiet", "--tool=callgrind", "--compress-strings=no"])
            .arg(format!("--callgrind-out-file={}", output.display()))
            .arg(&program.path)
            .arg(case)
            .envs(program.environment.iter().cloned())
            .capture()?;
        println!("| `{case}` | {} |", within(prefix, &fs::read_to_string(&output)?) / repeats);
    }
    Ok(())
}

/// The instructions of the objects under `prefix`, without those of what they call.
fn within(prefix: &Path, profile: &str) -> u64 {
    let (mut is_ours, mut previous, mut total) = (false, "", 0);
    for line in profile.lines() {
        if let Some(object) = line.strip_prefix("ob=") {
            is_ours = Path::new(object).starts_with(prefix);
        } else if is_ours && !line.starts_with(char::is_alphabetic) && !previous.starts_with("calls=") {
            total += line.split(' ').nth(1).and_then(|count| count.parse().ok()).unwrap_or(0);
        }
        previous = line;
    }
    total
}
