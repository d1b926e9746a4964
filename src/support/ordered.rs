//! A map sorted by address, in which one search finds both neighbours and the place to insert.
//!
//! `BTreeMap` has no stable cursor, and would take three searches for that.

use std::cell::Cell;
use std::{iter, mem};

use super::Slots;

/// Small in tests, so that they reach every level.
const USUAL_WIDTH: usize = if cfg!(test) { 8 } else { 32 };
/// A directory is seldom changed, so it can be wider. That saves a level.
const DIRECTORY_WIDTH: usize = if cfg!(test) { 16 } else { 64 };
/// The leaf with the least keys. It is never removed.
const FIRST: u32 = 0;
/// Fills a leaf after its items, so that a search needs no length. It cannot be a key.
const PADDING: usize = usize::MAX;

/// A B+ tree: a chain of sorted arrays, and a map of the same kind that finds the right one.
///
/// A leaf holds up to `WIDTH - 1` items, and `WIDTH` is a power of two.
#[derive(Debug)]
pub struct OrderedMap<V, const WIDTH: usize = USUAL_WIDTH> {
    /// Only a lone leaf may be empty.
    leaves: Slots<Leaf<V, WIDTH>>,
    /// The leaf of the last search, which is tried first.
    latest: Cell<u32>,
    /// The one before that, since searches often go back and forth between a pointer and its pointee.
    earlier: Cell<u32>,
    /// Where the last change was in its leaf. A construct's items often lie side by side.
    latest_index: usize,
    /// The place of the item that was removed last. It stays open, since the next change may insert there again.
    /// Meanwhile it repeats the item before it, so that searches work as usual.
    hole: Option<Cursor>,
    /// Every leaf but the first, by its `low`. `None` while there are no such leaves.
    directory: Option<Box<OrderedMap<u32, DIRECTORY_WIDTH>>>,
}

#[derive(Clone, Debug)]
#[repr(C)]
struct Leaf<V, const WIDTH: usize> {
    /// The keys from `low` up to, not including, `high` belong here.
    low: usize,
    high: usize,
    len: usize,
    previous: Option<u32>,
    next: Option<u32>,
    items: [(usize, V); WIDTH],
}

/// A place between two keys.
pub struct Position<'m, V, const WIDTH: usize = USUAL_WIDTH> {
    leaves: &'m Slots<Leaf<V, WIDTH>>,
    leaf: &'m Leaf<V, WIDTH>,
    pub cursor: Cursor,
}

/// A place, apart from its map. Any change to the map makes it stale.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    leaf: u32,
    index: usize,
}

/// The low bits of a leaf's number. A wrong hint costs only a search.
#[derive(Clone, Copy)]
pub struct LeafHint(u16);

impl LeafHint {
    #[inline(always)]
    fn of(leaf: u32) -> Self {
        Self(leaf as u16)
    }
}

impl Cursor {
    #[inline(always)]
    pub fn leaf_hint(self) -> LeafHint {
        LeafHint::of(self.leaf)
    }
}

/// `low <= key < high`, with one branch. For keys in no order, the first of two would be mispredicted half the time.
#[inline(always)]
fn is_between(low: usize, key: usize, high: usize) -> bool {
    key.wrapping_sub(low) < high - low
}

impl<V: Copy + Default, const WIDTH: usize> Leaf<V, WIDTH> {
    const CAPACITY: usize = WIDTH - 1;

    fn new() -> Self {
        let items = [(PADDING, V::default()); WIDTH];
        Self { low: 0, high: PADDING, len: 0, previous: None, next: None, items }
    }

    #[inline(always)]
    fn items(&self) -> &[(usize, V)] {
        &self.items[..self.len]
    }

    #[inline(always)]
    fn is_for(&self, key: usize) -> bool {
        is_between(self.low, key, self.high)
    }

    /// How many keys are at most `key`. It has no branch, and the loads of a round do not wait for each other.
    #[inline(always)]
    fn rank(&self, key: usize) -> usize {
        let passes = |count: usize| usize::from(self.items[count - 1].0 <= key);
        let (mut passed, mut step) = (0, WIDTH);
        while step >= 4 {
            step /= 4;
            passed += step * (passes(passed + step) + passes(passed + 2 * step) + passes(passed + 3 * step));
        }
        if step == 2 { passed + passes(passed + 1) } else { passed }
    }

    #[inline(always)]
    fn rank_near(&self, key: usize, guess: usize) -> usize {
        let guess = guess % WIDTH;
        let below = guess.checked_sub(1).map_or(0, |index| self.items[index].0);
        if is_between(below, key, self.items[guess].0) { guess } else { self.rank(key) }
    }

    #[inline(always)]
    fn insert(&mut self, index: usize, item: (usize, V)) {
        if index < self.len {
            self.items.copy_within(index..self.len, index + 1);
        }
        self.items[index] = item;
        self.len += 1;
    }

    #[inline(always)]
    fn remove(&mut self, index: usize) {
        if index + 1 < self.len {
            self.items.copy_within(index + 1..self.len, index);
        }
        self.len -= 1;
        self.items[self.len].0 = PADDING;
    }

    fn extend(&mut self, items: &[(usize, V)]) {
        self.items[self.len..][..items.len()].copy_from_slice(items);
        self.len += items.len();
    }

    #[inline]
    fn truncate(&mut self, len: usize) {
        self.items[len..self.len].iter_mut().for_each(|item| item.0 = PADDING);
        self.len = len;
    }
}

impl<'m, V: Copy + Default, const WIDTH: usize> Position<'m, V, WIDTH> {
    #[inline(always)]
    pub fn before(&self) -> Option<(usize, V)> {
        match self.cursor.index.checked_sub(1) {
            Some(index) => Some(self.leaf.items[index]),
            None => self.leaves[self.leaf.previous?].items().last().copied(),
        }
    }

    #[inline(always)]
    pub fn after(&self) -> Option<(usize, V)> {
        match self.leaf.items[self.cursor.index] {
            (PADDING, _) => Some(self.leaves[self.leaf.next?].items[0]),
            item => Some(item),
        }
    }

    /// Every item after it.
    #[inline]
    pub fn rest(&self) -> impl Iterator<Item = (usize, V)> + use<'m, V, WIDTH> {
        let (leaves, mut leaf, mut index) = (self.leaves, self.leaf, self.cursor.index);
        iter::from_fn(move || {
            if index == leaf.len {
                (leaf, index) = (&leaves[leaf.next?], 0);
            }
            let item = leaf.items[index];
            let is_before_hole = leaf.items[index + 1].0 == item.0;
            index += 1 + usize::from(is_before_hole);
            Some(item)
        })
    }
}

impl<V: Copy + Default, const WIDTH: usize> Default for OrderedMap<V, WIDTH> {
    fn default() -> Self {
        Self {
            leaves: Slots::of(Leaf::new()),
            latest: Cell::new(FIRST),
            earlier: Cell::new(FIRST),
            latest_index: 0,
            hole: None,
            directory: None,
        }
    }
}

impl<V: Copy + Default, const WIDTH: usize> OrderedMap<V, WIDTH> {
    /// The place after every key that is at most `key`.
    #[inline(always)]
    pub fn seek(&self, mut key: usize) -> Position<'_, V, WIDTH> {
        let mut number = self.latest.get();
        let mut leaf = &self.leaves[number];
        if !leaf.is_for(key) {
            key = key.min(PADDING - 1);
            number = self.find_leaf(key);
            leaf = &self.leaves[number];
        }
        Position {
            leaves: &self.leaves,
            leaf,
            cursor: Cursor { leaf: number, index: leaf.rank_near(key, self.latest_index) },
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, LeafHint(leaf): LeafHint) {
        self.leaves.prefetch(leaf.into());
    }

    #[inline(always)]
    pub fn at(&self, cursor: Cursor) -> Position<'_, V, WIDTH> {
        Position { leaves: &self.leaves, leaf: &self.leaves[cursor.leaf], cursor }
    }

    #[cold]
    #[inline(never)]
    fn find_leaf(&self, key: usize) -> u32 {
        self.latest.swap(&self.earlier);
        if !self.leaves[self.latest.get()].is_for(key) {
            self.latest.set(self.listed_leaf(key));
            // A search and an insertion would otherwise wait for its lines one after another.
            self.leaves.prefetch(self.latest.get());
        }
        self.latest.get()
    }

    /// The leaf for `key`, by the directory alone.
    fn listed_leaf(&self, key: usize) -> u32 {
        let Some(directory) = &self.directory else { return FIRST };
        let leaf = directory.listed_leaf(key);
        let cursor = Cursor { leaf, index: directory.leaves[leaf].rank(key) };
        directory.at(cursor).before().map_or(FIRST, |(_, leaf)| leaf)
    }

    /// The item with the greatest key that is at most `key`.
    #[inline(always)]
    pub fn floor(&self, key: usize) -> Option<(usize, V)> {
        self.seek(key).before()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, V)> {
        self.at(Cursor { leaf: FIRST, index: 0 }).rest()
    }

    /// Adds a new key at the place that `seek` gave for it. If its leaf is split, `moved` is told of each value in the
    /// new one.
    #[inline(always)]
    pub fn insert_at(&mut self, mut at: Cursor, key: usize, value: V, moved: impl FnMut(V, LeafHint)) {
        if let Some(hole) = self.hole
            && hole.leaf == at.leaf
            && hole.index < at.index
        {
            at.index -= 1;
            if hole.index == at.index {
                self.leaves[at.leaf].items[at.index] = (key, value);
                (self.hole, self.latest_index) = (None, at.index + 1);
                return;
            }
        }
        self.close_hole();
        let leaf = &mut self.leaves[at.leaf];
        if leaf.len < Leaf::<V, WIDTH>::CAPACITY {
            leaf.insert(at.index, (key, value));
            self.latest_index = at.index + 1;
        } else {
            self.split(at, (key, value), moved);
        }
    }

    #[inline(always)]
    fn close_hole(&mut self) {
        if let Some(Cursor { leaf, index }) = self.hole {
            self.leaves[leaf].remove(index);
            self.hole = None;
        }
    }

    #[cold]
    fn split(&mut self, at: Cursor, item: (usize, V), mut moved: impl FnMut(V, LeafHint)) {
        let (full, mut upper) = (&mut self.leaves[at.leaf], Leaf::new());
        // Keys that come in rising order leave nearly full leaves behind them.
        let keep = if at.index == full.len && full.next.is_none() { WIDTH * 7 / 8 } else { WIDTH / 2 };
        upper.extend(&full.items()[keep..]);
        full.truncate(keep);
        match at.index.checked_sub(keep) {
            Some(index) => upper.insert(index, item),
            None => full.insert(at.index, item),
        }
        let (low, next) = (upper.items[0].0, full.next);
        let high = mem::replace(&mut full.high, low);
        let number = self.leaves.insert(Leaf { low, high, previous: Some(at.leaf), next, ..upper });
        self.leaves[number].items().iter().for_each(|&(_, value)| moved(value, LeafHint::of(number)));
        self.leaves[at.leaf].next = Some(number);
        if let Some(next) = next {
            self.leaves[next].previous = Some(number);
        }
        if at.index >= keep {
            self.latest.set(number);
        }
        self.directory.get_or_insert_default().insert(low, number);
    }

    /// The place for `key`, and the value if it is there.
    #[inline(always)]
    fn find(&self, key: usize) -> (Cursor, Option<V>) {
        let Position { leaf, cursor, .. } = self.seek(key);
        let item = cursor.index.checked_sub(1).map(|index| leaf.items[index]);
        (cursor, item.filter(|item| item.0 == key).map(|item| item.1))
    }

    /// Adds or replaces, and returns the value that was there.
    #[inline]
    pub fn insert(&mut self, key: usize, value: V) -> Option<V> {
        let (at, earlier) = self.find(key);
        match earlier {
            Some(_) => {
                // The hole may repeat it.
                let before = self.leaves[at.leaf].items[..at.index].iter_mut().rev();
                before.take_while(|item| item.0 == key).for_each(|item| item.1 = value);
            }
            None => self.insert_at(at, key, value, |_, _| ()),
        }
        earlier
    }

    /// Makes the next search try this leaf first.
    #[inline(always)]
    pub fn start_at(&self, LeafHint(leaf): LeafHint) {
        self.latest.set(leaf.into());
    }

    #[inline(always)]
    pub fn remove(&mut self, key: usize) -> Option<V> {
        self.close_hole();
        let (at, value) = self.find(key);
        let (value, leaf, index) = (value?, &mut self.leaves[at.leaf], at.index - 1);
        if 0 < index && index + 1 < leaf.len {
            leaf.items[index] = leaf.items[index - 1];
            (self.hole, self.latest_index) = (Some(Cursor { index, ..at }), index + 1);
            return Some(value);
        }
        leaf.remove(index);
        self.latest_index = index;
        // Joining leaves any earlier would spoil the hints of the items that move.
        if self.directory.is_some() && leaf.len == 0 {
            self.join_neighbour(at.leaf);
        }
        Some(value)
    }

    #[cold]
    fn join_neighbour(&mut self, empty: u32) {
        let lower = self.leaves[empty].previous.unwrap_or(empty);
        let number = self.leaves[lower].next.expect("there are several leaves");
        let upper = self.leaves[number].clone();
        self.leaves.vacate(number);
        // A hint may still name the unused leaf, so no key may belong to it.
        self.leaves[number].high = upper.low;
        self.latest.set(lower);
        let joined = &mut self.leaves[lower];
        joined.extend(upper.items());
        (joined.high, joined.next) = (upper.high, upper.next);
        if let Some(next) = upper.next {
            self.leaves[next].previous = Some(lower);
        }
        match &mut self.directory {
            Some(directory) if self.leaves.len() > 1 => drop(directory.remove(upper.low)),
            _ => self.directory = None,
        }
    }

    /// Empties the map, keeping the memory of a lone leaf.
    #[inline]
    pub fn clear(&mut self) {
        self.hole = None;
        if self.leaves.peak() == 1 { self.leaves[FIRST].truncate(0) } else { *self = Self::default() }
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
            let (mut map, mut model) = (OrderedMap::<_>::default(), BTreeMap::new());
            let growing = keys.iter().map(|&(key, roll)| (key, roll < 8));
            let shrinking = keys.iter().rev().map(|&(key, roll)| (key, roll == 0));
            // Each removal is followed by an insertion in its place or beside it.
            let replacing = keys.iter().flat_map(|&(key, roll)| [(key, false), ((key + usize::from(roll)).saturating_sub(4), true)]);
            let steps = (0..rising).map(|key| (key, true)).chain(growing).chain(replacing).chain(shrinking);
            for (step, (key, adds)) in steps.enumerate() {
                // Any leaf that there has been, also one that has been joined to another since.
                map.start_at(LeafHint::of((step % map.leaves.peak()) as u32));
                if adds {
                    prop_assert_eq!(map.insert(key, step), model.insert(key, step));
                } else {
                    prop_assert_eq!(map.remove(key), model.remove(&key));
                }
                let probe = if step % 3 == 0 { key.saturating_sub(step % 8) } else { key * 7 % 1501 };
                let copied = |(&key, &value): (&usize, &usize)| (key, value);
                prop_assert_eq!(map.floor(probe), model.range(..=probe).next_back().map(copied));
                prop_assert_eq!(map.seek(probe).after(), model.range(probe + 1..).next().map(copied));
                prop_assert!(map.seek(probe).rest().take(3).eq(model.range(probe + 1..).take(3).map(copied)));
            }
            prop_assert_eq!(map.floor(usize::MAX), model.last_key_value().map(|(&key, &value)| (key, value)));
            prop_assert!(map.iter().eq(model.into_iter()));
        }
    }
}
