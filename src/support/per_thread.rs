//! A value for each thread, usable at every point of the thread's life.
//!
//! `thread_local!` would take the dynamic loader's lock to register its destructor, and would be
//! gone while the program's own thread-local destructors still offload. A pthread key has neither fault.

use std::cell::RefCell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering};

const NO_KEY: libc::pthread_key_t = libc::pthread_key_t::MAX;

pub struct PerThread<T> {
    key: AtomicU32,
    value: PhantomData<fn() -> T>,
}

impl<T: Default> PerThread<T> {
    pub const fn new() -> Self {
        Self { key: AtomicU32::new(NO_KEY), value: PhantomData }
    }

    /// Lends this thread's value. A call from within `work` gets a new one for its own duration.
    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let (mut kept, mut temporary);
        let value = match self.cell().map(RefCell::try_borrow_mut) {
            Some(Ok(borrowed)) => {
                kept = borrowed;
                &mut *kept
            }
            _ => {
                temporary = Self::temporary();
                &mut *temporary
            }
        };
        work(value)
    }

    #[cold]
    fn temporary() -> Box<T> {
        Box::default()
    }

    #[inline(always)]
    fn cell(&self) -> Option<&RefCell<T>> {
        let key = self.key.load(Ordering::Acquire);
        // SAFETY: the key's values are null or made by `create`, and live until their thread ends.
        let existing =
            (key != NO_KEY).then(|| unsafe { libc::pthread_getspecific(key).cast::<RefCell<T>>().as_ref() });
        existing.flatten().or_else(|| self.create())
    }

    /// `None` if the process has run out of keys.
    #[cold]
    fn create(&self) -> Option<&RefCell<T>> {
        let key = self.key()?;
        let cell = Box::into_raw(Box::<RefCell<T>>::default());
        // SAFETY: the key is live, and owns the box from here on unless it refuses it.
        unsafe {
            if libc::pthread_setspecific(key, cell.cast()) != 0 {
                Self::destroy(cell.cast());
                return None;
            }
            Some(&*cell)
        }
    }

    fn key(&self) -> Option<libc::pthread_key_t> {
        let mut key = self.key.load(Ordering::Acquire);
        if key != NO_KEY {
            return Some(key);
        }
        // SAFETY: `key` can be written, and `destroy` fits the values that it will be given.
        if unsafe { libc::pthread_key_create(&mut key, Some(Self::destroy)) } != 0 {
            return None;
        }
        let Err(winner) = self.key.compare_exchange(NO_KEY, key, Ordering::AcqRel, Ordering::Acquire) else {
            return Some(key);
        };
        // SAFETY: no other thread has seen this key.
        unsafe { libc::pthread_key_delete(key) };
        Some(winner)
    }

    unsafe extern "C" fn destroy(cell: *mut c_void) {
        // SAFETY: `cell` was made by `create`, and its key no longer holds it.
        drop(unsafe { Box::from_raw(cell.cast::<RefCell<T>>()) });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_thread_and_each_nested_call_has_its_own() {
        static COUNT: PerThread<u32> = PerThread::new();
        COUNT.with(|count| {
            *count = 7;
            assert_eq!(COUNT.with(|nested| *nested), 0);
        });
        assert_eq!(std::thread::spawn(|| COUNT.with(|count| *count)).join().unwrap(), 0);
        assert_eq!(COUNT.with(|count| *count), 7);
    }
}
