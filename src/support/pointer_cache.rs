//! A thread's cache of answers that took a lock to find, by a pair of words.
//!
//! Not a `HashMap`: even with `rustc-hash`, that adds 6% to the instructions of an empty region.

use super::scramble;

type Key = (usize, usize);

/// Open addressing over a pair of words, never more than half full.
pub struct PointerCache<V> {
    slots: Vec<Option<(Key, V)>>,
    len: usize,
}

impl<V> Default for PointerCache<V> {
    fn default() -> Self {
        Self { slots: Vec::new(), len: 0 }
    }
}

impl<V: Copy> PointerCache<V> {
    /// The first place to look for `key`. Out of bounds only while there are no slots.
    #[inline]
    fn home(&self, key: Key) -> usize {
        let hash = (scramble(key.0.wrapping_add(key.1 << 3)) >> 32) as usize;
        hash & self.slots.len().wrapping_sub(1)
    }

    /// Where `key` is, or would go.
    #[inline]
    fn position(&self, key: Key) -> usize {
        let mut position = self.home(key);
        while matches!(self.slots.get(position), Some(Some((other, _))) if *other != key) {
            position = (position + 1) & (self.slots.len() - 1);
        }
        position
    }

    #[inline]
    pub fn get(&self, key: Key) -> Option<V> {
        let value = match self.slots.get(self.home(key))? {
            Some((other, value)) if *other == key => value,
            _ => self.get_displaced(key)?,
        };
        Some(*value)
    }

    #[cold]
    #[inline(never)]
    fn get_displaced(&self, key: Key) -> Option<&V> {
        self.slots[self.position(key)].as_ref().map(|(_, value)| value)
    }

    /// Remembers a key that `get` did not find.
    pub fn insert(&mut self, key: Key, value: V) {
        self.len += 1;
        if 2 * self.len > self.slots.len() {
            let larger = vec![None; (4 * self.len).next_power_of_two()];
            for (key, value) in std::mem::replace(&mut self.slots, larger).into_iter().flatten() {
                self.place(key, value);
            }
        }
        self.place(key, value);
    }

    fn place(&mut self, key: Key, value: V) {
        let position = self.position(key);
        self.slots[position] = Some((key, value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_every_answer_as_it_grows() {
        let mut pointer_cache = PointerCache::default();
        for number in 0..5000 {
            assert_eq!(pointer_cache.get((number * 64, number % 3)), None);
            pointer_cache.insert((number * 64, number % 3), number);
        }
        assert!((0..5000).all(|number| pointer_cache.get((number * 64, number % 3)) == Some(number)));
        assert_eq!(pointer_cache.get((64, 0)), None);
    }
}
