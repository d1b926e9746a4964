//! Symbolic links that give the loader names which the installation lacks.
//!
//! They outlive the command, which has become the program by then, and are used again by later runs.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, iter};

use anyhow::{Result, bail, ensure};
use rustix::process::getuid;

/// The loader's variables have separators and `$` tokens, and no way to escape them.
pub fn loader_can_read(path: &Path) -> bool {
    !path.as_os_str().as_bytes().iter().any(|byte| b" :;$".contains(byte))
}

/// A name for `folder` that the loader can read.
pub fn alias_of(folder: &Path) -> Result<PathBuf> {
    let name = OsStr::new("lib");
    Ok(folder_with(name, folder)?.join(name))
}

/// A folder that the loader can read, in which `name` leads to `target`.
pub fn folder_with(name: &OsStr, target: &Path) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    target.hash(&mut hasher);
    let mut failures = String::new();
    for store in stores() {
        let folder = store.join(format!("{:016x}", hasher.finish()));
        match make_private(&store).and_then(|()| link(&folder, name, target)) {
            Ok(()) => return Ok(folder),
            Err(why) => failures += &format!("\n  {}: {why}", store.display()),
        }
    }
    bail!("the loader needs a link to {}, and there is no place for one{failures}", target.display())
}

/// The home directory comes first, since the other nodes of a cluster see it too.
fn stores() -> impl Iterator<Item = PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
    let temporary = iter::once(env::temp_dir()).chain(["/tmp".into()]);
    let temporary = temporary.map(|folder| folder.join(format!("omptarget-{}", getuid().as_raw())));
    let all = cache.map(|cache| cache.join("omptarget")).into_iter().chain(temporary);
    all.filter(|store| store.is_absolute() && loader_can_read(store))
}

/// Whoever can write there chooses the code that the program loads.
fn make_private(store: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(store)?;
    let found = store.symlink_metadata()?;
    let is_private = found.is_dir() && found.uid() == getuid().as_raw() && found.mode() & 0o022 == 0;
    ensure!(is_private, "it is not a directory that only this user can change");
    Ok(())
}

fn link(folder: &Path, name: &OsStr, target: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let link = folder.join(name);
    // An earlier run, or another rank of this one, may have made it.
    let made = symlink(target, &link);
    if fs::read_link(&link).is_ok_and(|found| found == target) { Ok(()) } else { Ok(made?) }
}
