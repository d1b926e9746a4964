//! A map sorted by address, in which one search finds both neighbours and the place to insert.
//!
//! `BTreeMap` has no stable cursor, and would take three searches for that.

const LEAF: usize = 64;
/// The items in one cache line.
const STRIDE: usize = 4;

/// Two levels of sorted arrays.
#[derive(Debug)]
pub struct OrderedMap<V> {
    /// `dividers[i]` is above every key of `leaves[i]`, and not above any of `leaves[i + 1]`.
    dividers: Vec<usize>,
    /// Only a lone leaf may be empty.
    leaves: Vec<Vec<(usize, V)>>,
}

/// A place between two keys. Any change to the map makes it stale.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    leaf: usize,
    index: usize,
}

impl<V> Default for OrderedMap<V> {
    fn default() -> Self {
        Self { dividers: Vec::new(), leaves: Vec::new() }
    }
}

impl<V: Copy> OrderedMap<V> {
    /// The place after every key that is at most `key`.
    #[inline(always)]
    pub fn seek(&self, key: usize) -> Cursor {
        match &*self.leaves {
            [] => Cursor { leaf: 0, index: 0 },
            [only] => Cursor { leaf: 0, index: only.partition_point(|item| item.0 <= key) },
            _ => self.seek_among_leaves(key),
        }
    }

    fn seek_among_leaves(&self, key: usize) -> Cursor {
        let leaf = self.dividers.partition_point(|&divider| divider <= key);
        let items = &self.leaves[leaf];
        // The leaf is seldom in the cache. Unlike a bisection's, these loads do not wait for each other.
        let passed = STRIDE * items.chunks_exact(STRIDE).filter(|run| run[STRIDE - 1].0 <= key).count();
        Cursor {
            leaf,
            index: passed + items[passed..].iter().take(STRIDE).filter(|item| item.0 <= key).count(),
        }
    }

    #[inline(always)]
    pub fn before(&self, at: Cursor) -> Option<(usize, V)> {
        match at.index.checked_sub(1) {
            Some(index) => Some(self.leaves[at.leaf][index]),
            None => self.leaves[at.leaf.checked_sub(1)?].last().copied(),
        }
    }

    #[inline(always)]
    pub fn after(&self, at: Cursor) -> Option<(usize, V)> {
        self.leaves.get(at.leaf)?.get(at.index).or_else(|| self.leaves.get(at.leaf + 1)?.first()).copied()
    }

    /// The item with the greatest key that is at most `key`.
    #[inline(always)]
    pub fn floor(&self, key: usize) -> Option<(usize, V)> {
        self.before(self.seek(key))
    }

    pub fn iter_after(&self, at: Cursor) -> impl Iterator<Item = (usize, V)> {
        let rest_of_leaf = self.leaves.get(at.leaf).map_or(&[][..], |items| &items[at.index..]);
        rest_of_leaf
            .iter()
            .chain(self.leaves.get(at.leaf + 1..).unwrap_or_default().iter().flatten())
            .copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, V)> {
        self.leaves.iter().flatten().copied()
    }

    /// Adds a new key at the place that `seek` gave for it.
    #[inline(always)]
    pub fn insert_at(&mut self, at: Cursor, key: usize, value: V) {
        match self.leaves.get_mut(at.leaf) {
            Some(items) if items.len() < LEAF => items.insert(at.index, (key, value)),
            _ => self.insert_in_new_leaf(at, key, value),
        }
    }

    #[cold]
    fn insert_in_new_leaf(&mut self, at: Cursor, key: usize, value: V) {
        let is_greatest = at.leaf + 1 == self.leaves.len() && at.index == LEAF;
        let Some(full) = self.leaves.get_mut(at.leaf) else {
            return self.leaves.push(vec![(key, value)]);
        };
        let mut upper = Vec::with_capacity(LEAF);
        // Keys that come in rising order leave full leaves behind them.
        let keep = if is_greatest { LEAF } else { LEAF / 2 };
        upper.extend(full.drain(keep..));
        match at.index.checked_sub(keep) {
            Some(index) => upper.insert(index, (key, value)),
            None => full.insert(at.index, (key, value)),
        }
        self.dividers.insert(at.leaf, upper[0].0);
        self.leaves.insert(at.leaf + 1, upper);
    }

    /// Adds or replaces, and returns the value that was there.
    #[inline]
    pub fn insert(&mut self, key: usize, value: V) -> Option<V> {
        let at = self.seek(key);
        match self.exactly_before(at, key) {
            Some(index) => Some(std::mem::replace(&mut self.leaves[at.leaf][index].1, value)),
            None => {
                self.insert_at(at, key, value);
                None
            }
        }
    }

    #[inline]
    fn exactly_before(&self, at: Cursor, key: usize) -> Option<usize> {
        at.index.checked_sub(1).filter(|&index| self.leaves[at.leaf][index].0 == key)
    }

    #[inline(always)]
    pub fn remove(&mut self, key: usize) -> Option<V> {
        let at = self.seek(key);
        let index = self.exactly_before(at, key)?;
        let (_, value) = self.leaves[at.leaf].remove(index);
        if !self.dividers.is_empty() && self.leaves[at.leaf].len() < LEAF / 4 {
            self.join_neighbour(at.leaf);
        }
        Some(value)
    }

    #[cold]
    fn join_neighbour(&mut self, leaf: usize) {
        let lower = leaf.saturating_sub(1);
        if self.leaves[leaf].is_empty()
            || self.leaves[lower].len() + self.leaves[lower + 1].len() <= LEAF * 3 / 4
        {
            let upper = self.leaves.remove(lower + 1);
            self.dividers.remove(lower);
            self.leaves[lower].extend(upper);
        }
    }

    /// Empties the map, keeping one leaf's memory.
    pub fn clear(&mut self) {
        self.dividers.clear();
        self.leaves.truncate(1);
        self.leaves.iter_mut().for_each(Vec::clear);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn behaves_as_a_btree_while_it_grows_and_shrinks(
            keys in prop::collection::vec((0..1500usize, 0..10u8), 0..3000),
            rising in 0..300usize,
        ) {
            let (mut map, mut model) = (OrderedMap::default(), BTreeMap::new());
            let growing = keys.iter().map(|&(key, roll)| (key, roll < 8));
            let shrinking = keys.iter().rev().map(|&(key, roll)| (key, roll == 0));
            let steps = (0..rising).map(|key| (key, true)).chain(growing).chain(shrinking);
            for (step, (key, adds)) in steps.enumerate() {
                if adds {
                    prop_assert_eq!(map.insert(key, step), model.insert(key, step));
                } else {
                    prop_assert_eq!(map.remove(key), model.remove(&key));
                }
                let probe = key * 7 % 1501;
                let copied = |(&key, &value): (&usize, &usize)| (key, value);
                prop_assert_eq!(map.floor(probe), model.range(..=probe).next_back().map(copied));
                prop_assert_eq!(map.after(map.seek(probe)), model.range(probe + 1..).next().map(copied));
                prop_assert!(map.iter_after(map.seek(probe)).take(3).eq(model.range(probe + 1..).take(3).map(copied)));
            }
            prop_assert!(map.iter().eq(model.into_iter()));
        }
    }
}
