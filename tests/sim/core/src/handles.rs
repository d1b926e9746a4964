//! The objects behind a driver's opaque handles.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::report::violation;

pub type Handle = u64;

/// Live objects of one kind. No handle is given out twice, so a stale one is always noticed.
pub struct Handles<T> {
    kind: &'static str,
    live: Mutex<BTreeMap<Handle, Arc<T>>>,
}

impl<T> Handles<T> {
    pub const fn new(kind: &'static str) -> Self {
        Self { kind, live: Mutex::new(BTreeMap::new()) }
    }

    pub fn add(&self, object: impl Into<Arc<T>>) -> Handle {
        static NEXT: AtomicU64 = AtomicU64::new(0x1000_0000);
        let handle = NEXT.fetch_add(16, Ordering::Relaxed);
        self.live.lock().unwrap().insert(handle, object.into());
        handle
    }

    pub fn get(&self, handle: Handle) -> Arc<T> {
        let object = self.live.lock().unwrap().get(&handle).cloned();
        object.unwrap_or_else(|| violation(format!("{handle:#x} is no live {}", self.kind)))
    }

    pub fn remove(&self, handle: Handle) -> Arc<T> {
        let object = self.get(handle);
        self.live.lock().unwrap().remove(&handle);
        object
    }

    pub fn remove_all(&self, doomed: impl Fn(&T) -> bool) {
        self.live.lock().unwrap().retain(|_, object| !doomed(object));
    }
}
