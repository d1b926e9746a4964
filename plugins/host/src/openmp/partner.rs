//! Threads that run regions in place of libomp's helper threads.
//!
//! A helper must not enter a parallel region, not even a serialized one: libomp hands out new `nowait` tasks
//! through the helper's current team, and its barriers put a helper to sleep until the next such task.

use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::mem::{self, MaybeUninit};
use std::sync::{Mutex, PoisonError};
use std::{io, ptr};

use omptarget_plugin::log;

use super::libomp::libomp;
use super::per_process::PerProcess;

type Job<'a> = &'a (dyn Fn() + Sync);

/// POSIX's, because a race detector in the program sees its calls and would not see those of `std::sync`.
struct Semaphore(UnsafeCell<libc::sem_t>);

impl Semaphore {
    fn post(&self) {
        // SAFETY: it has been initialised, and never moves.
        unsafe { libc::sem_post(self.0.get()) };
    }

    fn wait(&self) {
        // SAFETY: as above. It fails only if a signal handler interrupts it.
        while unsafe { libc::sem_wait(self.0.get()) } != 0 {}
    }
}

struct Partner {
    job: Cell<Option<Job<'static>>>,
    given: Semaphore,
    done: Semaphore,
}

// SAFETY: the semaphores pass `job` back and forth between two threads.
unsafe impl Sync for Partner {}

/// The one that has worked last is taken first, because libomp has its threads ready.
static IDLE: PerProcess<Mutex<Vec<&Partner>>> = PerProcess::new();

/// Returns when another thread has run `job`.
pub fn run(job: Job) {
    let idle = || IDLE.get().lock().unwrap_or_else(PoisonError::into_inner);
    let partner = idle().pop();
    let partner = partner.unwrap_or_else(|| {
        start().unwrap_or_else(|error| log::fatal(&format!("cannot start a thread for a region: {error}")))
    });
    // SAFETY: the partner has finished with the job when `done` is posted.
    partner.job.set(Some(unsafe { mem::transmute::<Job, Job<'static>>(job) }));
    partner.given.post();
    partner.done.wait();
    idle().push(partner);
}

/// Not `std::thread`, whose threads take the loader's lock. A constructor that waits for the region may hold it.
fn start() -> io::Result<&'static Partner> {
    extern "C" fn serve(partner: *mut c_void) -> *mut c_void {
        // SAFETY: `start` passes a partner, and never frees it.
        let partner = unsafe { &*partner.cast::<Partner>() };
        loop {
            partner.given.wait();
            partner.job.take().expect("it is set before `given` is posted")();
            partner.done.post();
        }
    }

    // SAFETY: the semaphores and the attributes are initialised in place before they are used.
    unsafe {
        let semaphore = || Semaphore(mem::zeroed());
        let partner =
            &*Box::leak(Box::new(Partner { job: Cell::new(None), given: semaphore(), done: semaphore() }));
        libc::sem_init(partner.given.0.get(), 0, 0);
        libc::sem_init(partner.done.0.get(), 0, 0);
        let mut attributes = MaybeUninit::uninit();
        libc::pthread_attr_init(attributes.as_mut_ptr());
        libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), (libomp().kmp_get_stacksize_s)());
        let code = libc::pthread_create(&mut 0, attributes.as_ptr(), serve, ptr::from_ref(partner) as _);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
        if code == 0 { Ok(partner) } else { Err(io::Error::from_raw_os_error(code)) }
    }
}
