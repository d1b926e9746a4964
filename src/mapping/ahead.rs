//! Plans the end of a `target` region at its start.
//!
//! What is copied out depends on the counts when the kernel ends. But an entry that the region creates,
//! and that stays hidden, is certain to end with it.

use omptarget_plugin::batch::{Op, Route};

use super::entry::{Counts, Marks};
use super::exit::copies_out;
use super::plan::{Entered, Plan, Steps};
use super::view::View;
use crate::abi::Maps;

/// What has become of a region's copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Copies {
    /// Those of its start are made, as by `enter`.
    Made,
    /// The caller is to make those of `Plan::around_kernel`.
    Planned,
}

/// Follows the rule for entering, in the same view.
pub(super) fn plan(view: &mut View, maps: &Maps, entered: &mut Entered, steps: &mut Steps) -> Copies {
    // Attaching hides the pointer's entry, and an older one may be in use.
    if steps.touched.iter().any(|&id| view[id].marks.contains(Marks::ATTACHED) && !view[id].is_new()) {
        return Copies::Made;
    }
    entered.before_kernel = steps.ops.len();
    entered.foreseen.clear();
    for (index, (claim, resolved)) in maps.claims.iter().zip(&entered.resolved).enumerate() {
        if let Some(id) = resolved.map(|resolved| resolved.entry.id()).filter(|&id| view[id].is_new()) {
            entered.foreseen.push(index);
            if copies_out(claim) {
                steps.copy(id, &mut view[id], claim.span, Route::Download);
            }
        }
    }
    entered.held.retain(|(bookmark, _)| {
        let entry = &mut view[bookmark.id()];
        if entry.is_new() {
            entry.counts = Counts::default();
        }
        !entry.is_new()
    });
    Copies::Planned
}

impl Plan {
    /// The copies that were `Planned`: those before the kernel, and those after it.
    pub fn around_kernel(&self) -> (&[Op], &[Op]) {
        self.steps.ops.split_at(self.entered.before_kernel)
    }
}
