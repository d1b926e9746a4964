//! The rules for mappings that no construct creates or removes.
//!
//! ```c
//! #pragma omp declare target to(table)
//! omp_target_associate_ptr(host, block, size, 0, device);
//! ```

use crate::mapping::error::AssociationError;
use crate::mapping::storage::entry::{Entry, EntryId, Fixed, Storage};
use crate::mapping::storage::shard::{Found, Shard};
use crate::mapping::storage::stop::Stop;
use crate::observe::Origin;
use crate::observe::event::Mapping;
use crate::support::Span;

type Outcome<T = ()> = Result<T, Stop<AssociationError>>;

/// Making the same association again is no error (OpenMP 5.2, 18.8.9).
pub fn add(shard: &mut Shard, host: Span, device: usize, kind: Fixed, origin: Origin) -> Outcome {
    let (shift, storage) = (device.wrapping_sub(host.start), Storage::Fixed(kind));
    if let Found::Absent(gap) = shard.find(host) {
        shard.insert(gap, Entry { shift, storage, ..Entry::new(host, host.start, origin) });
        return Ok(());
    }
    let first = shard.overlapping(host).next().expect("it is not absent");
    let entry = &shard[shard.settled(first)?];
    if (entry.host, entry.shift, entry.storage) == (host, shift, storage) {
        Ok(())
    } else {
        Err(Stop::Refuse(AssociationError::Taken(entry.summary())))
    }
}

/// Removes the entry that starts at `host`, if it is of this kind and `is_ours` accepts its device address.
pub fn remove(
    shard: &mut Shard,
    host: usize,
    kind: Fixed,
    is_ours: impl Fn(usize) -> bool,
) -> Outcome<Mapping> {
    let is_match = |entry: &Entry| entry.storage == Storage::Fixed(kind) && is_ours(entry.on_device(host));
    let id = shard
        .starting_at(host, EntryId::NONE)?
        .filter(|&id| is_match(&shard[id]))
        .ok_or(Stop::Refuse(AssociationError::NotAssociated))?;
    match &shard[shard.settled(id)?] {
        entry if entry.pins > 0 => Err(Stop::Wait),
        entry if entry.counts.hold() > 0 && kind == Fixed::Associated => {
            Err(Stop::Refuse(AssociationError::Held))
        }
        entry => {
            let gone = entry.mapping();
            shard.remove(id);
            Ok(gone)
        }
    }
}
