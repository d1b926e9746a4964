//! A hash of an address, for caches.

/// Its high bits are spread evenly, however the addresses are aligned.
#[inline]
pub fn scramble(address: usize) -> u64 {
    (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// Spreads addresses over `count` places. `count` is a power of two.
#[inline]
pub fn hash_of(address: usize, count: usize) -> usize {
    (scramble(address) >> (u64::BITS - count.ilog2())) as usize
}
