//! The checker's own file descriptors, which must not collide with the program's.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::fcntl_dupfd_cloexec;

/// Well below the usual limit of 1024 descriptors.
const HIGH: c_int = 700;
/// The fallback if the limit is lower. It is above the numbers that a shell redirects.
const LOW: c_int = 10;

/// Programs expect to get the low descriptor numbers, and overwrite them with `dup2`.
pub fn move_to_high_fd(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    Ok(fcntl_dupfd_cloexec(&descriptor, HIGH).or_else(|_| fcntl_dupfd_cloexec(&descriptor, LOW))?)
}

pub fn memory_file(name: &CStr) -> io::Result<File> {
    move_to_high_fd(memfd_create(name, MemfdFlags::CLOEXEC)?).map(File::from)
}
