//! The memory file from which the loader reads a device's copy of an image.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

/// Debuggers and sanitizers read an image through its path, which needs the file to stay open. Images get one in
/// this many of the descriptors that the process may have.
const SHARE_OF_DESCRIPTORS: u64 = 16;

static OPEN_FILES: AtomicU64 = AtomicU64::new(0);

pub struct ImageFile {
    file: File,
}

impl ImageFile {
    pub fn new(contents: &[u8]) -> io::Result<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"omptarget-image".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(io::Error::last_os_error());
        }
        OPEN_FILES.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the descriptor is new, so nothing else owns it.
        let mut created = Self { file: unsafe { File::from_raw_fd(descriptor) } };
        created.file.write_all(contents).map(|()| created)
    }

    pub fn overwrite(&self, offset: usize, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, offset as u64)
    }

    /// A path that no image with another serial number has used.
    ///
    /// Descriptor numbers are reused, and `dlopen` returns the old library for a path that it knows. To make
    /// the path unique, the bits of the serial number are encoded in it as `./` and `/`.
    pub fn path(&self, serial: u64) -> io::Result<String> {
        // Not "/proc/self", which in a debugger would mean the debugger's process.
        let process = fs::read_link("/proc/self")?;
        let digits = format!("{serial:b}");
        let spelled: String = digits.chars().map(|digit| if digit == '1' { "./" } else { "/" }).collect();
        Ok(format!("/proc/{}/fd/{spelled}{}", process.display(), self.file.as_raw_fd()))
    }

    /// Whether a file should be closed once its image is loaded.
    pub fn are_too_many_open() -> bool {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` can be written.
        unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
        OPEN_FILES.load(Ordering::Relaxed) > limit.rlim_cur / SHARE_OF_DESCRIPTORS
    }
}

impl Drop for ImageFile {
    fn drop(&mut self) {
        OPEN_FILES.fetch_sub(1, Ordering::Relaxed);
    }
}
