//! Where the runtime that belongs to this command is.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

/// The runtime's file name, with which the name of each forwarder starts.
pub const RUNTIME: &str = "libomptarget.so";

/// The folder of the runtime: `../lib` from the command's real path, so that links to the command work.
pub fn library_folder() -> Result<PathBuf> {
    let command = std::env::current_exe().context("cannot tell where this command is installed")?;
    let folder = command.ancestors().nth(2).unwrap_or(&command).join("lib");
    ensure!(
        folder.join(RUNTIME).is_file(),
        "there is no {RUNTIME} in {}; link to the command, or move its whole prefix",
        folder.display()
    );
    Ok(folder)
}
