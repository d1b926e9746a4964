//! Chooses where a report goes, so that it destroys nothing: no stream, no file that the program has open, and no
//! report of another process.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::fd::{BorrowedFd, RawFd};
use std::path::{Path, PathBuf};
use std::{iter, process};

use rustix::fs::{OFlags, fcntl_getfl};

use super::descriptor::{Descriptor, FileId};
use super::{Destination, Output, name};
use crate::Process;

/// A report names its job within this many bytes.
const HEAD: u64 = 4096;

/// What a process is to the file that the user has named.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claimant {
    /// It takes the name if that is free, and else one with its process id.
    Original,
    /// It leaves the name to its parent.
    Forked,
    /// It has nothing to report, and so writes only if the name is free.
    Idle,
}

impl Output {
    /// Opens the file that `pattern` names, and empties it unless it is a stream. Only an idle process gets `None`.
    pub fn claim(pattern: &Path, process: &Process, claimant: Claimant) -> io::Result<Option<Self>> {
        let (path, is_personal) = name::expand(pattern, process.rank.unwrap_or(0), process::id());
        if let Some(descriptor) = open_stream(&path).map_err(|error| about(&path, error))? {
            return Ok(Some(Self { path, descriptor, destination: Destination::Stream }));
        }
        let path =
            process.rank.filter(|_| !is_personal).map_or(path.clone(), |rank| name::numbered(&path, rank));
        // The same process id comes again after `exec`.
        let with_id = name::numbered(&path, process::id());
        let later = (2..).map(|count| name::numbered(&with_id, count));
        let names = iter::once(path).chain([with_id.clone()]).chain(later);
        let (skipped, tried) = match claimant {
            Claimant::Idle => (0, 1),
            Claimant::Forked if !name::has_process_id(pattern) => (1, usize::MAX),
            Claimant::Original | Claimant::Forked => (0, usize::MAX),
        };
        let take = |path: PathBuf| take_file(&path, process).map_err(|error| about(&path, error)).transpose();
        names.skip(skipped).take(tried).find_map(take).transpose()
    }
}

pub(super) fn about(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// A stream is a pipe, a terminal or the like, or any file that the program has open, such as a log that its output
/// is redirected to. The report shares the program's position in it.
fn open_stream(path: &Path) -> io::Result<Option<Descriptor>> {
    let Ok(found) = path.metadata() else { return Ok(None) };
    let descriptors = descriptors_of(FileId::of(&found));
    let is_report = || File::open(path).is_ok_and(|file| is_held(file.try_lock_shared()));
    match writable(&descriptors) {
        _ if found.is_file() && (descriptors.is_empty() || is_report()) => Ok(None),
        Some(descriptor) => Descriptor::copy(descriptor).map(Some),
        None if found.is_file() => Err(io::Error::other("the program has it open for reading")),
        None => Descriptor::copy(File::options().append(true).open(path)?).map(Some),
    }
}

pub(super) fn writable<'d>(descriptors: &[BorrowedFd<'d>]) -> Option<BorrowedFd<'d>> {
    descriptors.iter().copied().find(|descriptor| {
        fcntl_getfl(descriptor).is_ok_and(|flags| flags.intersects(OFlags::WRONLY | OFlags::RDWR))
    })
}

pub(super) fn descriptors_of(file: FileId) -> Vec<BorrowedFd<'static>> {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers = entries
        .filter(|entry| entry.path().metadata().is_ok_and(|open| FileId::of(&open) == file))
        .filter_map(|entry| entry.file_name().to_str()?.parse::<RawFd>().ok());
    // SAFETY: each was open just now, and is only asked for its flags and copied.
    numbers.map(|number| unsafe { BorrowedFd::borrow_raw(number) }).collect()
}

/// A file system without locks cannot tell, and is trusted.
fn is_held(lock: Result<(), TryLockError>) -> bool {
    matches!(lock, Err(TryLockError::WouldBlock))
}

/// `None` if a running process has it, or if it holds a report of the same job.
fn take_file(path: &Path, process: &Process) -> io::Result<Option<Output>> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    if is_held(file.try_lock()) {
        return Ok(None);
    }
    let mut head = Vec::new();
    (&file).take(HEAD).read_to_end(&mut head)?;
    if process.job.as_ref().is_some_and(|job| String::from_utf8_lossy(&head).contains(&format!("{job:?}"))) {
        return Ok(None);
    }
    file.set_len(0)?;
    let (path, descriptor) = (path.canonicalize()?, Descriptor::copy(file)?);
    Ok(Some(Output { path, descriptor, destination: Destination::File }))
}
