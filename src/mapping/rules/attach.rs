//! The rule for attaching a pointer (OpenMP 5.2, 5.8.3).
//!
//! ```c
//! #pragma omp target enter data map(to: s, s.p[0:n])   // the device's s.p now points to the device's p[0:n]
//! ```

use omptarget_plugin::batch::{Op, Route};

use crate::abi::{Attach, Attaching};
use crate::mapping::plan::RuleOutput;
use crate::mapping::storage::entry::{Attachment, EntryId, Marks, POINTER};
use crate::mapping::storage::shard::Shard;
use crate::support::Span;

/// `pointer` is the entry that holds the pointer.
#[inline(never)]
pub fn attach(
    shard: &mut Shard,
    output: &mut RuleOutput,
    attach: &Attach,
    pointer: EntryId,
    pointee: Option<EntryId>,
) {
    let pointee = pointee.map(|id| &shard[id]);
    let is_due = match (attach.when, pointee) {
        (Attaching::WithStorage, _) | (Attaching::Always, Some(_)) => true,
        (Attaching::IfNew, Some(pointee)) => pointee.is_new() || shard[pointer].is_new(),
        (_, None) => false,
    };
    let translated = pointee.map(|pointee| pointee.on_device(attach.value));
    if !is_due || !shard[pointer].has_own_bytes() {
        return;
    }
    let Span { start, end } = attach.pointer;
    let attachments = shard.attachments_mut(pointer);
    if let Some(value) = translated {
        let earlier = attachments.insert(start, Attachment { size: end - start, value });
        if earlier == Some(Attachment { size: POINTER, value }) {
            return;
        }
    } else {
        // It points to nothing that is mapped, so it keeps its value and is an ordinary pointer again.
        attachments.remove(start);
    }
    let entry = &mut shard[pointer];
    output.ops.push(Op::Store { address: entry.on_device(start), value: translated.unwrap_or(attach.value) });
    output.copy_bytes(entry, Span { start: start + POINTER, end }, Route::Upload);
    output.mark(pointer, entry, Marks::ATTACHED);
}
