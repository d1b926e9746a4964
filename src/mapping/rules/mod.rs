//! What OpenMP says. Each rule gets a locked shard, changes its entries, and lists the copies that follow.

mod attach;
pub mod enter;
pub mod exit;
pub mod fixed;
pub mod fused;
pub mod lazy_region;
pub mod pack;
pub mod pieces;
pub mod repeats;
pub mod update;
