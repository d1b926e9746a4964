//! Finds the variable that a copy is for. The map rules list only addresses.

use super::event::{Action, Mapping, Work};
use super::{Origin, OriginCache};
use crate::abi::{Maps, Modifiers, SourceString};
use crate::support::Span;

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

    pub fn add_items(&mut self, maps: &Maps, directive: SourceString, origins: &mut OriginCache) {
        for item in maps.all_items().filter(|item| item.name != SourceString::NONE && !item.span.is_empty()) {
            for (way, items) in [(Modifiers::TO, &mut self.uploads), (Modifiers::FROM, &mut self.downloads)] {
                if item.modifiers.contains(way) {
                    items.ranges.push((item.span, origins.get(directive, item.name)));
                }
            }
        }
    }

    pub fn add_mapping(&mut self, &Mapping { host, address, origin, .. }: &Mapping) {
        self.mappings.ranges.push((Span { start: address, end: address + host.size() }, origin));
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
