//! Reads programs, which can be gigabytes long, without copying them.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Result, ensure};
use memmap2::Mmap;

pub fn map(path: &Path) -> Result<Mmap> {
    // Asked first, since opening a named pipe would wait for a writer.
    let kind = fs::metadata(path)?.file_type();
    ensure!(!kind.is_dir(), "it is a directory");
    ensure!(kind.is_file(), "it is not a regular file");
    // SAFETY: as for the dynamic loader, a program is not rewritten while it is being read.
    Ok(unsafe { Mmap::map(&File::open(path)?) }?)
}
