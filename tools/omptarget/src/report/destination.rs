//! Keeps the command's outputs away from the files of a run, which may have taken hours to make.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::read;
use crate::output::printable;

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", printable(&path.to_string_lossy()))
}

pub fn check<'p>(
    outputs: impl Iterator<Item = &'p PathBuf>,
    inputs: impl Iterator<Item = &'p PathBuf> + Clone,
) -> Result<()> {
    let mut earlier = Vec::new();
    for output in outputs {
        check_one(output, &earlier, inputs.clone()).with_context(|| cannot_write(output))?;
        earlier.push(output);
    }
    Ok(())
}

fn check_one<'p>(
    output: &Path,
    earlier: &[&PathBuf],
    mut inputs: impl Iterator<Item = &'p PathBuf>,
) -> Result<()> {
    ensure!(!inputs.any(|input| is_same(input, output)), "it is also an input");
    ensure!(!earlier.iter().any(|other| is_same(other, output)), "it is named for two outputs");
    // In `--html rank*.json` the shell gives the first rank's file to the option.
    ensure!(!read::is_report(output), "it holds the report of a run");
    Ok(())
}

fn is_same(one: &Path, other: &Path) -> bool {
    match (fs::metadata(one), fs::metadata(other)) {
        (Ok(one), Ok(other)) => (one.dev(), one.ino()) == (other.dev(), other.ino()),
        _ => path::absolute(one).ok() == path::absolute(other).ok(),
    }
}
