//! The simulator's threads, and the delays that shuffle them.

use std::ffi::c_void;
use std::time::Duration;
use std::{io, ptr, thread};

use crate::report::give_up;
use crate::settings::SETTINGS;

type Job = Box<dyn FnOnce() + Send>;

/// Starts a detached thread.
///
/// A thread of `std` takes the dynamic loader's lock as it starts, to register thread-local
/// destructors, and so would hang a target region in a library's constructor. For the same reason
/// these threads use no channel and no `thread::current`.
pub fn spawn(job: impl FnOnce() + Send + 'static) {
    extern "C" fn start(job: *mut c_void) -> *mut c_void {
        // SAFETY: this is the box that `spawn` gave up.
        let job = unsafe { Box::from_raw(job.cast::<Job>()) };
        job();
        ptr::null_mut()
    }
    let job = Box::into_raw(Box::new(Box::new(job) as Job));
    let mut thread = 0;
    // SAFETY: `start` takes the box over, and nobody else knows the thread.
    let status = unsafe {
        match libc::pthread_create(&mut thread, ptr::null(), start, job.cast()) {
            0 => libc::pthread_detach(thread),
            error => error,
        }
    };
    if status != 0 {
        give_up(format!("no thread: {}", io::Error::from_raw_os_error(status)));
    }
}

/// The delays of one operation. They depend only on the seed and on the operation's place.
pub struct Jitter(fastrand::Rng);

impl Jitter {
    pub fn new(queue: u64, position: u64) -> Self {
        let mix = |state, word: u64| fastrand::Rng::with_seed(state ^ word).u64(..);
        Self(fastrand::Rng::with_seed([SETTINGS.seed, queue, position].into_iter().fold(0, mix)))
    }

    pub fn pause(&mut self) {
        thread::sleep(Duration::from_micros(self.0.u64(..=SETTINGS.delay_microseconds)));
    }
}
