//! Copies with non-temporal stores, which bypass the caches. This is for data too large to fit in them.
//!
//! It avoids reading each destination cache line first. glibc does the same, but only above a threshold that
//! it derives from the whole socket's cache, which can be hundreds of megabytes.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
use std::ptr;

pub const MIN_SIZE: usize = 16 << 20;

/// Other architectures are left to glibc, since nothing has been measured on them.
///
/// # Safety
/// Both ranges are valid. They may overlap.
#[cfg(not(target_arch = "x86_64"))]
pub unsafe fn copy(destination: usize, source: usize, size: usize) {
    // SAFETY: both ranges are valid, and `ptr::copy` allows overlap.
    unsafe { ptr::copy(source as *const u8, destination as *mut u8, size) }
}

/// # Safety
/// Both ranges are valid. They may overlap.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
pub unsafe fn copy(destination: usize, source: usize, size: usize) {
    const CACHE_LINE: usize = 64;
    let head = destination.wrapping_neg() % CACHE_LINE;
    let streamed = if destination.abs_diff(source) < size {
        0
    } else {
        size.saturating_sub(head) / CACHE_LINE * CACHE_LINE
    };
    let (to, from) = (destination as *mut u8, source as *const u8);
    // SAFETY: both ranges are valid. The streamed part starts on a cache line of the destination.
    unsafe {
        if streamed == 0 {
            return ptr::copy(from, to, size);
        }
        for offset in (head..head + streamed).step_by(CACHE_LINE) {
            let (to, from) = (to.add(offset).cast::<__m128i>(), from.add(offset).cast::<__m128i>());
            let line = [0, 1, 2, 3].map(|part| _mm_loadu_si128(from.add(part)));
            line.into_iter().enumerate().for_each(|(part, bytes)| _mm_stream_si128(to.add(part), bytes));
        }
        _mm_sfence();
        ptr::copy_nonoverlapping(from, to, head);
        ptr::copy_nonoverlapping(from.add(head + streamed), to.add(head + streamed), size - head - streamed);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_exactly_at_any_alignment_and_overlap() {
        for (to, from, size) in
            [(1000, 0, 777), (1001, 3, 640), (1024, 5, 63), (1063, 0, 0), (10, 0, 900), (0, 70, 900)]
        {
            let mut bytes: Vec<u8> = (0..2048u32).map(|index| (index % 251) as u8).collect();
            let mut expected = bytes.clone();
            expected.copy_within(from..from + size, to);
            let start = bytes.as_mut_ptr() as usize;
            // SAFETY: both ranges lie in `bytes`.
            unsafe { super::copy(start + to, start + from, size) };
            assert_eq!(bytes, expected, "{size} bytes from {from} to {to}");
        }
    }
}
