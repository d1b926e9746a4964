//! A hash of an address, for caches.

/// Its high bits are spread evenly, however the addresses are aligned.
#[inline]
pub fn scramble(address: usize) -> u32 {
    (address as u32).wrapping_mul(0x9e37_79b9)
}

/// Spreads addresses over `count` places. `count` is a power of two.
#[inline]
pub fn hash_of(address: usize, count: usize) -> usize {
    (scramble(address) >> (u32::BITS - count.ilog2())) as usize
}
