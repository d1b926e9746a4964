//! The checker's own file descriptors, which must not collide with the program's.

use std::ffi::CStr;
use std::fs::File;
use std::io;

use omptarget_reports::output::copy_to_high_fd;
use rustix::fs::{MemfdFlags, memfd_create};

pub fn memory_file(name: &CStr) -> io::Result<File> {
    copy_to_high_fd(memfd_create(name, MemfdFlags::CLOEXEC)?).map(File::from)
}
