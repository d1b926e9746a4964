//! Values with stable numbers.
//!
//! Not a `Slab`: a vacated slot keeps its value until it is reused, so that no access has a tag to test.
//! That test adds 7% to the instructions of `omp_target_alloc` and `omp_target_free`, and 3% to a look-up's.

use std::mem;
use std::ops::{Index, IndexMut};

use super::growth::push;
use super::prefetch::prefetch_all;

#[derive(Debug)]
pub struct Slots<T> {
    values: Vec<T>,
    /// The latest is reused first, while it is in the cache.
    vacant: Vec<u32>,
}

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self { values: Vec::new(), vacant: Vec::new() }
    }
}

impl<T> Slots<T> {
    /// With this value in slot 0, and no room to spare.
    pub fn of(first: T) -> Self {
        Self { values: vec![first], vacant: Vec::new() }
    }

    #[inline]
    pub fn insert(&mut self, value: T) -> u32 {
        match self.vacant.pop() {
            Some(slot) => {
                // Dropping the old value would wait for a line that is seldom in the cache.
                mem::forget(mem::replace(&mut self[slot], value));
                slot
            }
            None => {
                let slot = self.values.len().try_into().expect("fewer than 2^32 values");
                push(&mut self.values, value);
                slot
            }
        }
    }

    /// What `insert` will give.
    #[inline]
    pub fn next(&self) -> u32 {
        self.vacant.last().copied().unwrap_or(self.values.len() as u32)
    }

    /// The value must own no memory any more, since it will not be dropped.
    #[inline]
    pub fn vacate(&mut self, slot: u32) {
        push(&mut self.vacant, slot);
    }

    /// The last `count` slots that were vacated, if none has been reused since.
    #[inline]
    pub fn latest_vacated(&self, count: usize) -> &[u32] {
        &self.vacant[self.vacant.len() - count..]
    }

    /// Also for a slot that has been vacated.
    #[inline]
    pub fn get(&self, slot: u32) -> Option<&T> {
        self.values.get(slot as usize)
    }

    #[inline]
    pub fn get_mut(&mut self, slot: u32) -> Option<&mut T> {
        self.values.get_mut(slot as usize)
    }

    /// For any number. It has no branch, which would have to wait for that number.
    #[inline]
    pub fn prefetch(&self, slot: u32) {
        prefetch_all(self.values.as_ptr().wrapping_add(self.values.len().min(slot as usize)));
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.values.len() - self.vacant.len()
    }

    /// The most that have been occupied at once.
    #[inline]
    pub fn peak(&self) -> usize {
        self.values.len()
    }
}

impl<T> Index<u32> for Slots<T> {
    type Output = T;

    #[inline]
    fn index(&self, slot: u32) -> &T {
        &self.values[slot as usize]
    }
}

impl<T> IndexMut<u32> for Slots<T> {
    #[inline]
    fn index_mut(&mut self, slot: u32) -> &mut T {
        &mut self.values[slot as usize]
    }
}
