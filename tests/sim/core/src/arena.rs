//! The addresses at which all of the driver's memory lies, the same in the program and in its workers.
//!
//! One sparse file backs them. Each process maps it inaccessible and opens only what it may touch.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::PathBuf;
use std::process;

/// Far from anything that Linux maps by itself.
pub const ADDRESSES: Range<u64> = 0x2000_0000_0000..0x2400_0000_0000;
pub const PAGE: u64 = 4096;
const LENGTH: u64 = ADDRESSES.end - ADDRESSES.start;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    None,
    Data,
    Code,
}

pub struct Arena {
    file: File,
    /// A second mapping, through which the simulator itself reaches everything.
    alias: u64,
}

impl Arena {
    pub fn create() -> io::Result<Self> {
        // SAFETY: the name is a C string, and the new descriptor has no other owner.
        let file = unsafe {
            match libc::memfd_create(c"sim-memory".as_ptr(), libc::MFD_CLOEXEC) {
                -1 => return Err(io::Error::last_os_error()),
                descriptor => File::from_raw_fd(descriptor),
            }
        };
        file.set_len(LENGTH)?;
        reserve(&file)?;
        let alias = map(&file, 0, libc::PROT_READ | libc::PROT_WRITE, 0)?;
        Ok(Self { file, alias })
    }

    /// A name by which a worker can open the file.
    pub fn path(&self) -> PathBuf {
        format!("/proc/{}/fd/{}", process::id(), self.file.as_raw_fd()).into()
    }

    /// Where the simulator finds these bytes. They stay mapped even after they are freed.
    pub fn alias(&self, address: u64, size: u64) -> *mut u8 {
        assert!(ADDRESSES.contains(&address) && size <= ADDRESSES.end - address);
        (self.alias + (address - ADDRESSES.start)) as *mut u8
    }

    /// Gives pages back to the system.
    pub fn discard(&self, pages: &Range<u64>) {
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        let (offset, length) = (pages.start - ADDRESSES.start, pages.end - pages.start);
        // SAFETY: no reference points into the file. A failure only wastes memory.
        unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset as i64, length as i64) };
    }
}

/// Maps the arena's file at its addresses, inaccessible.
pub fn reserve(file: &File) -> io::Result<()> {
    match map(file, ADDRESSES.start, libc::PROT_NONE, libc::MAP_FIXED_NOREPLACE)? {
        address if address == ADDRESSES.start => Ok(()),
        _ => Err(io::ErrorKind::AddrInUse.into()),
    }
}

pub fn protect(pages: &Range<u64>, access: Access) -> io::Result<()> {
    assert!(ADDRESSES.start <= pages.start && pages.start <= pages.end && pages.end <= ADDRESSES.end);
    let protection = match access {
        Access::None => libc::PROT_NONE,
        Access::Data => libc::PROT_READ | libc::PROT_WRITE,
        Access::Code => libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC,
    };
    // SAFETY: no Rust object lives in the arena.
    match unsafe { libc::mprotect(pages.start as _, (pages.end - pages.start) as usize, protection) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn map(file: &File, address: u64, protection: i32, flags: i32) -> io::Result<u64> {
    let flags = flags | libc::MAP_SHARED | libc::MAP_NORESERVE;
    // SAFETY: the mapping replaces no other, and the advice only keeps it out of core files.
    unsafe {
        let start = libc::mmap(address as _, LENGTH as usize, protection, flags, file.as_raw_fd(), 0);
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        libc::madvise(start, LENGTH as usize, libc::MADV_DONTDUMP);
        Ok(start as u64)
    }
}
