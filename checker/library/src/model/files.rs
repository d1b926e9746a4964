//! The checker's own descriptors, which the program must not run into.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::fcntl_dupfd_cloexec;

/// Well below the usual limit of 1024 descriptors.
const HIGH: c_int = 700;
/// For a process with a lower limit: past those that a shell redirects.
const LOW: c_int = 10;

/// Moves a descriptor away from the low numbers, which programs expect to get, and `dup2` over.
pub fn move_to_high_fd(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    Ok(fcntl_dupfd_cloexec(&descriptor, HIGH).or_else(|_| fcntl_dupfd_cloexec(&descriptor, LOW))?)
}

pub fn memory_file(name: &CStr) -> io::Result<File> {
    move_to_high_fd(memfd_create(name, MemfdFlags::CLOEXEC)?).map(File::from)
}
