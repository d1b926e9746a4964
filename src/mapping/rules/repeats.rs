//! Copies each byte once, however many of a construct's items name it.
//!
//! ```c
//! #pragma omp declare mapper(Cell c) map(c, c.table[0:c.n])   // all cells may point to one table
//! ```

use omptarget_plugin::batch::{Op, Route};

use crate::support::Span;

/// The host's side of a copy in this direction.
#[inline]
pub fn host_span(op: &Op, wanted: Route) -> Option<Span> {
    let &Op::Copy { route, destination, source, size } = op else { return None };
    let start = if route == Route::Upload { source } else { destination };
    (route == wanted).then_some(Span { start, end: start + size })
}

/// Whether `span` plainly comes after all that `ops` copy of an entry, as the members of a structure do.
#[inline(never)]
pub fn follows_earlier_copies(ops: &[Op], entry: Span, span: Span, route: Route) -> bool {
    /// Enough for the pointees between one member's copy and the next.
    const LOOK_BACK: usize = 8;
    let mut recent = ops.iter().rev().take(LOOK_BACK).filter_map(|op| host_span(op, route));
    recent.find(|copied| entry.contains(copied.start)).is_some_and(|latest| latest.end <= span.start)
}

/// Cuts from the copies in `ops[first..]` what another one covers, and gives the bytes saved. The order stays.
#[inline(never)]
pub fn drop_repeats(ops: &mut Vec<Op>, first: usize, scratch: &mut Vec<(usize, usize)>) -> usize {
    let mut saved = 0;
    for route in [Route::Upload, Route::Download] {
        scratch.clear();
        scratch.extend(
            (first..ops.len()).filter_map(|index| Some((host_span(&ops[index], route)?.start, index))),
        );
        scratch.sort_unstable();
        let mut covered = 0usize;
        for &(start, index) in scratch.iter() {
            let Op::Copy { destination, source, size, .. } = &mut ops[index] else { continue };
            let repeated = covered.saturating_sub(start).min(*size);
            covered = covered.max(start + *size);
            (*destination, *source, *size) = (*destination + repeated, *source + repeated, *size - repeated);
            saved += repeated;
        }
    }
    ops.retain(|op| !matches!(op, Op::Copy { size: 0, .. }));
    saved
}
