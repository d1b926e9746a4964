//! A map sorted by address, in which one search finds both neighbours and the place to insert.
//!
//! `BTreeMap` has no stable cursor, and would take three searches for that.

use std::iter;

use slab::Slab;

/// Small in tests, so that they reach every level.
const LEAF: usize = if cfg!(test) { 8 } else { 64 };
/// The items in one cache line.
const STRIDE: usize = 4;
/// The leaf with the least keys. It is never removed.
const FIRST: usize = 0;

/// A B+ tree: a chain of sorted arrays, and a map of the same kind that finds the right one.
#[derive(Debug)]
pub struct OrderedMap<V> {
    /// Only a lone leaf may be empty.
    leaves: Slab<Leaf<V>>,
    /// Every leaf but the first, by its `divider`. `None` while there are no such leaves.
    directory: Option<Box<OrderedMap<usize>>>,
}

#[derive(Debug)]
struct Leaf<V> {
    items: Vec<(usize, V)>,
    /// Above every key of the leaves before, and not above any of this one.
    divider: usize,
    previous: Option<u32>,
    next: Option<u32>,
}

/// A place between two keys. Any change to the map makes it stale.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    leaf: usize,
    index: usize,
}

impl<V> Default for OrderedMap<V> {
    fn default() -> Self {
        Self { leaves: Slab::new(), directory: None }
    }
}

impl<V: Copy> OrderedMap<V> {
    /// The place after every key that is at most `key`.
    #[inline(always)]
    pub fn seek(&self, key: usize) -> Cursor {
        match &self.directory {
            None => Cursor { leaf: FIRST, index: self.items(FIRST).partition_point(|item| item.0 <= key) },
            Some(directory) => self.seek_among_leaves(directory, key),
        }
    }

    #[inline(never)]
    fn seek_among_leaves(&self, directory: &OrderedMap<usize>, key: usize) -> Cursor {
        let leaf = directory.floor(key).map_or(FIRST, |(_, leaf)| leaf);
        let items = self.items(leaf);
        // The leaf is seldom in the cache. Unlike a bisection's, these loads do not wait for each other.
        let passed = STRIDE * items.chunks_exact(STRIDE).filter(|run| run[STRIDE - 1].0 <= key).count();
        Cursor {
            leaf,
            index: passed + items[passed..].iter().take(STRIDE).filter(|item| item.0 <= key).count(),
        }
    }

    /// A map that has never had an item has no leaf.
    #[inline(always)]
    fn items(&self, leaf: usize) -> &[(usize, V)] {
        self.leaves.get(leaf).map_or(&[], |leaf| &leaf.items)
    }

    #[inline(always)]
    pub fn before(&self, at: Cursor) -> Option<(usize, V)> {
        let leaf = self.leaves.get(at.leaf)?;
        match at.index.checked_sub(1) {
            Some(index) => Some(leaf.items[index]),
            None => self.items(leaf.previous? as usize).last().copied(),
        }
    }

    #[inline(always)]
    pub fn after(&self, at: Cursor) -> Option<(usize, V)> {
        let leaf = self.leaves.get(at.leaf)?;
        leaf.items.get(at.index).or_else(|| self.items(leaf.next? as usize).first()).copied()
    }

    /// The item with the greatest key that is at most `key`.
    #[inline(always)]
    pub fn floor(&self, key: usize) -> Option<(usize, V)> {
        self.before(self.seek(key))
    }

    pub fn iter_after(&self, at: Cursor) -> impl Iterator<Item = (usize, V)> {
        let later = iter::successors(self.leaves.get(at.leaf), |leaf| self.leaves.get(leaf.next? as usize));
        self.items(at.leaf)[at.index..].iter().chain(later.skip(1).flat_map(|leaf| &leaf.items)).copied()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, V)> {
        self.iter_after(Cursor { leaf: FIRST, index: 0 })
    }

    /// Adds a new key at the place that `seek` gave for it.
    #[inline(always)]
    pub fn insert_at(&mut self, at: Cursor, key: usize, value: V) {
        match self.leaves.get_mut(at.leaf) {
            Some(Leaf { items, .. }) if items.len() < LEAF => items.insert(at.index, (key, value)),
            _ => self.insert_in_new_leaf(at, key, value),
        }
    }

    #[cold]
    fn insert_in_new_leaf(&mut self, at: Cursor, key: usize, value: V) {
        let number = self.leaves.vacant_key();
        let Some(full) = self.leaves.get_mut(at.leaf) else {
            self.leaves = Slab::with_capacity(1);
            self.leaves.insert(Leaf { items: vec![(key, value)], divider: 0, previous: None, next: None });
            return;
        };
        let mut items = Vec::with_capacity(LEAF);
        // Keys that come in rising order leave full leaves behind them.
        let keep = if full.next.is_none() && at.index == LEAF { LEAF } else { LEAF / 2 };
        items.extend(full.items.drain(keep..));
        match at.index.checked_sub(keep) {
            Some(index) => items.insert(index, (key, value)),
            None => full.items.insert(at.index, (key, value)),
        }
        let (divider, next) = (items[0].0, full.next.replace(number as u32));
        self.leaves.insert(Leaf { items, divider, previous: Some(at.leaf as u32), next });
        if let Some(next) = next {
            self.leaves[next as usize].previous = Some(number as u32);
        }
        self.directory.get_or_insert_default().insert(divider, number);
    }

    /// Adds or replaces, and returns the value that was there.
    #[inline]
    pub fn insert(&mut self, key: usize, value: V) -> Option<V> {
        let at = self.seek(key);
        match self.exactly_before(at, key) {
            Some(index) => Some(std::mem::replace(&mut self.leaves[at.leaf].items[index].1, value)),
            None => {
                self.insert_at(at, key, value);
                None
            }
        }
    }

    #[inline]
    fn exactly_before(&self, at: Cursor, key: usize) -> Option<usize> {
        at.index.checked_sub(1).filter(|&index| self.items(at.leaf)[index].0 == key)
    }

    #[inline(always)]
    pub fn remove(&mut self, key: usize) -> Option<V> {
        let at = self.seek(key);
        let index = self.exactly_before(at, key)?;
        let items = &mut self.leaves[at.leaf].items;
        let (_, value) = items.remove(index);
        if self.directory.is_some() && items.len() < LEAF / 4 {
            self.join_neighbour(at.leaf);
        }
        Some(value)
    }

    #[cold]
    fn join_neighbour(&mut self, leaf: usize) {
        let lower = self.leaves[leaf].previous.map_or(leaf, |previous| previous as usize);
        let upper = self.leaves[lower].next.expect("there are several leaves") as usize;
        if !self.items(leaf).is_empty() && self.items(lower).len() + self.items(upper).len() > LEAF * 3 / 4 {
            return;
        }
        let Leaf { items, divider, previous, next } = self.leaves.remove(upper);
        self.leaves[lower].items.extend(items);
        self.leaves[lower].next = next;
        if let Some(next) = next {
            self.leaves[next as usize].previous = previous;
        }
        match &mut self.directory {
            Some(directory) if self.leaves.len() > 1 => drop(directory.remove(divider)),
            _ => self.directory = None,
        }
    }

    /// Empties the map, keeping the memory of a lone leaf.
    pub fn clear(&mut self) {
        match self.leaves.get_mut(FIRST) {
            Some(leaf) if self.directory.is_none() => leaf.items.clear(),
            _ => *self = Self::default(),
        }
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
