//! The table and its rules on a device made of plain vectors: against a naive model, and under threads.

mod device;
#[cfg(feature = "model-check")]
mod interleavings;
#[cfg(not(feature = "model-check"))]
mod lazy_regions;
#[cfg(not(feature = "model-check"))]
mod model;
#[cfg(not(feature = "model-check"))]
mod properties;
#[cfg(not(feature = "model-check"))]
mod random;

use crate::abi::{MapItem, Maps, Modifiers, SourceString};
use crate::support::Span;

fn item(start: usize, size: usize, modifiers: Modifiers) -> MapItem {
    MapItem {
        span: Span { start, end: start + size },
        base: start,
        name: SourceString::NONE,
        modifiers,
        is_mapped: true,
        argument: None,
    }
}

fn maps_of(items: &[MapItem]) -> Maps {
    let mut maps = Maps::default();
    maps.items.extend(items);
    maps
}
