//! How the entries are stored, and divided among threads.

pub mod entry;
mod gaps;
mod index;
pub mod lazy_mappings;
pub mod partition;
mod reach;
pub mod recent;
mod removal_hint;
pub mod shard;
mod shard_map;
pub mod stop;
