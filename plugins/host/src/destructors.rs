//! Delays the destructors that an image registers until its library is unregistered.
//!
//! An image is loaded after the program's constructors have run. So libc would destroy the image's objects
//! before it runs the program's destructors, which may still use them in a region.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

struct Destructor {
    function: unsafe extern "C" fn(usize),
    object: usize,
    /// An address within the image that registered it.
    module: usize,
}

static PENDING: Mutex<Vec<Destructor>> = Mutex::new(Vec::new());

fn pending() -> MutexGuard<'static, Vec<Destructor>> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Replaces `__cxa_atexit` in images.
pub unsafe extern "C" fn register(
    function: unsafe extern "C" fn(usize),
    object: usize,
    module: usize,
) -> c_int {
    pending().push(Destructor { function, object, module });
    0
}

/// Runs the destructors of the image at `addresses`, latest first.
pub fn run(addresses: &Range<usize>) {
    // Run them one at a time without the lock, because a destructor may register another.
    let take_latest = || {
        let mut pending = pending();
        let index = pending.iter().rposition(|destructor| addresses.contains(&destructor.module))?;
        Some(pending.remove(index))
    };
    while let Some(destructor) = take_latest() {
        // SAFETY: the image asked for this call, and is loaded until its destructors have run.
        unsafe { (destructor.function)(destructor.object) };
    }
}
