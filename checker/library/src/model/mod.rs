//! The checker's model of device memory, host memory, and the pairs of host and device copies.

mod arena;
mod block;
mod files;
mod fingerprint;
pub mod host;
mod mapping;
mod packs;
mod pair;
pub mod poison;
pub mod small_blocks;
mod storage;
mod watch;

pub use arena::{Arena, BlockLookup};
pub use block::{Block, Checks, Content, LaunchState, Purpose};
pub use files::memory_file;
pub use fingerprint::Fingerprint;
pub use mapping::{Mapping, Mappings};
pub use packs::Packs;
pub use pair::{Overwrite, Pair, Pairs};
pub use storage::{Storage, Window};
pub use watch::{PageState, Watch};
