//! Records the program's heap blocks, and puts some on pages of their own, so that all of a block can be watched.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering};

use omptarget_trap::{PAGE, Span};

use super::{forget, next};
use crate::analysis;
use crate::model::{host, small_blocks};

type Block = *mut c_void;

/// From this size on, `MADV_DONTNEED` zeroes a block faster than writing to it.
const LAZILY_ZEROED: usize = 128 << 10;

/// This many blocks of each size under a page get a page, up to a total. A program has many blocks only of a few sizes.
const PADDED_PER_SIZE: u8 = 16;
const PADDED_IN_ALL: usize = 4096;

static PADDED_LEFT: AtomicUsize = AtomicUsize::new(0);

/// Call this once, if the program has offload code.
pub fn pad_small_blocks() {
    PADDED_LEFT.store(PADDED_IN_ALL, Ordering::Relaxed);
}

fn gets_own_pages(size: usize) -> bool {
    static PADDED: [AtomicU8; PAGE] = [const { AtomicU8::new(0) }; _];
    let Some(count) = PADDED.get(size) else { return true };
    let count_up = |count| (count < PADDED_PER_SIZE).then(|| count + 1);
    size > 0
        && PADDED_LEFT.load(Ordering::Relaxed) > 0
        && count.fetch_update(Ordering::Relaxed, Ordering::Relaxed, count_up).is_ok()
        && PADDED_LEFT.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_ok()
}

/// Records a block that shares its pages with others.
fn recorded(block: Block, size: usize) -> Block {
    let bytes = Span::sized(block as usize, size);
    match size {
        _ if block.is_null() => {}
        ..PAGE => small_blocks::add(bytes),
        _ => host::memory().add(bytes, false),
    }
    block
}

/// `None` if the block is to share its pages, or the page-aligned allocation fails.
fn on_own_pages(alignment: usize, size: usize) -> Option<Block> {
    let padded = size
        .checked_next_multiple_of(PAGE)
        .filter(|_| alignment.is_power_of_two() && gets_own_pages(size))?;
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

/// Ends the record of a block and any watch on it, and returns its bytes.
///
/// # Safety
/// `block` is null or allocated.
unsafe fn release(block: Block) -> Span {
    // SAFETY: the caller's promise.
    let bytes = Span::sized(block as usize, unsafe { usable_size(block) });
    small_blocks::remove(bytes.start);
    if bytes.size() >= PAGE {
        host::memory().remove(bytes.start);
    }
    forget(bytes);
    bytes
}

fn note_freed(bytes: Span) {
    if host::may_be_mapped(bytes)
        && let Some(mut checker) = analysis::lock()
    {
        checker.host_freed(bytes);
    }
}

#[unsafe(no_mangle)]
extern "C" fn malloc(size: usize) -> Block {
    // SAFETY: the original's contract.
    let original = || unsafe { next!(malloc: extern "C" fn(usize) -> Block)(size) };
    on_own_pages(1, size).unwrap_or_else(|| recorded(original(), size))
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
        let Some(block) = on_own_pages(1, total) else { return recorded(original(count, size), total) };
        if total < LAZILY_ZEROED || libc::madvise(block, total, libc::MADV_DONTNEED) != 0 {
            ptr::write_bytes(block.cast::<u8>(), 0, total);
        }
        block
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_memalign(block: *mut Block, alignment: usize, size: usize) -> c_int {
    let padded = (alignment >= size_of::<Block>()).then(|| on_own_pages(alignment, size)).flatten();
    // SAFETY: the original's contract.
    unsafe {
        if let Some(padded) = padded {
            block.write(padded);
            return 0;
        }
        let error = next_posix_memalign(block, alignment, size);
        if error == 0 {
            recorded(*block, size);
        }
        error
    }
}

macro_rules! aligned {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(alignment: usize, size: usize) -> Block {
            // SAFETY: the original's contract.
            let original = || unsafe { next!($name: extern "C" fn(usize, usize) -> Block)(alignment, size) };
            on_own_pages(alignment, size).unwrap_or_else(|| recorded(original(), size))
        }
    )*};
}
aligned!(aligned_alloc memalign);

/// A growing block does not get its own pages, because moving it on every call could be very slow.
#[unsafe(no_mangle)]
unsafe extern "C" fn realloc(block: Block, size: usize) -> Block {
    // SAFETY: the original's contract.
    let (old, new) =
        unsafe { (release(block), next!(realloc: unsafe extern "C" fn(Block, usize) -> Block)(block, size)) };
    if new != block && !new.is_null() {
        note_freed(old);
    }
    recorded(new, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: Block) {
    if !block.is_null() {
        // SAFETY: the original's contract.
        unsafe {
            note_freed(release(block));
            next!(free: unsafe extern "C" fn(Block))(block);
        }
    }
}

/// The program may use all that this returns, so the block's recorded size no longer holds.
#[unsafe(no_mangle)]
unsafe extern "C" fn malloc_usable_size(block: Block) -> usize {
    // SAFETY: the original's contract.
    let size = unsafe { usable_size(block) };
    small_blocks::remove(block as usize);
    if size >= PAGE {
        host::memory().widen(Span::sized(block as usize, size));
    }
    size
}

/// # Safety
/// `block` is null or allocated.
unsafe fn usable_size(block: Block) -> usize {
    // SAFETY: the original's contract.
    unsafe { next!(malloc_usable_size: unsafe extern "C" fn(Block) -> usize)(block) }
}
