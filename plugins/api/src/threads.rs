//! Threads that work for the runtime or a plugin, and stay out of the program's way.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::{io, ptr};

/// Starts a thread that gets none of the program's signals. Its own faults still reach the program's handlers.
///
/// Not by `std::thread`, whose start takes the dynamic loader's lock. A constructor inside `dlopen` holds that
/// lock, and may wait for the thread.
///
/// # Safety
/// `main` can be called with `argument` on another thread. The caller joins or detaches the thread.
pub unsafe fn spawn(
    main: extern "C" fn(*mut c_void) -> *mut c_void,
    argument: *mut c_void,
) -> io::Result<libc::pthread_t> {
    let (mut thread, mut blocked, mut earlier) = (0, MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: the caller's promise, and each signal set is filled in before it is read.
    let code = unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        // The new thread inherits the mask.
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), earlier.as_mut_ptr());
        let code = libc::pthread_create(&mut thread, ptr::null(), main, argument);
        libc::pthread_sigmask(libc::SIG_SETMASK, earlier.as_ptr(), ptr::null_mut());
        code
    };
    if code == 0 { Ok(thread) } else { Err(io::Error::from_raw_os_error(code)) }
}

/// How many CPUs (hardware threads) the calling thread may run on. The threads that it starts get the same ones.
pub fn cores() -> usize {
    // SAFETY: an empty set is all zeros, and the call writes no more than its size.
    unsafe {
        let mut cores = MaybeUninit::<libc::cpu_set_t>::zeroed().assume_init();
        libc::sched_getaffinity(0, size_of_val(&cores), &mut cores);
        libc::CPU_COUNT(&cores) as usize
    }
}

/// Calls `work` on this thread and on up to `helpers` new ones, and waits for them all.
pub fn run_with_helpers<F: Fn() + Sync>(helpers: usize, work: &F) {
    extern "C" fn main<F: Fn()>(work: *mut c_void) -> *mut c_void {
        // SAFETY: it is the closure that was given below, which outlives this thread.
        unsafe { (*work.cast::<F>())() };
        ptr::null_mut()
    }
    // SAFETY: `work` can be shared, and every thread is joined before it is dropped. A panic aborts.
    let start = |_| unsafe { spawn(main::<F>, ptr::from_ref(work).cast_mut().cast()) }.ok();
    let threads: Vec<_> = (0..helpers).filter_map(start).collect();
    work();
    for thread in threads {
        // SAFETY: it has been started, and is joined once.
        unsafe { libc::pthread_join(thread, ptr::null_mut()) };
    }
}
