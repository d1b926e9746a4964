//! Where the runtime that belongs to this command is.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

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
    if let Some(token) = loader_token_in(&folder) {
        bail!("the dynamic loader would replace ${token} in {}; rename or move the prefix", folder.display());
    }
    Ok(folder)
}

/// The loader expands these in every path that it is given, such as a plugin's. See ld.so(8).
fn loader_token_in(path: &Path) -> Option<&'static str> {
    let path = path.to_string_lossy();
    let continues_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    ["LIB", "ORIGIN", "PLATFORM"].into_iter().find(|token| {
        path.contains(&format!("${{{token}}}"))
            || path.split(&format!("${token}")).skip(1).any(|rest| !rest.starts_with(continues_name))
    })
}
