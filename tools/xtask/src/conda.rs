//! conda-forge's packages, for what Debian lacks.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::{Run, which};
use crate::files::make_once;

pub fn micromamba() -> Result<Command> {
    which("micromamba").map(Command::new).context(
        "micromamba is not on PATH. It fetches what Debian lacks, such as the CUDA tools, from conda-forge",
    )
}

/// Installs packages into an environment of their own at `folder`, unless that was done before.
pub fn ensure_environment(folder: &Path, packages: &[&str]) -> Result<()> {
    make_once(folder, || {
        let mut micromamba = micromamba()?;
        eprintln!("Installing from conda-forge into {}: {}", folder.display(), packages.join(" "));
        micromamba.args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"]);
        micromamba.arg(folder).args(packages).capture().map(drop)
    })
}
