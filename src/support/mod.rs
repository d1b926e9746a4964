//! Containers and locks that know nothing of OpenMP.

pub mod loader;
mod memo;
mod ordered;
mod per_thread;
mod span;
mod stack;
pub mod sync;

pub use memo::Memo;
pub use ordered::{Cursor, OrderedMap};
pub use per_thread::PerThread;
pub use span::Span;
pub use stack::StackGauge;
