//! Protects and maps pages, and reads or writes memory that may be unmapped.

use std::io;

use serde::{Deserialize, Serialize};

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Protection {
    NoAccess,
    ReadOnly,
    ReadWrite,
}

impl Protection {
    pub fn bits(self) -> libc::c_int {
        match self {
            Self::NoAccess => libc::PROT_NONE,
            Self::ReadOnly => libc::PROT_READ,
            Self::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
        }
    }

    /// # Safety
    /// Any fault that this causes on these pages is handled.
    pub unsafe fn apply(self, pages: Span) -> io::Result<()> {
        // SAFETY: the caller handles the faults that follow.
        match unsafe { libc::mprotect(pages.start as _, pages.size(), self.bits()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// What backs new pages.
#[derive(Clone, Copy)]
pub enum Source {
    /// No memory. The addresses are only reserved.
    Reserved,
    Zeros,
    Shared {
        file: libc::c_int,
        offset: usize,
        protection: Protection,
    },
}

/// Where new pages go.
#[derive(Clone, Copy)]
pub enum Placement {
    Anywhere,
    IfFree,
    Replacing,
}

/// Returns the address of the new pages.
///
/// # Safety
/// Nothing that is replaced is still in use.
pub unsafe fn map(pages: Span, source: Source, placement: Placement) -> io::Result<usize> {
    const PRIVATE: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    let (protection, kind, file, offset) = match source {
        Source::Reserved => (Protection::NoAccess, PRIVATE, -1, 0),
        Source::Zeros => (Protection::ReadWrite, PRIVATE, -1, 0),
        Source::Shared { file, offset, protection } => (protection, libc::MAP_SHARED, file, offset),
    };
    let place = match placement {
        Placement::Anywhere => 0,
        Placement::IfFree => libc::MAP_FIXED_NOREPLACE,
        Placement::Replacing => libc::MAP_FIXED,
    };
    let flags = kind | place | libc::MAP_NORESERVE;
    // SAFETY: the caller no longer uses any pages that this replaces.
    match unsafe { libc::mmap(pages.start as _, pages.size(), protection.bits(), flags, file, offset as _) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        address => Ok(address as usize),
    }
}

/// The local and remote sides of a copy by system call. It returns an error where a plain copy would fault.
fn iovecs(buffer: *const u8, bytes: Span) -> [libc::iovec; 2] {
    [buffer as usize, bytes.start].map(|start| libc::iovec { iov_base: start as _, iov_len: bytes.size() })
}

/// `None` unless all of it can be read.
pub fn peek(bytes: Span) -> Option<Vec<u8>> {
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(bytes.size()).ok()?;
    let [local, remote] = iovecs(buffer.as_mut_ptr(), bytes);
    // SAFETY: the buffer has room, and its length is set only once it is filled.
    unsafe {
        let count = libc::process_vm_readv(libc::getpid(), &local, 1, &remote, 1, 0);
        (count == bytes.size() as isize).then(|| buffer.set_len(bytes.size()))?;
    }
    Some(buffer)
}

/// False unless all of it could be written.
///
/// # Safety
/// The caller is allowed to overwrite this memory.
pub unsafe fn poke(address: usize, bytes: &[u8]) -> bool {
    let [local, remote] = iovecs(bytes.as_ptr(), Span::sized(address, bytes.len()));
    // SAFETY: the caller may overwrite this memory, and `local` describes `bytes`.
    unsafe { libc::process_vm_writev(libc::getpid(), &local, 1, &remote, 1, 0) == bytes.len() as isize }
}
