//! Puts each heap block of a page or more on its own pages, so that all of it can be watched. Freeing the
//! block ends the watch.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use omptarget_trap::{PAGE, Span};

use super::{forget, next};
use crate::model::host;

type Block = *mut c_void;

/// From this size on, `MADV_DONTNEED` zeroes a block faster than writing to it.
const LAZILY_ZEROED: usize = 128 << 10;

/// The checker's own allocations must bypass the replacements below.
struct GlibcAllocator;

#[global_allocator]
static ALLOCATOR: GlibcAllocator = GlibcAllocator;

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut u8;
    fn __libc_memalign(alignment: usize, size: usize) -> *mut u8;
    fn __libc_free(block: *mut u8);
}

// SAFETY: these are glibc's allocator, under names that the checker does not replace.
unsafe impl GlobalAlloc for GlibcAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the alignment is a power of two.
        unsafe {
            if layout.align() <= align_of::<libc::max_align_t>() {
                __libc_malloc(layout.size())
            } else {
                __libc_memalign(layout.align(), layout.size())
            }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: it came from `alloc`.
        unsafe { __libc_free(block) }
    }
}

/// `None` if the block is smaller than a page, or the page-aligned allocation fails.
fn on_own_pages(alignment: usize, size: usize) -> Option<Block> {
    let padded =
        size.checked_next_multiple_of(PAGE).filter(|_| size >= PAGE && alignment.is_power_of_two())?;
    let mut block = ptr::null_mut();
    // SAFETY: the alignment is valid.
    (unsafe { next_posix_memalign(&mut block, alignment.max(PAGE), padded) } == 0).then_some(())?;
    host::memory().add(Span::sized(block as usize, size), true);
    Some(block)
}

unsafe fn next_posix_memalign(block: *mut Block, alignment: usize, size: usize) -> c_int {
    // SAFETY: the original's contract.
    unsafe {
        next!(posix_memalign: unsafe extern "C" fn(*mut Block, usize, usize) -> c_int)(block, alignment, size)
    }
}

/// # Safety
/// `block` is null or allocated.
unsafe fn release(block: Block) {
    // SAFETY: `malloc_usable_size` accepts null and allocated blocks.
    let bytes = Span::sized(block as usize, unsafe { libc::malloc_usable_size(block) });
    if bytes.size() >= PAGE {
        host::memory().remove(bytes.start);
    }
    forget(bytes);
}

#[unsafe(no_mangle)]
extern "C" fn malloc(size: usize) -> Block {
    // SAFETY: the original's contract.
    on_own_pages(1, size).unwrap_or_else(|| unsafe { next!(malloc: extern "C" fn(usize) -> Block)(size) })
}

#[unsafe(no_mangle)]
extern "C" fn calloc(count: usize, size: usize) -> Block {
    /// Before glibc 2.34, `dlsym` itself calls `calloc`. It still works if that call returns null.
    static IS_LOOKING_UP: AtomicBool = AtomicBool::new(false);
    static IS_KNOWN: AtomicBool = AtomicBool::new(false);
    if !IS_KNOWN.load(Ordering::Relaxed) && IS_LOOKING_UP.swap(true, Ordering::Relaxed) {
        return ptr::null_mut();
    }
    // SAFETY: the original's contract. Nothing else uses the new block while it is cleared.
    unsafe {
        let original = next!(calloc: extern "C" fn(usize, usize) -> Block);
        IS_KNOWN.store(true, Ordering::Relaxed);
        let total = count.saturating_mul(size);
        let Some(block) = on_own_pages(1, total) else { return original(count, size) };
        if total < LAZILY_ZEROED || libc::madvise(block, total, libc::MADV_DONTNEED) != 0 {
            ptr::write_bytes(block.cast::<u8>(), 0, total);
        }
        block
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(block: *mut Block, alignment: usize, size: usize) -> c_int {
    let large = (alignment >= size_of::<Block>()).then(|| on_own_pages(alignment, size)).flatten();
    // SAFETY: the original's contract.
    unsafe {
        large
            .map(|large| block.write(large))
            .map_or_else(|| next_posix_memalign(block, alignment, size), |()| 0)
    }
}

macro_rules! aligned {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(alignment: usize, size: usize) -> Block {
            // SAFETY: the original's contract.
            let original = || unsafe { next!($name: extern "C" fn(usize, usize) -> Block)(alignment, size) };
            on_own_pages(alignment, size).unwrap_or_else(original)
        }
    )*};
}
aligned!(aligned_alloc memalign);

/// A growing block does not get its own pages, because moving it on every call could be very slow.
#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: Block, size: usize) -> Block {
    // SAFETY: the original's contract.
    let moved = unsafe {
        release(block);
        next!(realloc: unsafe extern "C" fn(Block, usize) -> Block)(block, size)
    };
    if size >= PAGE && !moved.is_null() {
        host::memory().add(Span::sized(moved as usize, size), false);
    }
    moved
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: Block) {
    if !block.is_null() {
        // SAFETY: the original's contract.
        unsafe {
            release(block);
            next!(free: unsafe extern "C" fn(Block))(block);
        }
    }
}
