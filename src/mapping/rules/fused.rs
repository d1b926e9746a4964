//! Plans the end of a `target` region at its start, so that its copies and its kernel can be one batch.
//!
//! ```c
//! #pragma omp target map(tofrom: x)   // x is absent: upload x, run the kernel, download x
//! ```
//!
//! What is copied out depends on the counts when the kernel ends. But an entry that the region creates, and
//! that no other thread sees, is certain to end with it. If another thread does need such an entry, it waits
//! for the uploads and reveals it. The planned downloads are then dropped, and the region ends by the usual rule.

use std::mem;

use omptarget_plugin::batch::Route;

use crate::abi::Maps;
use crate::mapping::backend::{Backend, EventLevel};
use crate::mapping::plan::{Copies, Entered, Reservation, RuleOutput};
use crate::mapping::storage::entry::{Counts, EntryId, Marks};
use crate::mapping::storage::shard::{Epoch, Shard};
use crate::observe::event::{Change, RefcountChange};

/// Adds the downloads of a region that has just been entered, under the same lock.
pub fn plan(shard: &mut Shard, maps: &Maps, entered: &mut Entered, output: &mut RuleOutput) -> Copies {
    // The entry of an attached pointer is hidden until the kernel ends. Another thread may be using an older one.
    let attaches_to_older = |&id: &EntryId| shard[id].marks.contains(Marks::ATTACHED) && !shard[id].is_new();
    let has_work = !output.ops.is_empty() || output.touched.iter().any(|&id| shard[id].is_new());
    if !has_work || output.touched.iter().any(attaches_to_older) {
        return Copies::Done;
    }
    let before_kernel = output.ops.len();
    for (index, resolved) in entered.resolved.iter_mut().enumerate() {
        if let Some(resolved) = resolved.as_mut().filter(|resolved| shard[resolved.id].is_new()) {
            let id = mem::replace(&mut resolved.id, EntryId::NONE);
            if let Some(item) = maps.items.get(index).filter(|item| item.copies_out()) {
                output.copy(id, &mut shard[id], item.span, Route::Download);
            }
        }
    }
    // If the region ends by the full rule, that has to find the new entries by their addresses.
    entered.epoch = Epoch::STALE;
    output.drop_repeats(before_kernel);
    output.downloads.clear();
    output.downloads.extend(output.ops.drain(before_kernel..));
    Copies::ToQueue
}

/// Drops the counts of the entries that a fused region created, which no other thread has seen.
pub fn release_created(shard: &mut Shard, reservations: &[Reservation], backend: &mut impl Backend) {
    for &Reservation { id, .. } in reservations.iter().filter(|each| each.is_exclusive) {
        shard[id].counts = Counts::default();
        if backend.event_level() != EventLevel::Nothing {
            backend.note(Change {
                mapping: shard[id].mapping(),
                refcount: RefcountChange::Removed,
                is_hold: false,
            });
        }
    }
}

/// Follows `release_created`, so that the region has only older entries left to release.
pub fn forget_created(entered: &mut Entered) {
    for resolved in &mut entered.resolved {
        resolved.take_if(|resolved| resolved.id == EntryId::NONE);
    }
}
