//! Things that are kept for reuse. While one is used at a time, taking it and giving it back need no lock.

use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::lock;

pub struct Idle<T> {
    /// Null, or from `Box::into_raw`.
    latest: AtomicPtr<T>,
    others: Mutex<Vec<Box<T>>>,
}

impl<T> Idle<T> {
    pub fn new() -> Self {
        Self { latest: AtomicPtr::default(), others: Mutex::default() }
    }

    /// Returns what was there.
    #[inline]
    fn replace_latest(&self, new: Option<Box<T>>) -> Option<Box<T>> {
        let old = self.latest.swap(new.map_or(ptr::null_mut(), Box::into_raw), Ordering::AcqRel);
        // SAFETY: see the field. The swap has given it to this thread alone.
        (!old.is_null()).then(|| unsafe { Box::from_raw(old) })
    }

    #[inline]
    pub fn take(&self) -> Option<Box<T>> {
        self.replace_latest(None).or_else(|| lock(&self.others).pop())
    }

    #[inline]
    pub fn give_back(&self, item: Box<T>) {
        if let Some(earlier) = self.replace_latest(Some(item)) {
            lock(&self.others).push(earlier);
        }
    }
}

impl<T> Drop for Idle<T> {
    fn drop(&mut self) {
        self.replace_latest(None);
    }
}
