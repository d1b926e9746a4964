//! What is known about device memory, host memory, and the pairs of copies between them.

mod arena;
mod block;
mod fingerprint;
pub mod host;
mod pair;
pub mod poison;
mod storage;
mod watch;

pub use arena::{Arena, Place};
pub use block::{Block, Concerns, Content, Guard, Purpose};
pub use fingerprint::Fingerprint;
pub use pair::{Pair, Pairs};
pub use storage::{Storage, Window, memory_file, out_of_the_way};
pub use watch::{Page, Watch};
