//! Attaches a lazy region's pointers.
//!
//! ```c
//! #pragma omp target map(s, s.p[0:n])
//! ```

use omptarget_plugin::batch::{Op, Route};

use super::{Container, NeedsFullRule, look_up, require};
use crate::abi::{Attach, Attaching, Maps, Pointee};
use crate::mapping::plan::RuleOutput;
use crate::mapping::storage::entry::{Attachment, Entry, POINTER, copy_of};
use crate::mapping::storage::lazy_mappings::LazyAttachment;
use crate::mapping::storage::shard::Shard;
use crate::support::Span;

/// Attaches the pointers that lie in lazy entries. Attaching one in an entry of the table needs the full rule.
#[inline(never)]
pub(super) fn find_attachments(
    shard: &mut Shard,
    maps: &Maps,
    output: &mut RuleOutput,
) -> Result<(), NeedsFullRule> {
    for &Attach { pointer, value, pointee, when } in &maps.attaches {
        let Some(container) = look_up(shard, pointer)? else {
            require(when != Attaching::WithStorage)?;
            continue;
        };
        let pointee = match pointee {
            Pointee::Item(item) => maps.items[item].span,
            Pointee::At(address) => Span::at(address),
        };
        let Some(pointee) = look_up(shard, pointee)? else {
            require(when != Attaching::WithStorage)?;
            continue;
        };
        require(pointer.size() == POINTER)?;
        let attachment = LazyAttachment { pointer: pointer.start, value: pointee.on_device(shard, value) };
        match (container, pointee) {
            (Container::Entry(_), Container::LazyEntry { .. }) => return Err(NeedsFullRule),
            (Container::Entry(id), _) => {
                require(when == Attaching::IfNew || is_attached(&shard[id], attachment))?
            }
            (Container::LazyEntry { shift, .. }, _) => {
                require(shard.lazy.add_attachment(attachment))?;
                cut_out(&mut output.downloads, pointer, shift);
                output.ops.push(Op::Store {
                    address: attachment.pointer.wrapping_add(shift),
                    value: attachment.value,
                });
            }
        }
    }
    Ok(())
}

/// Takes an attached pointer out of the downloads, so that the host's pointer keeps its value.
#[inline(always)]
fn cut_out(downloads: &mut Vec<Op>, pointer: Span, shift: usize) {
    for index in (0..downloads.len()).rev() {
        if let Op::Copy { destination: start, size, .. } = downloads[index]
            && start < pointer.end
            && pointer.start < start + size
        {
            downloads.swap_remove(index);
            for part in [Span { start, end: pointer.start }, Span { start: pointer.end, end: start + size }] {
                if part.start < part.end {
                    downloads.push(copy_of(part, shift, Route::Download));
                }
            }
        }
    }
}

/// Whether attaching the pointer again would change nothing.
fn is_attached(entry: &Entry, LazyAttachment { pointer, value }: LazyAttachment) -> bool {
    let earlier = entry.attachments.as_ref().and_then(|attachments| attachments.floor(pointer));
    !entry.is_implied() && earlier == Some((pointer, Attachment { size: POINTER, value }))
}
