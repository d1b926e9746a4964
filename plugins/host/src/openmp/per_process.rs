//! State about threads, which a forked child must not inherit: it has none of them.

use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};

static FORKS: AtomicUsize = AtomicUsize::new(0);

pub struct PerProcess<T>(AtomicPtr<(usize, T)>);

impl<T: Default + Sync> PerProcess<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    pub fn get(&self) -> &'static T {
        loop {
            let (current, forks) = (self.0.load(Ordering::Acquire), FORKS.load(Ordering::Relaxed));
            // SAFETY: a value that has been published is never freed.
            match unsafe { current.as_ref() } {
                Some((made_after, value)) if *made_after == forks => return value,
                _ => self.replace(current, forks),
            }
        }
    }

    #[cold]
    fn replace(&self, stale: *mut (usize, T), forks: usize) {
        count_forks();
        let new = Box::into_raw(Box::new((forks, T::default())));
        if self.0.compare_exchange(stale, new, Ordering::AcqRel, Ordering::Acquire).is_err() {
            // SAFETY: no other thread has seen it.
            drop(unsafe { Box::from_raw(new) });
        }
    }
}

fn count_forks() {
    static IS_COUNTING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Ordering::Relaxed);
    }
    if !IS_COUNTING.swap(true, Ordering::Relaxed) {
        // SAFETY: the plugin is never unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}
