//! Gives one mapping to all that a construct reaches through one pointer, as clang does by itself from 22 on.
//!
//! ```c
//! #pragma omp target map(node->left->first, node->left->last)   // `left` can point to only one block
//! ```

use super::map_type::Modifiers;
use super::maps::{MapItem, Maps, Pointee};

/// Adds an item that encloses each such group. `scratch` holds a pointer's address and an item for each attachment.
pub(super) fn enclose_pointees(Maps { items, attaches, .. }: &mut Maps, scratch: &mut Vec<(usize, usize)>) {
    if attaches.is_sorted_by(|one, next| one.pointer.start < next.pointer.start) {
        return;
    }
    scratch.clear();
    scratch.extend(attaches.iter().filter_map(|attach| match attach.pointee {
        Pointee::Item(item) if items[item].needs_storage() => Some((attach.pointer.start, item)),
        _ => None,
    }));
    scratch.sort_unstable();
    for group in scratch.chunk_by(|one, next| one.0 == next.0) {
        let first = items[group[0].1];
        let span = group.iter().fold(first.span, |hull, &(_, item)| hull.hull(items[item].span));
        if span != first.span {
            // Implicit, because members that are mapped apart already have to stay so.
            let modifiers = Modifiers::IMPLICIT | (first.modifiers & (Modifiers::CLOSE | Modifiers::HOLD));
            items.push(MapItem { span, modifiers, argument: None, ..first });
        }
    }
}
