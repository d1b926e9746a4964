//! A device's table of mappings, and OpenMP's rules for changing it.
//!
//! The rules apply to a whole construct at once. They first look at the table, where they may
//! still refuse or wait; then they change counts and list the copies that follow; then the
//! [`Backend`] makes those copies. `protocol.rs` makes all of that one step to other threads.

#![forbid(unsafe_code)]

mod attach;
mod backend;
mod changes;
mod enter;
mod entry;
mod error;
mod exit;
mod fixed;
mod footprint;
mod fused;
mod gaps;
mod lease;
mod leasing;
mod pack;
mod partition;
mod pieces;
mod plan;
mod protocol;
mod reach;
mod shard;
mod stop;
mod table;
mod territory;
#[cfg(test)]
mod tests;
mod update;

pub use backend::{Backend, Hearing, Memory, NotCached, Receipt};
pub use entry::Fixed;
pub use error::{MapError, Overrun, Summary};
pub use plan::{Copies, Plan};
pub use protocol::{QueuedCopies, Reservations};
pub use table::Table;
