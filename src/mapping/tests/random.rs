//! Random list items.

use proptest::prelude::*;

use super::device::HOST_SIZE;
use super::item;
use crate::abi::{MapItem, Modifiers};

/// Mostly on a grid, so that items often coincide, nest and touch.
pub fn items(optional: &[(Modifiers, f64)]) -> impl Strategy<Value = Vec<MapItem>> + use<> {
    let start = prop_oneof![8 => (0..14usize).prop_map(|cell| cell * 16), 1 => 0..HOST_SIZE - 32];
    let size = prop_oneof![2 => Just(0), 5 => Just(16), 2 => Just(8), 1 => Just(32), 1 => 1..32usize];
    let modifier = |&(modifier, odds)| {
        prop::bool::weighted(odds).prop_map(move |on| if on { modifier } else { Modifiers::empty() })
    };
    let modifiers = optional.iter().map(modifier).collect::<Vec<_>>().prop_map(Modifiers::from_iter);
    // The base follows from the start, so that it does not matter which of two equal items comes first.
    let based = |item: MapItem| MapItem {
        base: if item.span.start % 48 == 32 { item.span.start - 24 } else { item.span.start },
        ..item
    };
    prop::collection::vec(
        (start, size, modifiers)
            .prop_map(move |(start, size, modifiers)| based(item(start, size, modifiers))),
        1..5,
    )
}
