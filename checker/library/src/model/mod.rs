//! What is known about device memory, host memory, and the pairs of copies between them.

mod arena;
mod block;
mod files;
mod fingerprint;
pub mod host;
mod mapping;
mod pair;
pub mod poison;
mod storage;
mod watch;

pub use arena::{Arena, Place};
pub use block::{Block, Concerns, Content, Guard, Purpose};
pub use files::{memory_file, out_of_the_way};
pub use fingerprint::Fingerprint;
pub use mapping::{History, Mapping, Mappings};
pub use pair::{Pair, Pairs};
pub use storage::{Storage, Window};
pub use watch::{Page, Watch};
