//! Which kernels have been launched on a GPU and not seen to end. A launch notes that without a lock.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use crate::lock;

/// Stands for a kernel's name and line.
#[derive(Clone, Copy)]
pub struct Label(u32);

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Running {
    /// They stay, so a kernel that is loaded again has the same one.
    labels: Mutex<BTreeMap<String, Label>>,
    slots: Mutex<Vec<Slot>>,
}

/// The kernel of one stream.
#[derive(Clone)]
pub struct Slot(Arc<AtomicU32>);

impl Slot {
    #[inline]
    pub fn set(&self, kernel: Option<Label>) {
        self.0.store(kernel.map_or(NONE, |Label(number)| number), Ordering::Release);
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.load(Ordering::Acquire) == NONE
    }
}

impl Running {
    pub fn label(&self, text: String) -> Label {
        let mut labels = lock(&self.labels);
        let next = Label(labels.len() as u32);
        *labels.entry(text).or_insert(next)
    }

    pub fn add_slot(&self) -> Slot {
        let slot = Slot(Arc::new(AtomicU32::new(NONE)));
        lock(&self.slots).push(slot.clone());
        slot
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.slots).iter().all(Slot::is_empty)
    }

    /// In order, and each once.
    pub fn names(&self) -> Vec<String> {
        let numbers = Vec::from_iter(lock(&self.slots).iter().map(|slot| slot.0.load(Ordering::Acquire)));
        lock(&self.labels)
            .iter()
            .filter(|(_, label)| numbers.contains(&label.0))
            .map(|(text, _)| text.clone())
            .collect()
    }
}
