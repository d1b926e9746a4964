//! The sizes of the program's heap blocks of less than a page. It takes no lock, and it may forget a block.

use std::sync::atomic::{AtomicUsize, Ordering};

use omptarget_trap::{PAGE, Span};

/// That of `malloc`.
const ALIGNMENT: usize = 16;

/// Each entry is `start * PAGE + size`, or 0.
static TABLE: [AtomicUsize; 1 << 20] = [const { AtomicUsize::new(0) }; _];

fn entry(start: usize) -> &'static AtomicUsize {
    &TABLE[start / ALIGNMENT % TABLE.len()]
}

fn starting_at(start: usize) -> Option<Span> {
    let entry = entry(start).load(Ordering::Relaxed);
    (entry / PAGE == start).then(|| Span::sized(start, entry % PAGE))
}

pub fn add(block: Span) {
    entry(block.start).store(block.start * PAGE + block.size(), Ordering::Relaxed);
}

pub fn remove(start: usize) {
    if starting_at(start).is_some() {
        entry(start).store(0, Ordering::Relaxed);
    }
}

pub fn containing(address: usize) -> Option<Span> {
    let mut starts = (address.saturating_sub(PAGE) / ALIGNMENT..=address / ALIGNMENT).rev();
    starts.find_map(|start| starting_at(start * ALIGNMENT)).filter(|block| block.contains(address))
}
