//! The checker's own heap. It takes no lock, because a fault can come from a signal handler that has interrupted
//! any other allocation.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use omptarget_trap::memory::{self, Placement, Source};
use omptarget_trap::{PAGE, Span, stepping};

const MIN_SIZE: usize = 16;
/// A larger block has a memory mapping of its own. A smaller one is cut from a mapping of this size, which stays.
const CHUNK: usize = 256 << 10;
/// The bits above an address count the changes of a list, so that a thread notices any that it has missed.
const COUNT: usize = 1 << 47;

/// For each power of two, a list of the free blocks of that size. A block's first word points to the next.
struct FreeLists([AtomicUsize; CHUNK.ilog2() as usize + 1]);

#[global_allocator]
static LISTS: FreeLists = FreeLists([const { AtomicUsize::new(0) }; _]);

fn size_for(layout: Layout) -> usize {
    layout.size().max(layout.align()).max(MIN_SIZE).next_power_of_two()
}

fn map(size: usize) -> Option<usize> {
    // SAFETY: nothing is replaced.
    unsafe { memory::map(Span::sized(0, size), Source::Zeros, Placement::Anywhere) }.ok()
}

fn link<'a>(block: usize) -> &'a AtomicUsize {
    // SAFETY: a chunk is never unmapped. If the block has been taken meanwhile, the value is not used.
    unsafe { AtomicUsize::from_ptr(block as _) }
}

impl FreeLists {
    /// Replaces the first block by what `change` gives for it, and returns it.
    fn update(&self, size: usize, change: impl Fn(usize) -> Option<usize>) -> Option<usize> {
        let next =
            |head: usize| Some((head / COUNT * COUNT).wrapping_add(COUNT) | (change(head % COUNT)? % COUNT));
        // The handler of each step allocates too, so a stepped thread would always have to try again.
        let was_stepped = stepping::stop();
        let head = self.0[size.ilog2() as usize].fetch_update(AcqRel, Acquire, next);
        if was_stepped {
            stepping::start();
        }
        head.ok().map(|head| head % COUNT)
    }

    fn push(&self, size: usize, block: usize) {
        self.update(size, |first| {
            link(block).store(first, Relaxed);
            Some(block)
        });
    }

    /// With no free block, it splits a larger one.
    fn pop(&self, size: usize) -> Option<usize> {
        self.update(size, |first| (first != 0).then(|| link(first).load(Relaxed))).or_else(|| match size {
            CHUNK => map(CHUNK),
            _ => self.pop(2 * size).inspect(|block| self.push(size, block + size)),
        })
    }
}

// SAFETY: a block is on a list only while it is free. It is aligned to its size, up to a page.
unsafe impl GlobalAlloc for FreeLists {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let block = match size_for(layout) {
            _ if layout.align() > PAGE => None,
            size @ ..=CHUNK => self.pop(size),
            _ => map(layout.size()),
        };
        block.map_or(ptr::null_mut(), |block| block as _)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match size_for(layout) {
            size @ ..=CHUNK => self.push(size, block as usize),
            // SAFETY: it is a mapping of its own.
            _ => _ = unsafe { libc::munmap(block.cast(), layout.size()) },
        }
    }
}
