//! Finds the host pages that can be protected without affecting anything but one variable.
//!
//! These are pages of heap blocks and of the executable's static variables. Stacks and the program's
//! own `mmap` regions are never protected.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use omptarget_trap::{PAGE, Paged, Span};

use super::small_blocks;
use crate::interrupts::Uninterrupted;

/// Without a limit, the list of unwatchable ranges would grow for ever in a program that never offloads.
const MAX_EARLY_UNWATCHABLE: usize = 4096;

/// A heap block that takes a page or more.
#[derive(Clone, Copy)]
struct HeapBlock {
    bytes: Span,
    /// It also owns the rest of its last page.
    is_padded: bool,
}

pub struct Memory {
    heap: BTreeMap<usize, HeapBlock>,
    /// Ranges that the program protects itself, or that the OS accesses asynchronously.
    unwatchable: Vec<Span>,
    /// The range of the executable's static variables. Nothing is protected while this is `None`.
    pub variables: Option<Span>,
}

pub struct MemoryGuard {
    memory: MutexGuard<'static, Memory>,
    /// Comes last, so that it ends after the lock is released.
    _thread: Uninterrupted,
}

static MEMORY: Mutex<Memory> =
    Mutex::new(Memory { heap: BTreeMap::new(), unwatchable: Vec::new(), variables: None });
/// Whether a page has ever had a device copy. The index is the page number modulo the array's length.
static HAS_BEEN_MAPPED: [AtomicBool; 1 << 20] = [const { AtomicBool::new(false) }; 1 << 20];

pub fn memory() -> MemoryGuard {
    let _thread = Uninterrupted::begin();
    MemoryGuard { memory: MEMORY.lock().unwrap_or_else(PoisonError::into_inner), _thread }
}

impl Deref for MemoryGuard {
    type Target = Memory;

    fn deref(&self) -> &Memory {
        &self.memory
    }
}

impl DerefMut for MemoryGuard {
    fn deref_mut(&mut self) -> &mut Memory {
        &mut self.memory
    }
}

fn marks(span: Span) -> impl Iterator<Item = &'static AtomicBool> {
    let pages = span.pieces(PAGE).take(HAS_BEEN_MAPPED.len());
    pages.map(|page| &HAS_BEEN_MAPPED[page.start / PAGE % HAS_BEEN_MAPPED.len()])
}

pub fn note_mapped(span: Span) {
    marks(span).for_each(|mark| mark.store(true, Ordering::Release));
}

/// Fast and lock-free. It may give a false positive, but never a false negative.
pub fn may_be_mapped(span: Span) -> bool {
    marks(span).any(|mark| mark.load(Ordering::Acquire))
}

impl Memory {
    pub fn add(&mut self, bytes: Span, is_padded: bool) {
        self.heap.insert(bytes.start, HeapBlock { bytes, is_padded });
    }

    pub fn remove(&mut self, start: usize) {
        self.heap.remove(&start);
    }

    pub fn widen(&mut self, bytes: Span) {
        self.heap.entry(bytes.start).and_modify(|block| *block = HeapBlock { bytes, is_padded: false });
    }

    pub fn mark_unwatchable(&mut self, span: Span) {
        let blocks = self.heap.range(..span.end).rev().take_while(|(_, block)| block.bytes.meets(span));
        for start in blocks.map(|(&start, _)| start).collect::<Vec<_>>() {
            self.remove(start);
        }
        // Until `variables` is set, any range may be a static variable.
        let is_variable = self
            .variables
            .map_or(self.unwatchable.len() < MAX_EARLY_UNWATCHABLE, |variables| variables.meets(span));
        if is_variable && !self.unwatchable.iter().any(|unwatchable| unwatchable.covers(span)) {
            self.unwatchable.push(span);
        }
    }

    fn large(&self, address: usize) -> Option<HeapBlock> {
        self.heap
            .range(..=address)
            .next_back()
            .map(|(_, block)| *block)
            .filter(|block| block.bytes.contains(address))
    }

    /// The heap block that holds the address.
    pub fn block_at(&self, address: usize) -> Option<Span> {
        self.large(address).map(|block| block.bytes).or_else(|| small_blocks::containing(address))
    }

    /// The pages that hold `bytes` and nothing else.
    pub fn watchable(&self, bytes: Span) -> Span {
        let on_this_stack = std::ptr::from_ref(&bytes).addr();
        let own = match (self.variables, self.large(bytes.start)) {
            // A coroutine's or a thread's stack can be a heap block.
            (_, Some(block)) if block.bytes.contains(on_this_stack) => Span::default(),
            (Some(_), Some(block)) if block.is_padded && block.bytes.end == bytes.end => {
                Span { end: bytes.outer_pages().end, ..bytes }
            }
            (Some(_), Some(block)) => bytes.clip(block.bytes),
            (Some(variables), None)
                if !self.unwatchable.iter().any(|unwatchable| unwatchable.outer_pages().meets(bytes)) =>
            {
                bytes.clip(variables)
            }
            _ => Span::default(),
        };
        own.inner_pages()
    }
}
