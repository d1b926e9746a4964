//! Making files and folders in ways that can be repeated, even while programs use them.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::command::Run;

/// Copies by renaming into place, so that programs that run from an earlier copy go on.
pub fn place(from: &Path, to: &Path) -> Result<()> {
    let unfinished = to.with_extension("new");
    let placed = fs::create_dir_all(to.parent().context("no folder")?)
        .and_then(|()| fs::copy(from, &unfinished))
        .and_then(|_| fs::rename(&unfinished, to));
    placed.with_context(|| format!("cannot install {} as {}", from.display(), to.display()))
}

/// Makes a symbolic link, unless there is one.
pub fn link(target: impl AsRef<Path>, link: &Path) -> Result<()> {
    if !link.is_symlink() {
        fs::create_dir_all(link.parent().context("no folder")?)?;
        symlink(target, link).with_context(|| format!("cannot make {}", link.display()))?;
    }
    Ok(())
}

/// Writes a file, making its folder if need be.
pub fn write(path: &Path, text: &str) -> Result<()> {
    let written =
        fs::create_dir_all(path.parent().context("no folder")?).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a program, unless it is there already.
pub fn write_script(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).ok().as_deref() != Some(text) {
        fs::write(path, text)?;
        fs::set_permissions(path, fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}

/// Fills a folder with `make`, unless an earlier call got to its end.
pub fn make_once(folder: &Path, make: impl FnOnce() -> Result<()>) -> Result<()> {
    let ready = folder.join("ready");
    if !ready.exists() {
        make()?;
        fs::write(ready, "")?;
    }
    Ok(())
}

/// Makes a folder, or empties it.
pub fn empty_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}

/// Copies what a folder holds, keeping links as links.
pub fn copy_folder(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    Command::new("cp").arg("--archive").arg(from.join(".")).arg(to).run()
}

/// A package's modes must not depend on the umask of whoever made it.
pub fn make_public(folder: &Path) -> Result<()> {
    Command::new("chmod").args(["--recursive", "u=rwX,go=rX,a-s"]).arg(folder).run()
}

/// The sizes of all that a folder holds, together.
pub fn size_in_kib(folder: &Path) -> Result<u64> {
    let usage = Command::new("du").args(["--summarize", "--apparent-size", "-k"]).arg(folder).capture()?;
    Ok(usage.split_whitespace().next().context("du said nothing")?.parse()?)
}

pub fn sorted_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

pub fn is_elf(path: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"\x7fELF"
}
