//! Protecting pages, and reading or writing memory that may not be there.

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
    /// Whatever then faults on these pages is dealt with.
    pub unsafe fn apply(self, pages: Span) -> io::Result<()> {
        // SAFETY: the caller's promise.
        match unsafe { libc::mprotect(pages.start as _, pages.size(), self.bits()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// What backs new pages.
#[derive(Clone, Copy)]
pub enum Source {
    /// Nothing: the addresses are only kept from other use.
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

/// Gives their address.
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
    // SAFETY: the caller's promise.
    match unsafe { libc::mmap(pages.start as _, pages.size(), protection.bits(), flags, file, offset as _) } {
        libc::MAP_FAILED => Err(io::Error::last_os_error()),
        address => Ok(address as usize),
    }
}

/// The two sides of a copy through the kernel, which fails where a plain one would fault.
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
/// The memory is the program's to change.
pub unsafe fn poke(address: usize, bytes: &[u8]) -> bool {
    let [local, remote] = iovecs(bytes.as_ptr(), Span::sized(address, bytes.len()));
    // SAFETY: the caller's promise.
    unsafe { libc::process_vm_writev(libc::getpid(), &local, 1, &remote, 1, 0) == bytes.len() as isize }
}
