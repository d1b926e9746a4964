//! A hash of an address, for small caches.

/// Spreads addresses, however they are aligned, over `count` places. `count` is a power of two.
#[inline]
pub fn hash_of(address: usize, count: usize) -> usize {
    ((address as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - count.ilog2())) as usize
}
