//! Containers and locks that know nothing of OpenMP.

pub mod brief;
pub mod job;
pub mod loader;
mod memo;
mod ordered;
mod per_thread;
mod prefetch;
mod size;
mod slots;
mod span;
pub mod stack;
pub mod sync;

pub use memo::Memo;
pub use ordered::{Cursor, OrderedMap};
pub use per_thread::PerThread;
pub use prefetch::prefetch;
pub use size::RoundSize;
pub use slots::Slots;
pub use span::{Span, hash_of};
pub use stack::StackGauge;
