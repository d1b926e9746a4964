//! Opens a file that the user has named, so that no two processes write the same one.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{io, process};

use super::report;
use crate::support::job;

/// `%r` becomes the MPI rank, `%p` the process number and `%%` a percent sign. Gives whether either was there.
fn expand(pattern: &Path, rank: u32, process: u32) -> (PathBuf, bool) {
    let (mut name, mut is_personal) = (Vec::new(), false);
    let mut bytes = pattern.as_os_str().as_bytes().iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match bytes.next_if(|next| byte == b'%' && b"rp%".contains(next)) {
            Some(b'%') | None => name.push(byte),
            Some(letter) => {
                name.extend(if letter == b'r' { rank } else { process }.to_string().bytes());
                is_personal = true;
            }
        }
    }
    (OsString::from_vec(name).into(), is_personal)
}

/// `trace.json` becomes `trace.7.json`.
fn numbered(path: &Path, number: u32) -> PathBuf {
    let mut ending = OsString::from(number.to_string());
    path.extension().into_iter().for_each(|extension| ending.extend([".".as_ref(), extension]));
    path.with_extension(ending)
}

/// `None` if another process has it.
fn claim(path: &Path) -> io::Result<Option<File>> {
    let file = File::options().write(true).create(true).truncate(false).open(path)?;
    if file.metadata()?.is_file() {
        // A file system without locks cannot tell, and is trusted.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Ok(None);
        }
        file.set_len(0)?;
    }
    Ok(Some(file))
}

/// Warns if it cannot. `is_forked` says that the name is a parent's.
pub fn create(what: &str, pattern: &Path, is_forked: bool) -> Option<File> {
    let rank = job::rank();
    let (mut path, is_personal) = expand(pattern, rank.unwrap_or(0), process::id());
    let is_stream = path.metadata().is_ok_and(|found| !found.is_file()) || path.starts_with("/dev");
    if let Some(rank) = rank.filter(|_| !is_personal && !is_stream) {
        path = numbered(&path, rank);
    }
    let is_parents = is_forked && !is_stream && expand(pattern, 0, 0) == expand(pattern, 0, 1);
    let claimed = if is_parents { Ok(None) } else { claim(&path) };
    let claimed = claimed.and_then(|file| {
        file.map_or_else(
            || {
                path = numbered(&path, process::id());
                File::create(&path)
            },
            Ok,
        )
    });
    claimed
        .inspect_err(|error| report::warn(&format!("cannot write the {what} to {}: {error}", path.display())))
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_take_the_rank_and_the_process() {
        assert_eq!(expand("a-%r-%p.json".as_ref(), 3, 77), ("a-3-77.json".into(), true));
        assert_eq!(expand("100%%r%x%".as_ref(), 3, 77), ("100%r%x%".into(), false));
        assert_eq!(numbered("d.e/trace.json".as_ref(), 3), Path::new("d.e/trace.3.json"));
        assert_eq!(numbered("d.e/trace".as_ref(), 3), Path::new("d.e/trace.3"));
    }
}
