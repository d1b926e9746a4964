//! Splits a very large copy among a few threads. One core cannot saturate the memory bus, and the page faults
//! of a new block slow it down further.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::nontemporal_copy;
use crate::pages::{self, Use};

const MAX_HELPERS: usize = 3;
/// Threads take pieces on demand, so a thread that starts late delays nobody.
const PIECE: usize = 2 << 20;
/// This much is copied first, to see whether the copy causes page faults.
const PROBE: usize = 256 << 10;

struct Job {
    destination: usize,
    source: usize,
    size: usize,
    taken: AtomicUsize,
    lacks_pages: bool,
}

/// `job` points to a `Job` whose ranges are valid and do not overlap.
extern "C" fn work(job: *mut c_void) -> *mut c_void {
    // SAFETY: the job outlives its threads, and each piece goes to one of them.
    unsafe {
        let job = &*job.cast::<Job>();
        loop {
            let start = job.taken.fetch_add(PIECE, Ordering::Relaxed);
            if start >= job.size {
                return ptr::null_mut();
            }
            let (destination, source, size) =
                (job.destination + start, job.source + start, PIECE.min(job.size - start));
            if job.lacks_pages {
                pages::populate(source, size, Use::Read);
                pages::populate(destination, size, Use::Write);
            }
            nontemporal_copy::copy(destination, source, size);
        }
    }
}

/// Helper threads inherit the CPU affinity, so a thread or a rank that is bound to one core gets no helpers.
fn cores_of_this_thread() -> usize {
    // SAFETY: an empty set is all zeros, and the call writes no more than its size.
    unsafe {
        let mut cores = MaybeUninit::<libc::cpu_set_t>::zeroed().assume_init();
        libc::sched_getaffinity(0, size_of_val(&cores), &mut cores);
        libc::CPU_COUNT(&cores) as usize
    }
}

/// # Safety
/// Both ranges are valid. They may overlap.
#[inline(never)]
pub unsafe fn copy(destination: usize, source: usize, size: usize) {
    if destination.abs_diff(source) < size || size <= PROBE {
        // SAFETY: both ranges are valid, and this copy allows overlap.
        return unsafe { nontemporal_copy::copy(destination, source, size) };
    }
    let faults = pages::faults();
    // SAFETY: both ranges are valid, and longer than `PROBE`.
    unsafe { nontemporal_copy::copy(destination, source, PROBE) };
    let mut lacks_pages = pages::faults() > faults + 1;
    if lacks_pages && pages::is_resident(destination + size / 2) {
        // Each copy-on-write fault interrupts all other running threads, so take these faults before starting
        // any.
        pages::populate(destination, size, Use::Write);
        lacks_pages = false;
    }
    let job = Job { destination, source, size, taken: AtomicUsize::new(PROBE), lacks_pages };
    let job = ptr::from_ref(&job).cast_mut().cast();
    // SAFETY: both ranges are valid and do not overlap. Every thread is joined before the job is dropped.
    unsafe {
        let mut helpers = [None; MAX_HELPERS];
        for helper in helpers.iter_mut().take(cores_of_this_thread().saturating_sub(1)) {
            *helper = omptarget_plugin::threads::spawn(work, job).ok();
        }
        work(job);
        for thread in helpers.into_iter().flatten() {
            libc::pthread_join(thread, ptr::null_mut());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::PIECE;

    #[test]
    fn copies_exactly_whether_or_not_the_ranges_overlap() {
        let size = 3 * PIECE + 77;
        for (to, from) in [(size + 9, 1), (PIECE + 1, 0), (3, PIECE)] {
            let mut bytes: Vec<u8> = (0..2 * size + 64).map(|index| (index % 251) as u8).collect();
            let mut expected = bytes.clone();
            expected.copy_within(from..from + size, to);
            let start = bytes.as_mut_ptr() as usize;
            // SAFETY: both ranges lie in `bytes`.
            unsafe { super::copy(start + to, start + from, size) };
            assert!(bytes == expected, "from {from} to {to}");
        }
    }
}
