//! The worker's address space, which the program controls.

use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;
use std::os::unix::fs::FileExt;
use std::{io, ptr, slice};

use omptarget_trap::memory::{self, Placement, Protection, Source};
use omptarget_trap::{PAGE, Span};
use omptarget_wire::descriptors::STORAGE;
use omptarget_wire::{ARENA, Change};

use super::channel;

/// Blocks up to this size are populated in one call, which is faster than a fault for each page. A larger
/// block may be meant to stay sparse.
const MAPPED_AHEAD: usize = 256 << 20;

pub fn reserve() -> io::Result<()> {
    // SAFETY: nothing is replaced.
    unsafe { memory::map(ARENA, Source::Reserved, Placement::IfFree) }.map(drop)
}

/// A failure ends the process, because without the change a kernel would fault for ever.
pub fn change(changes: Vec<Change>) {
    // SAFETY: the program changes only device memory and temporary pages.
    if let Err(error) = changes.into_iter().try_for_each(|change| unsafe { apply_change(change) }) {
        eprintln!("omptarget-worker: cannot arrange device memory: {error}");
        channel::exit_now();
    }
}

/// # Safety
/// The pages hold none of the worker's own data.
unsafe fn apply_change(change: Change) -> io::Result<()> {
    // SAFETY: only the pages in `change` are affected, and the worker itself does not use them.
    unsafe {
        match change {
            Change::Mmap { pages, offset, protection } => {
                memory::map(
                    pages,
                    Source::Shared { file: STORAGE, offset, protection },
                    Placement::Replacing,
                )?;
                if protection == Protection::ReadWrite && pages.size() <= MAPPED_AHEAD {
                    libc::madvise(pages.start as _, pages.size(), libc::MADV_POPULATE_READ);
                }
            }
            Change::Protect(pages, protection) => protection.apply(pages)?,
            Change::MmapTemporary { address, bytes } => {
                map_temporary(Span::sized(address, bytes.len()), &bytes)?
            }
            Change::Remove(pages) if ARENA.covers(pages) => {
                memory::map(pages, Source::Reserved, Placement::Replacing)?;
            }
            Change::Remove(pages) => drop(libc::munmap(pages.start as _, pages.size())),
        }
    }
    Ok(())
}

/// The pages are filled elsewhere and then moved, so that no other thread sees them empty.
///
/// # Safety
/// Within the arena, no block has these pages.
unsafe fn map_temporary(pages: Span, bytes: &[u8]) -> io::Result<()> {
    // SAFETY: inside the arena, no block has these pages. Outside it, `IfFree` first proves that they are
    // free.
    unsafe {
        if !ARENA.covers(pages) {
            memory::map(pages, Source::Reserved, Placement::IfFree)?;
        }
        let filled = memory::map(Span::sized(0, bytes.len()), Source::Zeros, Placement::Anywhere)?;
        ptr::copy_nonoverlapping(bytes.as_ptr(), filled as *mut u8, bytes.len());
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        match libc::mremap(filled as _, bytes.len(), bytes.len(), flags, pages.start) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

/// # Safety
/// The pages can be read, and no thread is writing to them.
pub unsafe fn share(pages: Span, offset: usize) -> io::Result<()> {
    // SAFETY: the pages are readable and do not change. The descriptor is only borrowed.
    unsafe {
        let storage = ManuallyDrop::new(File::from_raw_fd(STORAGE));
        let contents = slice::from_raw_parts(pages.start as *const u8, pages.size()).chunks(PAGE);
        for (index, page) in contents.enumerate().filter(|(_, page)| *page != [0; PAGE]) {
            storage.write_all_at(page, (offset + index * PAGE) as u64)?;
        }
        apply_change(Change::Mmap { pages, offset, protection: Protection::ReadWrite })
    }
}
