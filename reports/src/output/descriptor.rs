//! A descriptor that is held beside the program's own, and writes that cannot end the program.

use std::ffi::c_int;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::mem::{self, ManuallyDrop};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;
use std::{ptr, thread};

use rustix::io::fcntl_dupfd_cloexec;

/// Well below the usual limit of 1024 descriptors.
const HIGH: c_int = 700;
/// The fallback if the limit is lower. It is above the numbers that a shell redirects.
const LOW: c_int = 10;

/// Programs expect to get the low descriptor numbers, and overwrite them with `dup2`.
pub fn copy_to_high_fd(descriptor: impl AsFd) -> io::Result<OwnedFd> {
    Ok(fcntl_dupfd_cloexec(&descriptor, HIGH).or_else(|_| fcntl_dupfd_cloexec(&descriptor, LOW))?)
}

/// Tells a file from all others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FileId(u64, u64);

impl FileId {
    pub fn of(file: &Metadata) -> Self {
        Self(file.dev(), file.ino())
    }
}

/// The program may close it, as a daemon closes all, and then get its number for a file of its own.
pub struct Descriptor {
    file: ManuallyDrop<File>,
    pub id: FileId,
}

impl Descriptor {
    pub fn copy(descriptor: impl AsFd) -> io::Result<Self> {
        let file = File::from(copy_to_high_fd(descriptor)?);
        Ok(Self { id: FileId::of(&file.metadata()?), file: ManuallyDrop::new(file) })
    }

    /// `None` once the program has closed it.
    pub fn file(&self) -> Option<&File> {
        self.file.metadata().is_ok_and(|now| FileId::of(&now) == self.id).then_some(&*self.file)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.file().is_some() {
            // SAFETY: this is its last use.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

/// Runs `write`, for which a closed pipe and the limit on file size are then errors, and not deadly signals.
pub(super) fn without_signals(write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    // SAFETY: an empty set is all zeros, and the calls write only to the sets.
    unsafe {
        let (mut signals, mut earlier) = (mem::zeroed(), mem::zeroed());
        libc::sigaddset(&mut signals, libc::SIGPIPE);
        libc::sigaddset(&mut signals, libc::SIGXFSZ);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, &mut earlier);
        let written = write();
        if written
            .as_ref()
            .is_err_and(|error| matches!(error.raw_os_error(), Some(libc::EPIPE | libc::EFBIG)))
        {
            libc::sigtimedwait(&signals, ptr::null_mut(), &libc::timespec { tv_sec: 0, tv_nsec: 0 });
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &earlier, ptr::null_mut());
        written
    }
}

/// Writes at the stream's own position. It waits even if the program has made the stream non-blocking.
pub fn write_to_stream(mut stream: &File, mut bytes: &[u8]) -> io::Result<()> {
    without_signals(|| {
        while !bytes.is_empty() {
            match stream.write(bytes) {
                Ok(0) => return Err(ErrorKind::WriteZero.into()),
                Ok(count) => bytes = &bytes[count..],
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    thread::sleep(Duration::from_millis(1))
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    })
}
