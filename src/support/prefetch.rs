//! Lets a miss of the cache overlap other work.

const CACHE_LINE: usize = 64;

/// Only a hint, for any address. Nothing has been measured on other architectures, so there it does nothing.
#[inline]
pub fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86_64 has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address as *const i8, std::arch::x86_64::_MM_HINT_T0);
    }
    let _ = address;
}

#[inline]
pub fn prefetch_all<T>(value: *const T) {
    let start = value.addr();
    (0..size_of::<T>()).step_by(CACHE_LINE).for_each(|offset| prefetch(start + offset));
}
