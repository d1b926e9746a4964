//! The pages of large blocks. Populating them in bulk avoids one fault for each page.

use std::mem::MaybeUninit;

use crate::modules::page_size;

fn page_start(address: usize) -> usize {
    address & !(page_size() - 1)
}

/// How many minor faults this thread has taken.
pub fn faults() -> i64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is writable, and all zeros is a valid `rusage`.
    unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init().ru_minflt
    }
}

/// Whether the page is in memory. A shared copy-on-write page counts too.
pub fn is_resident(address: usize) -> bool {
    let mut state = 0;
    // SAFETY: one page has one byte of state.
    unsafe { libc::mincore(page_start(address) as *mut _, 1, &mut state) };
    state & 1 == 1
}

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Use {
    Read = libc::MADV_POPULATE_READ,
    Write = libc::MADV_POPULATE_WRITE,
}

/// If this fails, as it does before Linux 5.14, the pages just fault one by one.
pub fn populate(address: usize, size: usize, purpose: Use) {
    let start = page_start(address);
    // SAFETY: this advice changes no byte.
    unsafe { libc::madvise(start as *mut _, address - start + size, purpose as i32) };
}

/// Gives the range's whole pages back to the OS.
///
/// # Safety
/// Their contents are no longer needed.
pub unsafe fn discard(address: usize, size: usize) {
    let (start, end) = (address.next_multiple_of(page_size()), page_start(address + size));
    // SAFETY: the caller's promise.
    unsafe { libc::madvise(start as *mut _, end.saturating_sub(start), libc::MADV_DONTNEED) };
}
