//! Takes the page faults of a long copy in bulk, which spares a trap for each page.

use std::mem::MaybeUninit;

fn page_start(address: usize) -> usize {
    // SAFETY: sysconf has no preconditions.
    address & !(unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize - 1)
}

/// How many minor faults this thread has taken.
pub fn faults() -> i64 {
    let mut usage = MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: the result can be written, and zeros are one.
    unsafe {
        libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
        usage.assume_init().ru_minflt
    }
}

/// Whether the page is mapped, if only to one that is shared until it is written.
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

/// Where this fails, as it does before Linux 5.14, the faults come one by one.
pub fn populate(address: usize, size: usize, purpose: Use) {
    let start = page_start(address);
    // SAFETY: this advice changes no byte.
    unsafe { libc::madvise(start as *mut _, address - start + size, purpose as i32) };
}
