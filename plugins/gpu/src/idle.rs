//! Things that are kept for reuse. While only one is used at a time, that costs one atomic operation for each use.

use std::ops::{Deref, DerefMut};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use crate::lock;

pub struct Idle<T> {
    /// The first one that was made, from `Box::into_raw`. Null while it is in use.
    first: AtomicPtr<T>,
    has_first: AtomicBool,
    others: Mutex<Vec<Box<T>>>,
}

pub struct Taken<T> {
    item: Box<T>,
    is_first: bool,
}

impl<T> Idle<T> {
    pub fn new() -> Self {
        Self { first: AtomicPtr::default(), has_first: AtomicBool::new(false), others: Mutex::default() }
    }

    #[inline]
    pub fn take(&self) -> Option<Taken<T>> {
        let first = self.first.swap(ptr::null_mut(), Ordering::Acquire);
        if first.is_null() {
            return lock(&self.others).pop().map(|item| Taken { item, is_first: false });
        }
        // SAFETY: see the field. The swap has given it to this thread alone.
        Some(Taken { item: unsafe { Box::from_raw(first) }, is_first: true })
    }

    /// A new one, which is in use.
    pub fn add(&self, item: T) -> Taken<T> {
        Taken { item: Box::new(item), is_first: !self.has_first.swap(true, Ordering::Relaxed) }
    }

    #[inline]
    pub fn give_back(&self, Taken { item, is_first }: Taken<T>) {
        if is_first {
            self.first.store(Box::into_raw(item), Ordering::Release)
        } else {
            lock(&self.others).push(item)
        }
    }
}

impl<T> Drop for Idle<T> {
    fn drop(&mut self) {
        self.take();
    }
}

impl<T> Deref for Taken<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.item
    }
}

impl<T> DerefMut for Taken<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.item
    }
}
