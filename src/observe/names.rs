//! Finds the variable that a copy is for. The map rules list only addresses.

use super::event::{Action, Change, Mapping, Work};
use super::{Origin, OriginCache};
use crate::abi::{MapItem, Maps, Modifiers, SourceString};
use crate::support::Span;

/// How far apart the list items of two copies in a row may be, for the second to be found without an index.
const NEAR: usize = 8;

/// A directive's list items, and the way to their names.
pub struct Items<'i> {
    pub maps: &'i Maps,
    pub directive: SourceString,
    pub origins: &'i mut OriginCache,
}

impl Items<'_> {
    #[inline]
    pub(super) fn origin(&mut self, name: SourceString) -> Origin {
        self.origins.get(self.directive, name)
    }
}

#[derive(Default)]
pub struct Names {
    /// The named list items, by host address.
    uploads: Ranges,
    downloads: Ranges,
    /// By device address.
    mappings: Ranges,
}

#[derive(Default)]
struct Ranges {
    ranges: Vec<(Span, Origin)>,
    /// How many there were when they were last sorted.
    sorted: usize,
}

impl Ranges {
    fn clear(&mut self) {
        self.ranges.clear();
        self.sorted = 0;
    }

    fn find(&mut self, address: usize) -> Option<Origin> {
        if self.sorted < self.ranges.len() {
            self.ranges.sort_unstable_by_key(|(span, _)| (span.start, span.end));
            self.sorted = self.ranges.len();
        }
        let before = &self.ranges[..self.ranges.partition_point(|(span, _)| span.start <= address)];
        before.last().filter(|(span, _)| span.contains(address)).map(|&(_, origin)| origin)
    }
}

impl Names {
    pub fn clear(&mut self) {
        [&mut self.uploads, &mut self.downloads, &mut self.mappings].into_iter().for_each(Ranges::clear);
    }

    pub fn add_items(&mut self, items: &mut Items) {
        for item in
            items.maps.all_items().filter(|item| item.name != SourceString::NONE && !item.span.is_empty())
        {
            for (way, named) in [(Modifiers::TO, &mut self.uploads), (Modifiers::FROM, &mut self.downloads)] {
                if item.modifiers.contains(way) {
                    named.ranges.push((item.span, items.origin(item.name)));
                }
            }
        }
    }

    pub fn add_mappings(&mut self, changes: &[Change]) {
        let range = |&Change { mapping: Mapping { host, address, origin, .. }, .. }| {
            (Span { start: address, end: address + host.size() }, origin)
        };
        self.mappings.ranges.extend(changes.iter().map(range));
    }

    /// Names the copies of a directive that has ended. Most are of whole items, in their order or against it.
    #[inline]
    pub fn name_copies(&mut self, works: &mut [Work], changes: &[Change], mut items: Items) {
        let (mut last, mut has_index) = (usize::MAX, false);
        for work in works.iter_mut().filter(|work| matches!(work.action, Action::Upload | Action::Download)) {
            if let Some((index, item)) = item_near(&items.maps.items, last, work) {
                (last, work.variable) = (index, items.origin(item.name));
                continue;
            }
            if !std::mem::replace(&mut has_index, true) {
                self.clear();
                self.add_items(&mut items);
                self.add_mappings(changes);
            }
            work.variable = self.of(work);
        }
    }

    /// An attached pointer, or an item with no name, goes by the name of its mapping.
    pub fn of(&mut self, work: &Work) -> Origin {
        let items = match work.action {
            Action::Upload => &mut self.uploads,
            Action::Download => &mut self.downloads,
            _ => return Origin::UNKNOWN,
        };
        items.find(work.other).or_else(|| self.mappings.find(work.address)).unwrap_or(Origin::UNKNOWN)
    }
}

/// The item that `work` copies exactly, if it is near the one at `last` or among the first.
#[inline]
fn item_near<'i>(items: &'i [MapItem], last: usize, work: &Work) -> Option<(usize, &'i MapItem)> {
    let way = if work.action == Action::Upload { Modifiers::TO } else { Modifiers::FROM };
    let copied = Span { start: work.other, end: work.other + work.bytes };
    let at = |index: usize| {
        items
            .get(index)
            .filter(|item| item.span == copied && item.modifiers.contains(way))
            .map(|item| (index, item))
    };
    (0..NEAR).find_map(|step| {
        at(last.wrapping_add(step + 1)).or_else(|| at(last.wrapping_sub(step))).or_else(|| at(step))
    })
}
