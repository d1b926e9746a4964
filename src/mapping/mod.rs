//! A device's table of mappings, and OpenMP's rules for changing it.
//!
//! A rule applies to a whole construct at once. It may refuse, or have to wait. Otherwise it changes reference
//! counts and lists the copies that follow, and the [`Backend`] makes them.
//!
//! `table.rs` is the way in. It runs the `rules` on the `storage`, and `locking.rs` makes each one atomic.

#![forbid(unsafe_code)]

mod backend;
mod changes;
mod error;
mod footprint;
mod locking;
mod plan;
mod rules;
mod storage;
mod table;
#[cfg(test)]
mod tests;
mod touched;

pub use backend::{Backend, BlockId, EventLevel, Memory, NotCached, Original};
pub use error::{EntrySummary, MapError, Overrun};
pub use locking::{QueuedCopies, Reservations};
pub use plan::{Copies, Plan};
pub use storage::entry::Fixed;
pub use table::Table;
