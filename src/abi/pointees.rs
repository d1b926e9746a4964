//! Gives one mapping to all that a construct reaches through one pointer. clang does not always list it so.
//!
//! ```c
//! #pragma omp target map(node->left->first, node->left->last)   // `left` can point to only one block
//! ```

use super::map_type::Modifiers;
use super::maps::MapItem;

/// The address of a pointer, and the index of an item that it points to.
pub(super) type Pointees = Vec<(usize, usize)>;

/// Adds an item that encloses each such group.
pub(super) fn enclose_pointees(items: &mut Vec<MapItem>, pointees: &mut Pointees) {
    // As a rule the pointers all differ, which one of these shows without sorting.
    let bits =
        pointees.iter().fold(0u64, |bits, (pointer, _)| bits | 1 << (pointer / size_of::<usize>() % 64));
    if bits.count_ones() as usize == pointees.len() || pointees.is_sorted_by(|one, next| one.0 < next.0) {
        return;
    }
    pointees.retain(|&(_, item)| items[item].needs_storage());
    pointees.sort_unstable();
    for group in pointees.chunk_by(|one, next| one.0 == next.0) {
        let first = items[group[0].1];
        let span = group.iter().fold(first.span, |hull, &(_, item)| hull.hull(items[item].span));
        if span != first.span {
            // Implicit, because members that are mapped apart already have to stay so.
            let modifiers = Modifiers::IMPLICIT | (first.modifiers & (Modifiers::CLOSE | Modifiers::HOLD));
            items.push(MapItem { span, modifiers, argument: None, ..first });
        }
    }
}
